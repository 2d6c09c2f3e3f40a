#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/serial_executor.h"
#include "group/apply/applier.h"
#include "group/calls/call_queue.h"
#include "group/env/group_clock.h"
#include "group/env/messenger.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/env/software_table.h"
#include "group/repair/digest_hasher.h"
#include "group/repair/execution_supervisor.h"
#include "group/repair/marker_schedule.h"
#include "instance/instance.h"

namespace synod {

// Compares this replica's digests with the other members'. The master puts a marker in the log,
// each replica takes its digests there and sends them to all the others, and each judges only
// itself. Loop only, except for the calls.
class ReplicaComparer {
 public:
  using Calls = CallQueue<InstanceId, Comparison>;  // A call wants a marker after that instance.

  // `digests` runs the hashing of all groups. `output` is the one that `instance` adds to.
  ReplicaComparer(GroupId group, const GroupSettings& settings, const Services& services,
                  Scheduler& scheduler, const Messenger& messenger, const CallQueueEnv& queue_env,
                  SerialExecutor& digests, const SoftwareTable& software, const Output& output,
                  Instance& instance, Applier& applier, ExecutionSupervisor& supervisor,
                  GroupClock& clock);

  Calls& calls() { return calls_; }

  // For each chosen batch, before it goes to the applier.
  void OnCommands() { markers_.OnCommands(); }
  void OnMarker(InstanceId instance);

  void OnRequest(const CompareRequest& request);
  void OnReport(NodeId from, const DigestReport& report);

  // True if it needs ticks.
  bool Advance(const Applier::Progress& progress, Time now);
  void AnswerCalls();  // After the status has been published.
  void Stop(const Status& why);

  // From asking the applier for digests until their hashes are back on the loop.
  bool hashing() const { return hashing_; }

  // Once for each comparison that has ended, or has changed since.
  std::optional<Comparison> TakeNews();

 private:
  // The members' reports for one marker, and what they come to.
  struct Tally {
    InstanceId instance;
    std::map<NodeId, DigestReport> reports{};  // This node's is among them once it is ready.
    std::uint64_t restores = 0;  // As in Applier::Progress, before the digests were taken.
    Time ask_at{};               // For the reports that are missing.
    Time ends_at = kNever;       // Then the members that have not reported are unchecked.
    bool has_new_report = false;
    std::optional<Comparison> result{};  // Set once it has ended.
  };

  void OnHashed(InstanceId instance, std::vector<MachineDigest> digests);
  void Collect(Tally& tally, const Applier::Progress& progress, Time now);
  bool RequestMarker(const Applier::Progress& progress, Time now);
  bool ProposeMarker(Time now);
  InstanceId last_marker() const { return tally_ ? tally_->instance : 0; }
  bool under_way() const { return tally_ && !tally_->result; }

  const GroupId group_;
  const ProtocolSettings& settings_;
  const Meter& meter_;
  const Messenger& messenger_;
  const SoftwareTable& software_;
  const Output& output_;
  Instance& instance_;
  Applier& applier_;
  ExecutionSupervisor& supervisor_;
  GroupClock& clock_;
  Calls calls_;
  DigestHasher hasher_;
  MarkerSchedule markers_;
  std::unique_ptr<Tally> tally_;  // Of the last marker.
  bool hashing_ = false;
  bool has_news_ = false;

  // A rebuilt replica asks for a comparison, so that no member goes on naming it as diverged.
  bool was_quarantined_ = false;
  std::optional<InstanceId> recheck_after_;
  Time request_at_{};  // The master is not asked again before this.
};

}  // namespace synod
