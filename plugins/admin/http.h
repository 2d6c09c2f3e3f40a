// Requests and answers, as the routes see them.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "synod/internal/http_server.h"
#include "synod/status.h"

namespace synod::admin {

inline constexpr std::size_t kMaxBodyBytes = std::size_t{16} << 10;

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string client;  // Its address.
  std::string method;
  std::string path;
  Pairs query;
  std::map<std::string, std::string> headers;  // By lower-case name. Repeats are joined by ", ".
  std::string body;
};

using Response = HttpResponse;

class Handler {
 public:
  virtual ~Handler() = default;

  // Sees a request before its body is read, on the thread that serves all connections. What it
  // answers waits for no other request.
  virtual std::optional<Response> AnswerAtOnce(const Request& request) = 0;

  // Answers all the others, on several threads.
  virtual Response Answer(const Request& request) = 0;
};

// The API's form of an error, under the HTTP status that suits its code or under the one given.
Response Refusal(const Status& why);
Response Refusal(unsigned code, const Status& why);

}  // namespace synod::admin
