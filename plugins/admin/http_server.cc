#include "http_server.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "synod/parse_number.h"
#include "words.h"
#include "workers.h"

namespace synod::admin {
namespace {

// One more closes the connection that has kept the server waiting longest.
constexpr std::size_t kMaxConnections = 64;

// With the workers. It is below kMaxConnections, so there is always a connection to close.
constexpr std::size_t kMaxRequests = 32;

// The library keeps a request's line and headers in this, and those of the answer.
constexpr std::size_t kConnectionBytes = std::size_t{32} << 10;

Response BodyTooLarge() {
  return Refusal({StatusCode::kValueTooLarge, Cat("the body is over ", kMaxBodyBytes, " bytes")});
}

Response ServerStopping() {
  return Refusal({StatusCode::kStopped, "the admin server is stopping"});
}

Pairs ValuesOf(MHD_Connection* connection, MHD_ValueKind kind) {
  Pairs pairs;
  const auto add = [](void* into, MHD_ValueKind, const char* key, std::size_t key_size,
                      const char* value, std::size_t value_size) {
    static_cast<Pairs*>(into)->emplace_back(std::string_view(key, key_size),
                                            std::string_view(value, value_size));
    return MHD_YES;
  };
  MHD_get_connection_values_n(connection, kind, add, &pairs);
  return pairs;
}

Request RequestOf(MHD_Connection* connection, const char* method, const char* path) {
  Request request;
  request.client = DescribeAddress(
      *MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
  request.method = method;
  request.path = path;
  request.query = ValuesOf(connection, MHD_GET_ARGUMENT_KIND);
  for (const auto& [name, value] : ValuesOf(connection, MHD_HEADER_KIND)) {
    const auto [entry, first] = request.headers.try_emplace(Lower(name));
    entry->second.append(first ? "" : ", ").append(Trim(value));
  }
  return request;
}

MHD_Result Send(MHD_Connection* connection, Response response) {
  MHD_Response* reply = MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                                        MHD_RESPMEM_MUST_COPY);
  if (reply == nullptr) return MHD_NO;
  // No other page may embed, frame or keep an answer. A second policy could only add to this one.
  response.headers.insert(response.headers.end(),
                          {{"Content-Type", response.content_type},
                           {"Cache-Control", "no-store"},
                           {"X-Content-Type-Options", "nosniff"},
                           {"Cross-Origin-Resource-Policy", "same-origin"},
                           {"Content-Security-Policy", "frame-ancestors 'none'"}});
  for (const auto& [name, value] : response.headers) {
    MHD_add_response_header(reply, name.c_str(), value.c_str());
  }
  const MHD_Result queued = MHD_queue_response(connection, response.code, reply);
  MHD_destroy_response(reply);
  return queued;
}

// Only the loop's thread calls the library, and then the destructor.
class EventLoopServer final : public HttpServer {
 public:
  EventLoopServer(Handler& handler, std::chrono::milliseconds client_timeout)
      : handler_(handler), client_timeout_(client_timeout) {}

  ~EventLoopServer() override {
    stopping_ = true;
    eventfd_write(wake_.get(), 1);
    if (loop_.joinable()) loop_.join();
    workers_.Stop();
    if (daemon_ == nullptr) return;
    Deliver();
    for (auto& [connection, client] : clients_) {
      if (client.suspended) Resume(connection, ServerStopping());
    }
    MHD_run(daemon_);  // Sends what fits into the sockets.
    MHD_stop_daemon(daemon_);
  }

  Status Run(Descriptor socket) {
    if (wake_.get() < 0) return {StatusCode::kIoError, "the system refused a descriptor"};
    // The library's own limit leaves room for connections that are being closed.
    daemon_ = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, nullptr, nullptr, &OnRequest, this,
        MHD_OPTION_LISTEN_SOCKET, socket.Release(), MHD_OPTION_NOTIFY_CONNECTION, &OnConnection,
        this, MHD_OPTION_NOTIFY_COMPLETED, &OnCompleted, this, MHD_OPTION_CONNECTION_LIMIT,
        unsigned{kMaxConnections + 16}, MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes,
        MHD_OPTION_END);
    if (daemon_ == nullptr) {
      return {StatusCode::kIoError,
              "libmicrohttpd did not start: " + std::generic_category().message(errno)};
    }
    loop_ = std::thread([this] { Loop(); });
    return Status::Ok();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  struct Client {
    // Unlike the library's timeout, it is not put off by a byte now and then.
    Clock::time_point deadline;
    bool suspended = false;  // Its request is with the workers.
    bool closing = false;
    std::optional<Request> request{};
    std::optional<Response> response{};
  };

