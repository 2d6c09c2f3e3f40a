// Serves the bank on loopback, with one JSON request and one reply to a line.

#include <gflags/gflags.h>
#include <google/protobuf/util/json_util.h>

#include <asio.hpp>

#include "bank/bank.h"
#include "listener.h"
#include "setup.h"

DEFINE_int32(port, 7101, "Where clients connect, on 127.0.0.1.");
DEFINE_validator(port, [](const char*, int port) { return port > 0 && port < 65536; });

namespace {

// A line that is no request ends the connection, so a web page cannot make a browser send one.
asio::awaitable<void> Talk(synod::AsioNode node, asio::ip::tcp::socket socket) {
  for (std::string input;;) {
    asio::error_code error;
    auto token = redirect_error(asio::use_awaitable, error);
    const std::size_t length =
        co_await async_read_until(socket, asio::dynamic_buffer(input, 4096), '\n', token);
    if (error && input.empty()) co_return;
    const bool too_long = error == asio::error::not_found;
    std::string line = input.substr(0, error ? input.size() : length);
    input.erase(0, line.size());
    if (!too_long && line.find_first_not_of(" \t\r\n") == std::string::npos) continue;
    bank::Request request;
    const auto parsed = google::protobuf::util::JsonStringToMessage(line, &request);
    bank::Reply reply = bank::Failure(too_long ? "a line may have 4096 bytes" : parsed.ToString());
    if (parsed.ok() && !too_long) reply = co_await bank::Handle(node, request);
    line.clear();
    if (!google::protobuf::util::MessageToJsonString(reply, &line).ok()) co_return;
    line += '\n';
    co_await async_write(socket, asio::buffer(line), asio::use_awaitable);
    if (!parsed.ok() || error) co_return;
  }
}

}  // namespace

int main(int argc, char** argv) {
  auto options = samples::SetUp(argc, argv, "A bank whose accounts are sharded over groups.");
  if (!options.ok()) return samples::Fail(options.status());
  asio::io_context io;
  samples::Listener listener(io);
  const std::string port = std::to_string(FLAGS_port);
  const auto bound = listener.Bind("127.0.0.1", port, "port " + port, {});
  if (!bound.ok()) return samples::Fail(bound);

  bank::Register(options.value());
  const auto node = synod::PNode::Start(std::move(options).value());
  if (!node.ok()) return samples::Fail(node.status());
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return samples::Fail(admin.status());
  listener.Serve([&](asio::ip::tcp::socket socket) {
    co_spawn(io, Talk({*node.value(), io.get_executor()}, std::move(socket)), asio::detached);
  });
}
