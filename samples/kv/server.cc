#include "kv/server.h"

#include <algorithm>
#include <array>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#include <tuple>
#include <utility>

#include "kv/pipeline.h"
#include "kv/resp.h"
#include "listener.h"

namespace kv {
namespace {

using asio::ip::tcp;
using synod::Status;

// A client with this much to read is not served until it reads. Many clients send a whole pipeline
// before they read any of it, so the limit is generous.
constexpr std::size_t kMaxUnsentBytes = std::size_t{16} << 20;
constexpr std::size_t kReadBytes = 16384;
constexpr std::chrono::seconds kLinger{2};

// Lives as long as a socket operation or a call on the node refers to it.
class Connection final : public Pipeline::Owner, public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Pipeline pipeline, ServerFacts& facts)
      : executor_(socket.get_executor()),
        socket_(std::move(socket)),
        linger_(executor_),
        pipeline_(std::move(pipeline)),
        facts_(facts) {
    ++facts_.clients;
  }
  ~Connection() override { --facts_.clients; }

  void Post(synod::Function<void()> task) override {
    asio::post(executor_, [self = shared_from_this(), task = std::move(task)]() mutable {
      task();
      self->Pump();
    });
  }

  // Does all that can be done now. Runs after every event.
  void Pump() {
    if (!socket_.is_open()) return;
    const std::shared_ptr<Owner> self = shared_from_this();
    do {
      Parse(self);
      pipeline_.Advance(self, output_,
                        kMaxUnsentBytes - std::min(sending_.size(), kMaxUnsentBytes));
    } while (WantsInput() && !unparsed_.empty());
    if (WantsInput() && !reading_) Read();
    if (!sending_.empty()) return;
    if (!output_.empty()) {
      Send();
    } else if (input_ended_ && pipeline_.empty()) {
      Finish();
    }
  }

 private:
  bool WantsInput() const { return !input_ended_ && !pipeline_.full(); }

  void Parse(const std::shared_ptr<Owner>& self) {
    while (WantsInput() && !unparsed_.empty()) {
      const synod::Result<std::optional<Request>> parsed = parser_.Next(unparsed_);
      if (!parsed.ok()) {
        pipeline_.AddError("ERR " + parsed.status().message());
        input_ended_ = true;
      } else if (const std::optional<Request>& request = parsed.value()) {
        input_ended_ = !pipeline_.Add(self, *request);
      }
    }
  }

  void Read() {
    reading_ = true;
    socket_.async_read_some(asio::buffer(input_),
                            [self = shared_from_this()](asio::error_code error, std::size_t bytes) {
                              self->reading_ = false;
                              self->unparsed_ = {self->input_.data(), bytes};
                              // A client that has closed only its own half still gets its replies.
                              if (error) self->input_ended_ = true;
                              self->Pump();
                            });
  }

  void Send() {
    sending_.swap(output_);
    asio::async_write(socket_, asio::buffer(sending_),
                      [self = shared_from_this()](asio::error_code error, std::size_t) {
                        std::string().swap(self->sending_);
                        if (error) self->Close();
                        self->Pump();
                      });
  }

  // Closing with input unread resets the connection, which can destroy the last reply on its way.
  void Finish() {
    asio::error_code ignored;
    std::ignore = socket_.shutdown(tcp::socket::shutdown_send, ignored);
    linger_.expires_after(kLinger);
    linger_.async_wait([self = shared_from_this()](asio::error_code) { self->Close(); });
    Discard();
  }

  void Discard() {
    socket_.async_read_some(asio::buffer(input_),
                            [self = shared_from_this()](asio::error_code error, std::size_t) {
                              error ? self->Close() : self->Discard();
                            });
  }

  void Close() {
    asio::error_code ignored;
    std::ignore = socket_.close(ignored);
    linger_.cancel();
  }

  const tcp::socket::executor_type executor_;
  tcp::socket socket_;
  asio::steady_timer linger_;
  Pipeline pipeline_;
  ServerFacts& facts_;

  RequestParser parser_;
  std::array<char, kReadBytes> input_{};
  std::string_view unparsed_;  // The end of input_. Empty while reading.
  bool reading_ = false;
  bool input_ended_ = false;

  std::string output_;   // Waits for sending_.
  std::string sending_;  // Empty unless a write is under way.
};

class AsioServer final : public Server {
 public:
  explicit AsioServer(samples::ClientPort options)
      : options_(std::move(options)), facts_{.max_clients = options_.max_clients} {}

  Status Bind() {
    return listener_.Bind(options_.host, options_.port, options_.address,
                          samples::Listener::Prefer::kFirst);
  }

  void Serve(synod::PNode& node) override {
    listener_.Serve([this, &node](tcp::socket socket) { Admit(std::move(socket), node); });
  }

 private:
  void Admit(tcp::socket socket, synod::PNode& node) {
    asio::error_code ignored;
    if (facts_.clients >= options_.max_clients) {
      socket.send(asio::buffer(ErrorReply("ERR max number of clients reached")), 0, ignored);
      return;
    }
    std::ignore = socket.set_option(tcp::no_delay(true), ignored);
    std::ignore = socket.set_option(tcp::socket::keep_alive(true), ignored);
    std::make_shared<Connection>(std::move(socket), Pipeline(node, facts_, options_.timeout),
                                 facts_)
        ->Pump();
  }

  samples::ClientPort options_;
  ServerFacts facts_;  // Outlives io_, whose handlers own the connections.
  asio::io_context io_;
  samples::Listener listener_{io_};
};

}  // namespace

synod::Result<std::unique_ptr<Server>> Server::Listen(const samples::ClientPort& port) {
  auto server = std::make_unique<AsioServer>(port);
  if (Status bound = server->Bind(); !bound.ok()) return bound;
  return server;
}

}  // namespace kv
