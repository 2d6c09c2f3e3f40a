#pragma once

#include <cstdint>
#include <utility>

#include "group/format/messages.h"
#include "instance/membership.h"

namespace synod {

// Takes the messages of all groups. Those of one round leave together, at its end. Loop only.
class MessageSink {
 public:
  virtual ~MessageSink() = default;

  // `version` is that of the sender's membership.
  virtual void Send(NodeId to, GroupId group, std::uint64_t version, GroupMessage&& message) = 0;
};

// Sends one group's messages, each labelled with the version of its present membership. Loop only.
class Messenger {
 public:
  // The references must outlive it.
  Messenger(GroupId group, const Membership& membership, MessageSink& sink)
      : group_(group), membership_(membership), sink_(sink) {}

  void Send(NodeId to, GroupMessage&& message) const {
    sink_.Send(to, group_, membership_.version, std::move(message));
  }

 private:
  const GroupId group_;
  const Membership& membership_;
  MessageSink& sink_;
};

}  // namespace synod
