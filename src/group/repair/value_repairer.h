#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "group/apply/replay_points.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/env/concurrency_limiter.h"
#include "group/env/group_log.h"
#include "group/env/messenger.h"
#include "group/env/repair_counter.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "instance/instance.h"

namespace synod {

// Fetches the chosen values that this replica's disk has damaged, and appends them to the log
// again.
//
// It trusts no peer. It walks from a known mark before the damage to one after it, taking each page
// from the log or else from a peer, and stores a peer's page only if the running checksum then
// comes out right. Loop only.
class ValueRepairer {
 public:
  // `limiter` bounds how many groups repair values at once.
  ValueRepairer(GroupId group, const GroupSettings& settings, const Services& services,
                GroupLog& log, const Messenger& messenger, const PeerView& peers,
                ConcurrencyLimiter& limiter, RepairCounter& repairs, const Instance& instance,
                const CheckpointStore& store, const ReplayPoints& replay_points);

  void OnDamaged(InstanceId instance, const Status& why);
  void OnFetched(NodeId from, const Fetched& page);

  // True if it needs ticks.
  bool Advance(Time now);
  void Stop();

  // Whether a value has become readable since the last call.
  bool TakeRepair() { return std::exchange(repaired_, false); }

  // Zero, or the last damaged instance that no peer has in its log. Only a checkpoint can replace
  // that.
  InstanceId unobtainable() const { return damaged_.contains(unobtainable_) ? unobtainable_ : 0; }

  // What is damaged, and what its repair waits for.
  Status Describe() const;

 private:
  // For a peer that has the instance after a walk's cursor. Each source is asked twice, the second
  // time for a vote too.
  struct Search {
    std::vector<NodeId> sources{};
    std::size_t asked = 0;
    NodeId awaited{};
    Time expires{};              // Then the next source is asked.
    std::set<NodeId> lacking{};  // Those that have answered without a value.
    bool trimmed = false;        // One of them has trimmed the instance.
  };

  struct Walk {
    enum class Step : std::uint8_t {
      kRead,   // The next page is to be read, or at the goal the result stored. Then kWait.
      kWait,   // For the log. A page leads to kRead, and damage to kFetch.
      kFetch,  // The search is on. A peer's page leads to kRead.
    };

    InstanceId start;
    Mark cursor;
    Mark goal;
    Step step = Step::kRead;
    std::vector<Mark> passed{};

    // Only the first page from a peer is kept. The marks that are passed make later walks short.
    InstanceId fetched_from = 0;
    std::vector<Value> fetched{};

    Search search{};
  };

  void Begin(InstanceId instance);
  void Read(Walk& walk);
  void BeginSearch(Walk& walk);
  void AskNext(Walk& walk, Time now);
  static void Pass(Walk& walk, const std::vector<Value>& values);
  void Finish(Walk& walk, Time now);
  void GiveUp(std::string why, Time now);

  const GroupId group_;
  const GroupSettings& settings_;
  const Services& services_;
  GroupLog& log_;
  const Messenger& messenger_;
  const PeerView& peers_;
  RepairCounter& repairs_;
  const Instance& instance_;
  const CheckpointStore& store_;
  const ReplayPoints& replay_points_;
  ConcurrencyLimiter::Permit permit_;

  std::set<InstanceId> damaged_;
  std::map<InstanceId, Mark> verified_;  // The marks of checkpoints, and of successful walks.
  std::shared_ptr<Walk> walk_;  // A read or write that ends after its walk finds this changed.
  InstanceId last_tried_ = 0;
  InstanceId unobtainable_ = 0;
  std::uint64_t searches_ = 0;
  Time retry_at_{};
  std::string obstacle_;   // Why the last walk failed. Empty if it did not.
  bool repaired_ = false;  // Since the last TakeRepair.
};

}  // namespace synod
