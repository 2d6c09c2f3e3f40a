// What waits to be written to one client.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "coordinator/wire.h"

namespace coordinator {

class Outbox {
 public:
  // `wake` asks the socket's thread to come by. It is called under the service's lock.
  explicit Outbox(std::function<void()> wake) : wake_(std::move(wake)) {}

  std::size_t size() const { return bytes_.size(); }
  bool ended() const { return ended_; }

  void AddText(std::string_view text) {
    if (ended_) return;
    bytes_ += text;
    Wake();
  }

  void AddFrame(std::string_view head, std::string_view body = {}) {
    if (ended_) return;
    Writer(bytes_).Int(head.size() + body.size()).Raw(head).Raw(body);
    Wake();
  }

  // The connection closes once the rest has been sent.
  void End() {
    ended_ = true;
    Wake();
  }

  // The socket's thread is here between these two calls, and so needs no waking.
  void Arrive() { awake_ = true; }
  void Leave() { awake_ = false; }

  std::string Take() { return std::exchange(bytes_, {}); }

  void Wake() {
    if (!std::exchange(awake_, true)) wake_();
  }

 private:
  const std::function<void()> wake_;
  std::string bytes_;
  bool awake_ = false;
  bool ended_ = false;
};

}  // namespace coordinator
