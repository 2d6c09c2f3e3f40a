// A thin HTTP server over libmicrohttpd, on which the admin server and the samples are built. It
// has no TLS, routes or authentication, and sets no limit on a body. Link synod::admin.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "synod/export.h"
#include "synod/status.h"

namespace synod {

// Whether only this machine can reach `socket`. It goes by the address that the socket is bound to,
// whatever name led there.
SYNOD_EXPORT bool IsBoundToLoopback(int socket);

// Decodes one name or value of a form: "a+b%21" gives "a b!".
SYNOD_EXPORT std::string UnescapeFormField(std::string text);

// A listening TCP socket. It comes before the server, so that a program can refuse a bad address
// before it starts anything else.
class SYNOD_EXPORT HttpListener {
 public:
  // Takes the first address of `host`. Port "0" means any free one. Fails with AddressUnavailable,
  // whose message is the system's reason alone.
  static Result<HttpListener> Bind(const std::string& host, const std::string& port);

  HttpListener(HttpListener&& other) noexcept : socket_(other.Release()) {}
  ~HttpListener();

  int socket() const { return socket_; }

  // "ip:port" or "[ip]:port".
  std::string address() const;

  // Leaves it to the caller to close the socket.
  int Release() { return std::exchange(socket_, -1); }

 private:
  explicit HttpListener(int socket) : socket_(socket) {}

  int socket_;
};

struct HttpResponse {
  unsigned code = 200;
  std::string content_type;  // Browsers are told not to guess another.
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers{};
};

// One client's connection, which the server owns. Call it only on the thread that serves it.
class SYNOD_EXPORT HttpConnection {
 public:
  using Fields = std::vector<std::pair<std::string_view, std::string_view>>;

  virtual ~HttpConnection() = default;

  virtual int socket() const = 0;
  virtual std::string client_address() const = 0;

  // These describe the current request, and the views last as long as its HttpExchange.
  virtual Fields query() const = 0;
  virtual Fields headers() const = 0;
  virtual std::string_view Header(const char* name) const = 0;  // In any case. Empty if missing.
  virtual std::string BasicPassword() const = 0;                // Empty if there is none.

  // Sends the response that HttpExchange::OnEnd has put off. Call it once for each.
  virtual void Respond(HttpResponse response) = 0;

  // Hangs up. No further request or part of one is passed on.
  virtual void Close() = 0;
};

// One request. It is destroyed once its response has been sent and freed, or its connection has
// ended. No method may throw.
class SYNOD_EXPORT HttpExchange {
 public:
  virtual ~HttpExchange() = default;

  // A response refuses the body, and ends the connection.
  virtual std::optional<HttpResponse> OnHeaders() = 0;

  // No response can be sent in the middle of a body, so drop what is too much.
  virtual void OnBody(std::string_view piece) = 0;

  // With Threading::kCaller it may return nothing, and call HttpConnection::Respond later.
  virtual std::optional<HttpResponse> OnEnd() = 0;
};

// What a server serves. No method may throw.
class SYNOD_EXPORT HttpService {
 public:
  virtual ~HttpService() = default;

  // A connection is valid from the first of these until the second returns.
  virtual void OnOpen(HttpConnection& /*connection*/) {}
  virtual void OnClose(HttpConnection& /*connection*/) {}

  // Called when a request's headers have arrived. The result must not be null.
  virtual std::unique_ptr<HttpExchange> Begin(HttpConnection& connection, std::string_view method,
                                              std::string_view path) = 0;
};

struct HttpServerOptions {
  enum class Threading : std::uint8_t {
    kPerConnection,  // Each connection has a thread, so an exchange may block.
    kCaller,         // One thread of the caller's serves all, by calling Run and Wait in turn.
  };

  Threading threading = Threading::kPerConnection;
  unsigned max_connections = 64;
  std::size_t header_bytes = std::size_t{32}
                             << 10;      // For a request's line and both sides' headers.
  std::chrono::seconds idle_timeout{0};  // Zero means none.
};

class SYNOD_EXPORT HttpServer {
 public:
  // `service` must outlive the server. Fails with IoError, whose message is the system's reason
  // alone.
  static Result<std::unique_ptr<HttpServer>> Start(HttpListener listener, HttpService& service,
                                                   const HttpServerOptions& options);

  // Closes the port and every connection, and waits for the exchanges that are running.
  virtual ~HttpServer() = default;

  // These are for Threading::kCaller. Run does all that needs no waiting. Wait returns once Run has
  // more to do, after `longest`, or after a Wake, which alone may be called on any thread.
  virtual void Run() = 0;
  virtual void Wait(std::chrono::milliseconds longest) = 0;
  virtual void Wake() = 0;
};

}  // namespace synod
