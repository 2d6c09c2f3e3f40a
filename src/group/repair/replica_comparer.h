#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "group/apply/applier.h"
#include "group/calls/call_queue.h"
#include "group/env/group_clock.h"
#include "group/env/host.h"
#include "group/repair/execution_supervisor.h"
#include "instance/instance.h"

namespace synod {

// Compares this replica's digests with the other members'. The master puts a marker in the log,
// each replica takes its digests there and sends them to all the others, and each judges only
// itself. Loop only, except for the calls.
class ReplicaComparer {
 public:
  using Calls = CallQueue<InstanceId, Comparison>;  // A call wants one after that instance.

  ReplicaComparer(GroupId group, GroupContext& context, Instance& instance, Applier& applier,
                  ExecutionSupervisor& supervisor, GroupClock& clock);

  Calls& calls() { return calls_; }

  // For each chosen batch, before it goes to the applier.
  void OnCommands() { has_new_commands_ = true; }
  void OnMarker(InstanceId instance);

  void OnRequest(const CompareRequest& request);
  void OnReport(NodeId from, const DigestReport& report);

  // True if it needs ticks.
  bool Advance(const Applier::Progress& progress, Time now);
  void AnswerCalls();  // After the status has been published.
  void Stop(const Status& why);

  bool hashing() const { return hashing_; }

  // Once for each comparison that has ended, or has changed since.
  std::optional<Comparison> TakeNews();

 private:
  // All that follows from one marker.
  struct Round {
    InstanceId instance;
    std::map<NodeId, DigestReport> reports{};  // This node's is among them once it is ready.
    std::uint64_t restores = 0;                // As in Progress, before the digests were taken.
    Time ask_at{};
    Time ends_at = kNever;  // Then the members that have not reported are unchecked.
    bool changed = false;
    std::optional<Comparison> result{};  // Set once it has ended.
  };

  void Hash(InstanceId instance, Result<std::map<Smid, Digest>> digests);
  void OnHashed(InstanceId instance, std::vector<MachineDigest> digests, Duration took);
  void Collect(Round& round, const Applier::Progress& progress, Time now);
  bool Request(const Applier::Progress& progress, Time now);
  bool Lead(Time now);
  Duration Interval() const;
  InstanceId last_marker() const { return round_ ? round_->instance : 0; }
  bool under_way() const { return round_ && !round_->result; }

  const GroupId group_;
  GroupContext& context_;
  Instance& instance_;
  Applier& applier_;
  ExecutionSupervisor& supervisor_;
  GroupClock& clock_;
  Calls calls_;
  std::unique_ptr<Round> round_;
  bool hashing_ = false;      // From the request to the applier until OnHashed.
  bool unsupported_ = false;  // No state machine has digests.
  bool has_news_ = false;
  Duration hashing_time_{};

  // A rebuilt replica asks for a comparison, so that no member goes on naming it.
  bool was_quarantined_ = false;
  std::optional<InstanceId> recheck_after_;
  Time request_at_{};

  // At a master.
  bool has_new_commands_ = false;
  Time due_at_ = kNever;
  std::optional<InstanceId> requested_after_;
  InstanceId proposed_ = 0;  // The last marker of this reign.
};

}  // namespace synod
