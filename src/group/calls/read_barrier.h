#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "group/calls/read_queue.h"
#include "group/env/heartbeats.h"
#include "group/env/lease_grants.h"
#include "group/env/messenger.h"
#include "instance/instance.h"

namespace synod {

// Finds out which instance a linearizable read must wait for. The master takes its chosen mark,
// and confirms with a later heartbeat that it was still master; other nodes ask the master.
// Loop only.
class ReadBarrier {
 public:
  ReadBarrier(GroupId group, const ProtocolSettings& settings, const LeaseGrants& grants,
              Heartbeats& heartbeats, const Messenger& messenger, Instance& instance,
              ReadQueue& reads)
      : group_(group),
        settings_(settings),
        grants_(grants),
        heartbeats_(heartbeats),
        messenger_(messenger),
        instance_(instance),
        reads_(reads) {}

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
    InstanceId instance;      // The answer.
    std::uint64_t heartbeat;  // The first sent after the request came. A majority must answer it.
  };

  void Ask(NodeId master, Time now);
  void Answer(const std::vector<Following>& followers);

  const GroupId group_;
  const ProtocolSettings& settings_;
  const LeaseGrants& grants_;
  Heartbeats& heartbeats_;
  const Messenger& messenger_;
  Instance& instance_;
  ReadQueue& reads_;
  std::vector<Request> requests_;  // Only at a master. In order of arrival.
  Time ask_again_at_{};
};

}  // namespace synod