  void Loop() {
    const int events = MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    std::array<pollfd, 2> watched{{{events, POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    while (!stopping_) {
      Deliver();
      MHD_run(daemon_);
      MHD_UNSIGNED_LONG_LONG wait_ms = 1000;
      MHD_get_timeout(daemon_, &wait_ms);
      const Clock::time_point now = Clock::now();
      for (auto& [connection, client] : clients_) {
        if (client.deadline <= now) Close(connection);
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(client.deadline - now);
        wait_ms = std::min<MHD_UNSIGNED_LONG_LONG>(wait_ms, left.count());
      }
      poll(watched.data(), watched.size(), static_cast<int>(wait_ms));
      eventfd_t ignored = 0;
      eventfd_read(wake_.get(), &ignored);
    }
  }

  // The library then finds the connection ended, and frees it.
  void Close(MHD_Connection* connection) {
    Client& client = clients_.at(connection);
    client.closing = true;
    client.deadline = kNever;
    shutdown(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
             SHUT_RDWR);
  }

  void Admit(MHD_Connection* connection) {
    const auto open = [](const auto& entry) { return !entry.second.closing; };
    if (static_cast<std::size_t>(std::ranges::count_if(clients_, open)) >= kMaxConnections) {
      const auto deadline = [](const auto& entry) { return entry.second.deadline; };
      Close(std::ranges::min_element(clients_, {}, deadline)->first);
    }
    clients_[connection].deadline = Clock::now() + client_timeout_;
  }

  // Called for the headers, for each piece of the body, at its end, and again after Resume.
  MHD_Result Serve(MHD_Connection* connection, const char* method, const char* path,
                   std::string_view piece) {
    Client& client = clients_.at(connection);
    if (client.closing) return MHD_NO;
    if (!client.request) return Begin(connection, RequestOf(connection, method, path));
    if (!piece.empty()) {
      // The library cannot answer in the middle of a body, so the rest is dropped.
      if (client.request->body.size() + piece.size() > kMaxBodyBytes) {
        client.response = BodyTooLarge();
      }
      if (!client.response) client.request->body += piece;
      return MHD_YES;
    }
    if (client.response) return Reply(connection, *std::move(client.response));
    if (stopping_) return Reply(connection, ServerStopping());
    if (requests_ == kMaxRequests) {
      return Reply(connection, Refusal({StatusCode::kTooManyWaiters,
                                        Cat(kMaxRequests, " requests are waiting already")}));
    }
    Suspend(connection);
    return MHD_YES;
  }

  MHD_Result Begin(MHD_Connection* connection, Request request) {
    Client& client = clients_.at(connection);
    client.response = handler_.AnswerAtOnce(request);
    const auto length = request.headers.find("content-length");
    const bool too_large = length != request.headers.end() &&
                           ParseNumber<std::uint64_t>(length->second) > kMaxBodyBytes;
    client.request = std::move(request);
    // An answer before the body ends the connection, so only a body that is too large gets one.
    return too_large ? Reply(connection, client.response.value_or(BodyTooLarge())) : MHD_YES;
  }

  MHD_Result Reply(MHD_Connection* connection, Response response) {
    clients_.at(connection).deadline = Clock::now() + client_timeout_;
    return Send(connection, std::move(response));
  }

  void Suspend(MHD_Connection* connection) {
    Client& client = clients_.at(connection);
    workers_.Post([this, connection, request = *client.request] {
      Response response = handler_.Answer(request);
      const std::lock_guard lock(mutex_);
      answered_.emplace_back(connection, std::move(response));
      eventfd_write(wake_.get(), 1);
    });
    client.suspended = true;
    client.deadline = kNever;
    ++requests_;
    MHD_suspend_connection(connection);
  }

  void Resume(MHD_Connection* connection, Response response) {
    Client& client = clients_.at(connection);
    client.suspended = false;
    client.deadline = Clock::now() + client_timeout_;
    client.response = std::move(response);
    --requests_;
    MHD_resume_connection(connection);
  }

  void Deliver() {
    const std::lock_guard lock(mutex_);
    for (auto& [connection, response] : answered_) Resume(connection, std::move(response));
    answered_.clear();
  }

  static void OnConnection(void* self, MHD_Connection* connection, void** /*context*/,
                           MHD_ConnectionNotificationCode what) {
    auto& server = *static_cast<EventLoopServer*>(self);
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
      server.Admit(connection);
    } else {
      server.clients_.erase(connection);
    }
  }

  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path,
                              const char* method, const char* /*version*/, const char* piece,
                              std::size_t* piece_size, void** /*context*/) {
    return static_cast<EventLoopServer*>(self)->Serve(connection, method, path,
                                                      {piece, std::exchange(*piece_size, 0)});
  }

  static void OnCompleted(void* self, MHD_Connection* connection, void** /*context*/,
                          MHD_RequestTerminationCode /*how*/) {
    auto& server = *static_cast<EventLoopServer*>(self);
    Client& client = server.clients_.at(connection);
    client.request.reset();
    client.response.reset();
    if (!client.closing) client.deadline = Clock::now() + server.client_timeout_;
  }

  Handler& handler_;
  const std::chrono::milliseconds client_timeout_;
  const Descriptor wake_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> stopping_ = false;

  MHD_Daemon* daemon_ = nullptr;
  std::map<MHD_Connection*, Client> clients_;
  std::size_t requests_ = 0;  // Suspended ones.

  std::mutex mutex_;
  std::vector<std::pair<MHD_Connection*, Response>> answered_;

  Workers workers_{2};
  std::thread loop_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Start(Descriptor socket, Handler& handler,
                                                      std::chrono::milliseconds client_timeout) {
  auto server = std::make_unique<EventLoopServer>(handler, client_timeout);
  if (Status running = server->Run(std::move(socket)); !running.ok()) return running;
  return server;
}

}  // namespace synod::admin
