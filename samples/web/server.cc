#include "web/server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <sstream>
#include <system_error>
#include <utility>
#include <vector>

#include "ascii.h"

namespace web {
namespace {

constexpr std::size_t kMaxBodyBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxFormBytes = std::size_t{64} << 10;
// For a request's line and headers.
constexpr std::size_t kConnectionBytes = std::size_t{64} << 10;
constexpr unsigned kIdleSeconds = 60;

std::string HeaderOf(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return samples::Lowercase(value != nullptr ? value : "");
}

void AddQuery(MHD_Connection* connection, Parameters& parameters) {
  using Pairs = std::vector<std::pair<std::string_view, std::string_view>>;
  Pairs pairs;
  const auto add = [](void* into, MHD_ValueKind, const char* name, std::size_t name_size,
                      const char* value, std::size_t value_size) {
    static_cast<Pairs*>(into)->emplace_back(std::string_view(name, name_size),
                                            std::string_view(value, value_size));
    return MHD_YES;
  };
  MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add, &pairs);
  for (const auto& [name, value] : pairs) parameters.Add(name, value);
}

void AddForm(const std::string& form, Parameters& parameters) {
  if (form.size() > kMaxFormBytes) throw Refusal("the form is larger than 64 KiB", 413);
  const auto unescape = [](std::string text) {
    std::ranges::replace(text, '+', ' ');
    text.resize(MHD_http_unescape(text.data()));
    return text;
  };
  std::istringstream in(form);
  for (std::string pair; std::getline(in, pair, '&');) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) continue;
    parameters.Add(unescape(pair.substr(0, equals)), unescape(pair.substr(equals + 1)));
  }
}

Response Handle(MHD_Connection* connection, Request& request, Handler& handler) {
  // These APIs change things on a GET, so a page in the user's browser must not reach them.
  // Browsers say who asked only to loopback and HTTPS addresses. "none" is the address bar.
  const std::string site = HeaderOf(connection, "Sec-Fetch-Site");
  const bool is_browser =
      !site.empty() || HeaderOf(connection, "User-Agent").starts_with("mozilla/");
  if ((is_browser && site != "none") || !HeaderOf(connection, "Origin").empty()) {
    throw Refusal("a web page may have made this request; use a client that is no browser", 403);
  }
  if (request.body.size() > kMaxBodyBytes) throw Refusal("the body is larger than 1 MiB", 413);
  AddQuery(connection, request.parameters);
  // curl calls any body a form.
  const std::size_t start = request.body.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (start != std::string::npos && request.body[start] != '{' && request.body[start] != '[' &&
      HeaderOf(connection, "Content-Type").starts_with(MHD_HTTP_POST_ENCODING_FORM_URLENCODED)) {
    AddForm(std::exchange(request.body, {}), request.parameters);
  }
  if (request.path.ends_with('/')) request.path.pop_back();
  return handler.Answer(request);
}

MHD_Result Send(MHD_Connection* connection, const Response& response) {
  const bool is_text = response.body.is_string();
  std::string body = is_text
                         ? response.body.get<std::string>()
                         : response.body.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  MHD_Response* reply =
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
  if (reply == nullptr) return MHD_NO;
  MHD_add_response_header(reply, "Content-Type",
                          is_text ? "text/plain; charset=utf-8" : "application/json");
  MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
  const MHD_Result queued = MHD_queue_response(connection, response.code, reply);
  MHD_destroy_response(reply);
  return queued;
}

// Called for the headers, for each piece of the body, and at its end.
MHD_Result OnRequest(void* owner, MHD_Connection* connection, const char* path, const char* method,
                     const char* /*version*/, const char* piece, std::size_t* piece_size,
                     void** context) {
  Handler& handler = *static_cast<Handler*>(owner);
  try {
    if (*context == nullptr) {
      *context = new Request{method, path};
      const std::string length = HeaderOf(connection, "Content-Length");
      if (std::strtoull(length.c_str(), nullptr, 10) <= kMaxBodyBytes) return MHD_YES;
      throw Refusal("the body is larger than 1 MiB", 413);
    }
    Request& request = *static_cast<Request*>(*context);
    if (*piece_size == 0) return Send(connection, Handle(connection, request, handler));
    // The library cannot answer in the middle of a body, so the rest of a large one is dropped.
    if (request.body.size() <= kMaxBodyBytes) request.body.append(piece, *piece_size);
    *piece_size = 0;
    return MHD_YES;
  } catch (const Refusal& refusal) {
    return Send(connection, handler.Explain(refusal));
  } catch (const std::exception& error) {
    return Send(connection, handler.Explain(Refusal(error.what(), 500)));
  }
}

void OnCompleted(void* /*unused*/, MHD_Connection* /*connection*/, void** context,
                 MHD_RequestTerminationCode /*how*/) {
  delete static_cast<Request*>(std::exchange(*context, nullptr));
}

}  // namespace

Server::~Server() {
  Stop();
  if (socket_ >= 0) close(socket_);
}

synod::Status Server::Listen() {
  const auto failure = [&](const std::string& why) {
    return synod::Status(synod::StatusCode::kAddressUnavailable,
                         "cannot listen for clients on " + port_.address + ": " + why);
  };
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(port_.host.c_str(), port_.port.c_str(), &hints, &found);
  if (error != 0) return failure(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  const int on = 1;
  socket_ = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket_ < 0 || setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket_, found->ai_addr, found->ai_addrlen) != 0 || listen(socket_, SOMAXCONN) != 0) {
    return failure(std::generic_category().message(errno));
  }
  return synod::Status::Ok();
}

synod::Status Server::Start(Handler& handler) {
  daemon_ = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr,
      nullptr, &OnRequest, &handler, MHD_OPTION_LISTEN_SOCKET, std::exchange(socket_, -1),
      MHD_OPTION_NOTIFY_COMPLETED, &OnCompleted, nullptr, MHD_OPTION_CONNECTION_LIMIT,
      static_cast<unsigned>(port_.max_clients), MHD_OPTION_CONNECTION_MEMORY_LIMIT,
      kConnectionBytes, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (daemon_ != nullptr) return synod::Status::Ok();
  return {synod::StatusCode::kIoError, "libmicrohttpd did not start"};
}

void Server::Stop() {
  if (daemon_ != nullptr) MHD_stop_daemon(std::exchange(daemon_, nullptr));
}

}  // namespace web
