#include "request_loop.h"

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "client_deadlines.h"
#include "synod/internal/parse_number.h"
#include "words.h"
#include "workers.h"

namespace synod::admin {
namespace {

// One more closes the connection that has kept the server waiting longest.
constexpr std::size_t kMaxConnections = 64;

// With the workers. It is below kMaxConnections, so there is always a connection to close.
constexpr std::size_t kMaxRequests = 32;

constexpr HttpServerOptions kServerOptions{
    .threading = HttpServerOptions::Threading::kCaller,
    .max_connections = kMaxConnections + 16,  // With room for those that are being closed.
    .header_bytes = std::size_t{32} << 10};

Response BodyTooLarge() {
  return Refusal({StatusCode::kValueTooLarge, Cat("the body is over ", kMaxBodyBytes, " bytes")});
}

Response ServerStopping() {
  return Refusal({StatusCode::kStopped, "the admin server is stopping"});
}

Request RequestOf(const HttpConnection& connection, std::string_view method,
                  std::string_view path) {
  Request request;
  request.client = connection.client_address();
  request.method = method;
  request.path = path;
  for (const auto& [name, value] : connection.query()) request.query.emplace_back(name, value);
  for (const auto& [name, value] : connection.headers()) {
    const auto [entry, first] = request.headers.try_emplace(Lower(name));
    entry->second.append(first ? "" : ", ").append(Trim(value));
  }
  return request;
}

// Every response passes through here on its way out. The client's time to take it starts now.
Response Outgoing(Response response, HttpConnection& connection, ClientDeadlines& deadlines) {
  deadlines.Restart(connection);
  // No other page may embed, frame or keep an answer. A second policy could only add to this one.
  response.headers.insert(response.headers.end(),
                          {{"Cache-Control", "no-store"},
                           {"Cross-Origin-Resource-Policy", "same-origin"},
                           {"Content-Security-Policy", "frame-ancestors 'none'"}});
  return response;
}

// The requests that are with the workers. Only the loop's thread calls it.
class PendingAnswers {
 public:
  // `wake` is called on a worker when Deliver has something to do.
  PendingAnswers(Handler& handler, ClientDeadlines& deadlines, std::function<void()> wake)
      : handler_(handler), deadlines_(deadlines), wake_(std::move(wake)) {}

  // Returns a refusal, or else responds on `connection` later.
  std::optional<Response> Add(HttpConnection& connection, Request request) {
    if (stopped_) return ServerStopping();
    if (waiting_.size() == kMaxRequests) {
      return Refusal(
          {StatusCode::kTooManyWaiters, Cat(kMaxRequests, " requests are waiting already")});
    }
    waiting_.insert(&connection);
    deadlines_.Pause(connection);
    workers_.Post([this, &connection, request = std::move(request)] {
      Response response = handler_.Answer(request);
      const std::lock_guard lock(mutex_);
      answered_.emplace_back(&connection, std::move(response));
      wake_();
    });
    return std::nullopt;
  }

  void Deliver() {
    const std::lock_guard lock(mutex_);
    for (auto& [connection, response] : answered_) Respond(*connection, std::move(response));
    answered_.clear();
  }

  // Waits for the answers that have been begun, and refuses all other requests, now and later.
  void Stop() {
    stopped_ = true;
    workers_.Stop();
    Deliver();
    while (!waiting_.empty()) Respond(**waiting_.begin(), ServerStopping());
  }

 private:
  void Respond(HttpConnection& connection, Response response) {
    waiting_.erase(&connection);
    connection.Respond(Outgoing(std::move(response), connection, deadlines_));
  }

  Handler& handler_;
  ClientDeadlines& deadlines_;
  const std::function<void()> wake_;
  bool stopped_ = false;
  std::set<HttpConnection*> waiting_;  // The server frees none of these before its response.

  std::mutex mutex_;
  std::vector<std::pair<HttpConnection*, Response>> answered_;  // Guarded by mutex_.

  Workers workers_{2};
};

class AdminExchange final : public HttpExchange {
 public:
  AdminExchange(HttpConnection& connection, Request request, Handler& handler,
                ClientDeadlines& deadlines, PendingAnswers& pending)
      : connection_(connection),
        deadlines_(deadlines),
        pending_(pending),
        request_(std::move(request)),
        response_(handler.AnswerAtOnce(request_)) {}

  ~AdminExchange() override { deadlines_.Restart(connection_); }

  // An answer before the body ends the connection, so only a body that is too large gets one.
  std::optional<Response> OnHeaders() override {
    const auto length = request_.headers.find("content-length");
    const bool too_large = length != request_.headers.end() &&
                           ParseNumber<std::uint64_t>(length->second) > kMaxBodyBytes;
    if (!too_large) return std::nullopt;
    return Outgoing(response_.value_or(BodyTooLarge()), connection_, deadlines_);
  }

  void OnBody(std::string_view piece) override {
    if (request_.body.size() + piece.size() > kMaxBodyBytes) response_ = BodyTooLarge();
    if (!response_) request_.body += piece;
  }

  std::optional<Response> OnEnd() override {
    if (!response_) response_ = pending_.Add(connection_, std::move(request_));
    if (!response_) return std::nullopt;
    return Outgoing(*std::move(response_), connection_, deadlines_);
  }

 private:
  HttpConnection& connection_;
  ClientDeadlines& deadlines_;
  PendingAnswers& pending_;
  Request request_;
  std::optional<Response> response_;  // If the request needs no worker.
};

// Only `thread_` calls the server, and then the destructor.
class ThreadedRequestLoop final : public RequestLoop, private HttpService {
 public:
  ThreadedRequestLoop(Handler& handler, std::chrono::milliseconds client_timeout)
      : handler_(handler),
        deadlines_(client_timeout, kMaxConnections),
        pending_(handler, deadlines_, [this] { server_->Wake(); }) {}

  ~ThreadedRequestLoop() override {
    if (!server_) return;
    stopping_ = true;
    server_->Wake();
    if (thread_.joinable()) thread_.join();
    pending_.Stop();
    server_->Run();  // Sends what fits into the sockets.
    server_.reset();
  }

  Status Serve(HttpListener port) {
    auto server = HttpServer::Start(std::move(port), *this, kServerOptions);
    if (!server.ok()) {
      return {StatusCode::kIoError, "libmicrohttpd did not start: " + server.status().message()};
    }
    server_ = std::move(server).value();
    thread_ = std::thread([this] {
      while (!stopping_) {
        pending_.Deliver();
        server_->Run();
        server_->Wait(deadlines_.CloseOverdue(std::chrono::seconds(1)));
      }
    });
    return Status::Ok();
  }

 private:
  void OnOpen(HttpConnection& connection) override { deadlines_.Add(connection); }
  void OnClose(HttpConnection& connection) override { deadlines_.Remove(connection); }

  std::unique_ptr<HttpExchange> Begin(HttpConnection& connection, std::string_view method,
                                      std::string_view path) override {
    return std::make_unique<AdminExchange>(connection, RequestOf(connection, method, path),
                                           handler_, deadlines_, pending_);
  }

  Handler& handler_;
  ClientDeadlines deadlines_;
  PendingAnswers pending_;
  std::unique_ptr<HttpServer> server_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<RequestLoop>> RequestLoop::Start(HttpListener port, Handler& handler,
                                                        std::chrono::milliseconds client_timeout) {
  auto loop = std::make_unique<ThreadedRequestLoop>(handler, client_timeout);
  if (Status serving = loop->Serve(std::move(port)); !serving.ok()) return serving;
  return loop;
}

}  // namespace synod::admin
