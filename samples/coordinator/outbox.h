// What waits to be written to one client.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "coordinator/wire.h"

namespace coordinator {

// Sums over all outboxes.
struct OutputBytes {
  std::size_t held = 0;
  std::size_t discarded = 0;  // Taken by sockets that have yet to free it.
};

class Outbox {
 public:
  // `wake` asks the socket's thread to come by. It is called under the service's lock.
  Outbox(std::function<void()> wake, OutputBytes& total) : wake_(std::move(wake)), total_(total) {}

  std::size_t size() const { return bytes_.size(); }
  std::size_t held() const { return bytes_.size() + taken_; }  // Here and in the socket's hands.
  bool ended() const { return ended_; }
  bool discarded() const { return discarded_; }

  void AddText(std::string_view text) {
    if (ended_) return;
    bytes_ += text;
    total_.held += text.size();
    Wake();
  }

  void AddFrame(std::string_view head, std::string_view body = {}) {
    if (ended_) return;
    const std::size_t before = bytes_.size();
    Writer(bytes_).Int(head.size() + body.size()).Raw(head).Raw(body);
    total_.held += bytes_.size() - before;
    Wake();
  }

  // The connection closes once the rest has been sent.
  void End() {
    ended_ = true;
    Wake();
  }

  // The connection closes at once.
  void Discard() {
    total_.held -= held();
    total_.discarded += taken_;
    taken_and_discarded_ += std::exchange(taken_, 0);
    std::string().swap(bytes_);
    discarded_ = true;
    End();
  }

  // The socket's thread is here between these two calls, and so needs no waking.
  void Arrive() { awake_ = true; }
  void Leave() { awake_ = false; }

  // What the socket takes still counts until OnSent.
  std::string Take() {
    taken_ += bytes_.size();
    return std::exchange(bytes_, {});
  }
  void OnSent() { total_.held -= std::exchange(taken_, 0); }

  // The socket is gone, with all that it had taken. Proposals still hold this, and wake nobody.
  void OnClosed() {
    Arrive();
    Discard();
    total_.discarded -= std::exchange(taken_and_discarded_, 0);
  }

  void Wake() {
    if (!std::exchange(awake_, true)) wake_();
  }

 private:
  const std::function<void()> wake_;
  OutputBytes& total_;
  std::string bytes_;
  std::size_t taken_ = 0;
  std::size_t taken_and_discarded_ = 0;
  bool awake_ = false;
  bool ended_ = false;
  bool discarded_ = false;
};

}  // namespace coordinator
