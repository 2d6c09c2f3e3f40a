#pragma once

#include <cstddef>
#include <vector>

#include "base/time.h"
#include "node/wire/envelope.h"

namespace synod {

// Keeps the messages about votes that a peer's start sends before this node has stored that start.
// To drop them would be as safe, but would make a restart wait for their repetition. Loop only.
class HeldVotes {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{1} << 20;

  // What has waited for `patience` makes way for new messages.
  explicit HeldVotes(Duration patience) : patience_(patience) {}

  // Takes those messages out of `envelope`. It drops them if they do not fit.
  void HoldFrom(Envelope& envelope, Time now);

  // To be received again, like frames that come late.
  std::vector<Envelope> TakeAll();

 private:
  const Duration patience_;
  std::vector<Envelope> held_;
  std::size_t bytes_ = 0;
  Time first_at_{};
};

}  // namespace synod
