// What a sample implements to answer HTTP requests.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "synod/pnode.h"
#include "web/event_count.h"
#include "web/memory.h"
#include "web/parameters.h"

namespace web {

struct Request {
  std::string method;
  std::string path;
  Parameters parameters{};     // Of the query, and of a form in the body.
  std::string body{};          // Any other.
  std::string access_token{};  // Stands for the password that it has shown.
  Clock::time_point arrived{};

  // It covers the parsed request. A handler adds whatever else grows with the state.
  MemoryShare& memory;
};

struct Response {
  unsigned code = 200;
  Json body;  // A string is sent as plain text.
};

// Its methods are called on many threads.
class Handler {
 public:
  virtual ~Handler() = default;

  // The second is given what the first, or the server, has thrown.
  virtual Response Answer(const Request& request) = 0;
  virtual Response Explain(const Refusal& refusal) = 0;

  // Whether the password may also come as the parameter `password` or `accessToken`.
  virtual bool TakesCredentialsAsParameters() const { return false; }
};

// About what a copy of one entry of a state machine's table takes, whose record it shares.
constexpr std::size_t kCopiedEntryBytes = 512;

// A reply is built from copies of records, copied into its envelope and turned into text.
inline std::size_t ReplyBytes(const Json& record) { return 4 * Footprint(record); }

// A read that copies `cost(machine)` bytes out of the state machine. It may throw NeedsMemory.
template <typename Machine, typename Cost, typename F>
auto ReadWithin(MemoryShare& memory, synod::PNode& node, synod::GroupId group, synod::Smid smid,
                std::chrono::milliseconds timeout, Cost cost, F read) {
  const auto visit = [&](const Machine& machine) {
    return memory.TryAdd(cost(machine)) ? std::optional(read(machine)) : std::nullopt;
  };
  auto copy = Must(node.ReadWith<Machine>(group, smid, visit, {.timeout = timeout}));
  if (!copy) throw NeedsMemory();
  return *std::move(copy);
}

}  // namespace web
