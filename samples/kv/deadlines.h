// By when a client's commands are answered. A client that hears nothing for some seconds sends them
// again, and then they may run twice. So each gets its reply, or an error, before that.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace kv {

using Instant = std::chrono::steady_clock::time_point;

inline Instant Now() { return std::chrono::steady_clock::now(); }

// With none left, the node still reports the timeout in its own words.
inline std::chrono::nanoseconds TimeUntil(Instant deadline) {
  return std::max(deadline - Now(), std::chrono::nanoseconds(1));
}

// A command's time counts from its arrival, or from the connection's last progress if that is
// later. So a long pipeline takes as long as it needs while its replies keep coming, and all of one
// that is stuck fails together.
class Deadlines {
 public:
  explicit Deadlines(std::chrono::nanoseconds timeout) : timeout_(timeout) {}

  // The client has been given a result, or has had replies to read until now.
  void NoteProgress(Instant now) { progress_ = now; }

  Instant Start(Instant arrival) const { return std::max(arrival, progress_); }
  Instant For(Instant arrival) const { return Start(arrival) + timeout_; }

  // A write that starts just before its deadline ends as unknown. One that never starts gets a
  // definite error, so none starts in the last quarter of its time.
  bool TooLateToStart(Instant arrival, Instant now) const {
    return now >= For(arrival) - timeout_ / 4;
  }

 private:
  std::chrono::nanoseconds timeout_;
  Instant progress_;
};

// Estimates when each request arrived, or would have if the node had always been reading. Time that
// the client takes to send a request does not count, and time that the node makes it wait does.
class Arrivals {
 public:
  explicit Arrivals(const Deadlines& deadlines) : deadlines_(deadlines) {}

  // Of the request that is being parsed.
  Instant current() const { return request_; }

  // The node has stopped reading, so input piles up in the sockets at both ends. Until there is a
  // break in it, that counts as having come with the input before it.
  void OnPause() { backlog_ = kSocketBytes; }
  bool has_backlog() const { return backlog_ > 0; }

  // A read that began at `asked` has brought `bytes`. They follow without a break if they continue
  // a request, or were already waiting.
  void OnRead(std::size_t bytes, Instant asked, Instant now, bool without_break) {
    const auto moved_on = [&](Instant arrival) {
      return std::min(deadlines_.Start(arrival) + (now - asked), now);
    };
    if (!without_break) backlog_ = 0;
    input_ = has_backlog() ? moved_on(input_) : now;
    request_ = without_break ? moved_on(request_) : now;
    backlog_ -= std::min(backlog_, bytes);
  }

  void OnRequestEnd() { request_ = input_; }

 private:
  static constexpr std::size_t kSocketBytes = std::size_t{10} << 20;  // Linux's limits for both.

  const Deadlines& deadlines_;
  Instant input_;  // Of the bytes last read.
  Instant request_;
  std::size_t backlog_ = 0;
};

}  // namespace kv
