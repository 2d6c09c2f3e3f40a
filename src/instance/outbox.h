#pragma once

#include <cstdint>
#include <optional>

#include "base/fifo.h"
#include "instance/context.h"

namespace synod {

// The one place that decides which messages wait for the disk. A Promise or Accepted, even to this
// node itself, leaves only once every write made before it is synced. The rest leave at once.
class Outbox {
 public:
  Outbox(NodeId self, Output& output) : self_(self), output_(output) {}

  void Send(NodeId to, Message&& message);

  void SaveMembership(const Membership& membership);
  void SavePromise(const Ballot& ballot);
  void SaveVote(Vote vote, bool replaces = false);
  void SaveMark(const Mark& mark) { output_.mark = mark; }  // Never needs a sync of its own.

  void OnSynced(std::uint64_t sync);

  // The next message that this node has sent to itself.
  std::optional<Message> TakeLocal();

  Output& output() { return output_; }

 private:
  struct Held {
    std::uint64_t sync;
    NodeId to;
    Message message;
  };

  void RequestSync();
  void Release(NodeId to, Message&& message);

  const NodeId self_;
  Output& output_;
  std::uint64_t requested_ = 0;
  std::uint64_t synced_ = 0;
  Fifo<Held> held_;
  Fifo<Message> local_;
};

}  // namespace synod
