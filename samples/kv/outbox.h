// The replies that a client has yet to be sent.
#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

namespace kv {

// Small replies are joined, so that they take one write. Large ones are never copied.
class Outbox {
 public:
  bool empty() const { return pieces_.empty(); }

  // The memory held. A piece counts until all of it has been sent.
  std::size_t bytes() const { return bytes_; }

  void Add(std::string reply) {
    bytes_ += reply.size();
    if (last_is_open_ && pieces_.back().size() + reply.size() <= kPieceBytes) {
      pieces_.back() += reply;
    } else {
      pieces_.push_back(std::move(reply));
      last_is_open_ = true;
    }
  }

  // The next bytes to send, valid until Consume. It must not be empty.
  std::string_view Peek() {
    if (pieces_.size() == 1) last_is_open_ = false;
    return std::string_view(pieces_.front()).substr(sent_);
  }

  // That many of the bytes from Peek have been sent.
  void Consume(std::size_t count) {
    sent_ += count;
    if (sent_ < pieces_.front().size()) return;
    bytes_ -= std::exchange(sent_, 0);
    pieces_.pop_front();
  }

 private:
  static constexpr std::size_t kPieceBytes = std::size_t{64} << 10;

  std::deque<std::string> pieces_;
  std::size_t bytes_ = 0;
  std::size_t sent_ = 0;       // Of the first piece.
  bool last_is_open_ = false;  // The last piece exists, and Peek has not lent it.
};

}  // namespace kv
