// The reads of one command, which may take several calls on the node.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "holdings.h"
#include "kv/deadlines.h"
#include "kv/question.h"
#include "synod/pnode.h"

namespace kv {

// For Inquiry::now. Zero if the node has stopped, and then a read fails too.
Millis TimeOf(const synod::PNode& node, synod::GroupId group);

// Copies share one deadline. Arguments are copied, and each `done` runs once, on any thread.
class Reader {
 public:
  template <typename T>
  using Done = synod::Function<void(synod::Result<std::vector<T>>)>;

  Reader(synod::PNode& node, samples::Holdings& holdings, Instant deadline)
      : node_(&node), holdings_(&holdings), deadline_(deadline) {}

  Millis TimeOf(synod::GroupId group) const { return kv::TimeOf(*node_, group); }

  // Gets the group's replies, after proposing a kSweep if it needs one first.
  void Ask(synod::GroupId group, Inquiry inquiry, Done<std::string> done) const;

  // Asks about each key in its group, each group at one moment. The replies are in the order of
  // `keys`, and valid during the call. Fails with ValueTooLarge if they would pass `limit`.
  void Gather(Probe probe, const std::vector<std::string_view>& keys,
              const std::vector<synod::GroupId>& groups, std::size_t limit,
              Done<std::string_view> done) const;

 private:
  struct Asking {
    synod::GroupId group;
    Inquiry inquiry;
    Done<std::string> done;
    std::optional<synod::Position> swept{};  // Of the kSweep that it has had executed.
  };

  // Each hands `asking` on to the next, or ends it.
  void Start(std::shared_ptr<Asking> asking) const;
  void AskOwnReplica(std::shared_ptr<Asking> asking) const;
  void AskAnyMember(std::shared_ptr<Asking> asking) const;
  void OnFindings(std::shared_ptr<Asking> asking, Findings findings) const;

  std::chrono::nanoseconds time_left() const { return TimeUntil(deadline_); }

  synod::PNode* node_;
  samples::Holdings* holdings_;
  Instant deadline_;
};

}  // namespace kv
