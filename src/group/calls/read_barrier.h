#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "group/calls/read_queue.h"
#include "group/env/host.h"
#include "instance/instance.h"

namespace synod {

// Finds out which instance a linearizable read must wait for. The master takes its chosen mark,
// and confirms with a later heartbeat that it was still master; other nodes ask the master.
// Loop only.
class ReadBarrier {
 public:
  ReadBarrier(GroupId group, GroupContext& context, Instance& instance, ReadQueue& reads)
      : group_(group), context_(context), instance_(instance), reads_(reads) {}

  void OnRequest(NodeId from, const ReadId& id);
  void OnReply(const ReadReply& reply);
  void OnMasterChanged();

  // `followers` are those of this node's ballot, if it is master.
  void Advance(const std::vector<Following>& followers, Time now);
  bool idle() const { return requests_.empty(); }

 private:
  struct Request {
    NodeId from;
    ReadId id;
    InstanceId instance;
    std::uint64_t heartbeat;
  };

  void Ask(NodeId master, Time now);
  void Answer(const std::vector<Following>& followers);

  const GroupId group_;
  GroupContext& context_;
  Instance& instance_;
  ReadQueue& reads_;
  std::vector<Request> requests_;  // Only at a master. In order of arrival.
  Time ask_again_at_{};
};

}  // namespace synod
