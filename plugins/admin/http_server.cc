#include "synod/internal/http_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <set>
#include <system_error>

namespace synod {
namespace {

Status SystemFailure(StatusCode code) { return {code, std::generic_category().message(errno)}; }

std::string DescribeAddress(const sockaddr& address) {
  const bool six = address.sa_family == AF_INET6;
  std::array<char, NI_MAXHOST> ip{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(&address, six ? sizeof(sockaddr_in6) : sizeof(sockaddr_in), ip.data(), ip.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return (six ? "[" : "") + std::string(ip.data()) + (six ? "]:" : ":") + port.data();
}

// Its family is AF_UNSPEC after a failure.
sockaddr_storage BoundAddress(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return address;
}

// A connection of libmicrohttpd, with its current request.
class MhdConnection final : public HttpConnection {
 public:
  MhdConnection(MHD_Connection* connection, HttpService& service, bool may_suspend)
      : connection_(connection), service_(service), may_suspend_(may_suspend) {}

  static MhdConnection& Of(MHD_Connection* connection) {
    return *static_cast<MhdConnection*>(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
  }

  int socket() const override {
    return MHD_get_connection_info(connection_, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  }

  std::string client_address() const override {
    return DescribeAddress(
        *MHD_get_connection_info(connection_, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
  }

  Fields query() const override { return FieldsOf(MHD_GET_ARGUMENT_KIND); }
  Fields headers() const override { return FieldsOf(MHD_HEADER_KIND); }

  std::string_view Header(const char* name) const override {
    const char* value = MHD_lookup_connection_value(connection_, MHD_HEADER_KIND, name);
    return value != nullptr ? value : "";
  }

  std::string BasicPassword() const override {
    char* password = nullptr;
    char* user = MHD_basic_auth_get_username_password(connection_, &password);
    std::string copy = password != nullptr ? password : "";
    MHD_free(user);
    MHD_free(password);
    return copy;
  }

  void Respond(HttpResponse response) override {
    if (!std::exchange(suspended_, false)) return;
    response_ = std::move(response);
    MHD_resume_connection(connection_);
  }

  // The library then finds the connection ended, and frees it.
  void Close() override {
    closed_ = true;
    shutdown(socket(), SHUT_RDWR);
    if (std::exchange(suspended_, false)) MHD_resume_connection(connection_);
  }

  bool suspended() const { return suspended_; }

  // Called for the headers, for each piece of the body, at its end, and again after Respond.
  MHD_Result Serve(const char* method, const char* path, std::string_view piece) {
    if (closed_) return MHD_NO;
    if (!exchange_) {
      exchange_ = service_.Begin(*this, method, path);
      response_ = exchange_->OnHeaders();
      return response_ ? Send() : MHD_YES;
    }
    if (!piece.empty()) {
      exchange_->OnBody(piece);
      return MHD_YES;
    }
    if (!response_) response_ = exchange_->OnEnd();
    if (response_) return Send();
    if (!may_suspend_) return MHD_NO;
    suspended_ = true;
    MHD_suspend_connection(connection_);
    return MHD_YES;
  }

  // The response goes first, because the exchange may be accounting for its memory.
  void EndRequest() {
    response_.reset();
    exchange_.reset();
  }

 private:
  Fields FieldsOf(MHD_ValueKind kind) const {
    Fields fields;
    const auto add = [](void* into, MHD_ValueKind, const char* name, std::size_t name_size,
                        const char* value, std::size_t value_size) {
      static_cast<Fields*>(into)->emplace_back(std::string_view(name, name_size),
                                               std::string_view(value, value_size));
      return MHD_YES;
    };
    MHD_get_connection_values_n(connection_, kind, add, &fields);
    return fields;
  }

  MHD_Result Send() {
    MHD_Response* reply = MHD_create_response_from_buffer(
        response_->body.size(), response_->body.data(), MHD_RESPMEM_PERSISTENT);
    if (reply == nullptr) return MHD_NO;
    MHD_add_response_header(reply, "Content-Type", response_->content_type.c_str());
    MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response_->headers) {
      MHD_add_response_header(reply, name.c_str(), value.c_str());
    }
    const MHD_Result queued = MHD_queue_response(connection_, response_->code, reply);
    MHD_destroy_response(reply);
    return queued;
  }

  MHD_Connection* const connection_;
  HttpService& service_;
  const bool may_suspend_;
  bool suspended_ = false;  // It waits for Respond.
  bool closed_ = false;
  std::unique_ptr<HttpExchange> exchange_;
  std::optional<HttpResponse> response_;  // The library sends the body from here, without a copy.
};

class MhdServer final : public HttpServer {
 public:
  MhdServer(HttpService& service, const HttpServerOptions& options)
      : service_(service),
        options_(options),
        run_by_caller_(options.threading == HttpServerOptions::Threading::kCaller) {}

  ~MhdServer() override {
    // The library aborts if it is stopped with a suspended connection.
    for (MhdConnection* connection : suspendable_) {
      if (connection->suspended()) connection->Close();
    }
    if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
    if (wake_ >= 0) close(wake_);
  }

  Status Open(HttpListener listener) {
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    if (run_by_caller_) {
      flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME;
      wake_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
      if (wake_ < 0) return SystemFailure(StatusCode::kIoError);
    }
    daemon_ = MHD_start_daemon(
        flags, 0, nullptr, nullptr, &OnRequest, nullptr, MHD_OPTION_LISTEN_SOCKET,
        listener.Release(), MHD_OPTION_NOTIFY_CONNECTION, &OnConnection, this,
        MHD_OPTION_NOTIFY_COMPLETED, &OnCompleted, nullptr, MHD_OPTION_CONNECTION_LIMIT,
        options_.max_connections, MHD_OPTION_CONNECTION_MEMORY_LIMIT, options_.header_bytes,
        MHD_OPTION_CONNECTION_TIMEOUT, static_cast<unsigned>(options_.idle_timeout.count()),
        MHD_OPTION_END);
    return daemon_ != nullptr ? Status::Ok() : SystemFailure(StatusCode::kIoError);
  }

  void Run() override { MHD_run(daemon_); }

  void Wait(std::chrono::milliseconds longest) override {
    if (!run_by_caller_) return;
    MHD_UNSIGNED_LONG_LONG wait_ms = std::clamp<std::int64_t>(longest.count(), 0, INT_MAX);
    if (MHD_UNSIGNED_LONG_LONG due_ms = 0; MHD_get_timeout(daemon_, &due_ms) == MHD_YES) {
      wait_ms = std::min(wait_ms, due_ms);
    }
    const int events = MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    std::array<pollfd, 2> watched{{{events, POLLIN, 0}, {wake_, POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(wait_ms));
    eventfd_t ignored = 0;
    eventfd_read(wake_, &ignored);
  }

  void Wake() override { eventfd_write(wake_, 1); }

 private:
  static void OnConnection(void* self, MHD_Connection* raw, void** context,
                           MHD_ConnectionNotificationCode what) {
    auto& server = *static_cast<MhdServer*>(self);
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
      auto* connection = new MhdConnection(raw, server.service_, server.run_by_caller_);
      *context = connection;
      if (server.run_by_caller_) server.suspendable_.insert(connection);
      server.service_.OnOpen(*connection);
    } else if (*context != nullptr) {
      const std::unique_ptr<MhdConnection> connection(static_cast<MhdConnection*>(*context));
      connection->EndRequest();
      server.service_.OnClose(*connection);
      if (server.run_by_caller_) server.suspendable_.erase(connection.get());
    }
  }

  static MHD_Result OnRequest(void* /*unused*/, MHD_Connection* connection, const char* path,
                              const char* method, const char* /*version*/, const char* piece,
                              std::size_t* piece_size, void** /*context*/) {
    return MhdConnection::Of(connection)
        .Serve(method, path, {piece, std::exchange(*piece_size, 0)});
  }

  static void OnCompleted(void* /*unused*/, MHD_Connection* connection, void** /*context*/,
                          MHD_RequestTerminationCode /*how*/) {
    MhdConnection::Of(connection).EndRequest();
  }

  HttpService& service_;
  const HttpServerOptions options_;
  const bool run_by_caller_;
  MHD_Daemon* daemon_ = nullptr;

  // Only if the caller runs the server.
  int wake_ = -1;
  std::set<MhdConnection*> suspendable_;
};

}  // namespace

bool IsBoundToLoopback(int socket) {
  const sockaddr_storage address = BoundAddress(socket);
  if (address.ss_family == AF_INET) {
    const in_addr_t ip = ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr);
    return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  if (address.ss_family != AF_INET6) return false;
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  constexpr int kMappedIpv4At = 12;
  return IN6_IS_ADDR_LOOPBACK(&ip) ||
         (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[kMappedIpv4At] == IN_LOOPBACKNET);
}

std::string UnescapeFormField(std::string text) {
  std::ranges::replace(text, '+', ' ');
  text.resize(MHD_http_unescape(text.data()));
  return text;
}

Result<HttpListener> HttpListener::Bind(const std::string& host, const std::string& port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0) {
    return Status(StatusCode::kAddressUnavailable, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  HttpListener listener(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (listener.socket_ < 0 ||
      setsockopt(listener.socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.socket_, found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.socket_, SOMAXCONN) != 0) {
    return SystemFailure(StatusCode::kAddressUnavailable);
  }
  return listener;
}

HttpListener::~HttpListener() {
  if (socket_ >= 0) close(socket_);
}

std::string HttpListener::address() const {
  const sockaddr_storage bound = BoundAddress(socket_);
  return DescribeAddress(reinterpret_cast<const sockaddr&>(bound));
}

Result<std::unique_ptr<HttpServer>> HttpServer::Start(HttpListener listener, HttpService& service,
                                                      const HttpServerOptions& options) {
  auto server = std::make_unique<MhdServer>(service, options);
  if (Status opened = server->Open(std::move(listener)); !opened.ok()) return opened;
  return server;
}

}  // namespace synod
