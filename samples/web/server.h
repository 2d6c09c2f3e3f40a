// HTTP through libmicrohttpd. Each connection has a thread, so a handler may block.
#pragma once

#include <functional>
#include <string>

#include "client_port.h"
#include "synod/status.h"
#include "web/parameters.h"

struct MHD_Daemon;

namespace web {

struct Request {
  std::string method;
  std::string path;
  Parameters parameters{};  // Of the query, and of a form in the body.
  std::string body{};       // Any other.
};

struct Response {
  unsigned code = 200;
  Json body;  // A string is sent as plain text.
};

class Handler {
 public:
  virtual ~Handler() = default;

  // Both are called on many threads. The second is given what the first, or the server, has thrown.
  virtual Response Answer(const Request& request) = 0;
  virtual Response Explain(const Refusal& refusal) = 0;
};

class Server {
 public:
  explicit Server(samples::ClientPort port) : port_(std::move(port)) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  synod::Status Listen();
  synod::Status Start(Handler& handler);

  // Waits for the handlers that are running.
  void Stop();

 private:
  const samples::ClientPort port_;
  int socket_ = -1;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace web
