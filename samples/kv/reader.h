// The reads of one command, which may take several calls on the node.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kv/question.h"
#include "synod/pnode.h"

namespace kv {

// Copies share one deadline. Arguments are copied, and each `done` runs once, on any thread.
class Reader {
 public:
  template <typename T>
  using Done = synod::Function<void(synod::Result<std::vector<T>>)>;

  Reader(synod::PNode& node, std::chrono::milliseconds timeout)
      : node_(&node), deadline_(std::chrono::steady_clock::now() + timeout) {}

  // For Inquiry::now. Zero if the node does not serve the group, and then a read fails too.
  Millis TimeOf(synod::GroupId group) const;

  // Gets the group's replies, after proposing a kSweep if it needs one first.
  void Ask(synod::GroupId group, Inquiry inquiry, Done<std::string> done) const;

  // Asks about each key in its group, each group at one moment. The replies are in the order of
  // `keys`, and valid during the call. Fails with ValueTooLarge if they would pass `limit`.
  void Gather(Probe probe, const std::vector<std::string_view>& keys,
              const std::vector<synod::GroupId>& groups, std::size_t limit,
              Done<std::string_view> done) const;

 private:
  void AskOnce(synod::GroupId group, std::shared_ptr<const Inquiry> inquiry,
               synod::Consistency consistency, Done<std::string> done) const;
  std::chrono::nanoseconds time_left() const;

  synod::PNode* node_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace kv
