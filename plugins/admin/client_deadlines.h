// Closes the connections that keep the admin server waiting.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>

#include "synod/internal/http_server.h"

namespace synod::admin {

// A client has `timeout` to send a whole request, and again to take the answer. Unlike an idle
// timeout, the deadline is not put off by a byte now and then. For one thread.
class ClientDeadlines {
 public:
  using Clock = std::chrono::steady_clock;

  ClientDeadlines(std::chrono::milliseconds timeout, std::size_t max_connections)
      : timeout_(timeout), max_connections_(max_connections) {}

  // At the limit, it first closes the connection that has kept the server waiting longest.
  void Add(HttpConnection& connection) {
    if (open_.size() >= max_connections_) {
      const auto deadline = [](const auto& entry) { return entry.second; };
      Close(std::ranges::min_element(open_, {}, deadline));
    }
    open_[&connection] = Clock::now() + timeout_;
  }

  void Remove(HttpConnection& connection) { open_.erase(&connection); }

  // It is the client's turn, or the server's. Both ignore a connection that has been closed.
  void Restart(HttpConnection& connection) { Set(connection, Clock::now() + timeout_); }
  void Pause(HttpConnection& connection) { Set(connection, Clock::time_point::max()); }

  // Returns the time until the next deadline, or `longest` if that is less.
  std::chrono::milliseconds CloseOverdue(std::chrono::milliseconds longest) {
    const Clock::time_point now = Clock::now();
    Clock::time_point next = now + longest;
    for (auto entry = open_.begin(); entry != open_.end();) {
      if (entry->second <= now) {
        Close(entry++);
      } else {
        next = std::min(next, (entry++)->second);
      }
    }
    return std::chrono::ceil<std::chrono::milliseconds>(next - now);
  }

 private:
  using Deadlines = std::map<HttpConnection*, Clock::time_point>;

  void Set(HttpConnection& connection, Clock::time_point deadline) {
    if (const auto entry = open_.find(&connection); entry != open_.end()) entry->second = deadline;
  }

  void Close(Deadlines::iterator entry) {
    entry->first->Close();
    open_.erase(entry);
  }

  const std::chrono::milliseconds timeout_;
  const std::size_t max_connections_;
  Deadlines open_;
};

}  // namespace synod::admin
