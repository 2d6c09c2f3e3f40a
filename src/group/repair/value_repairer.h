#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "group/apply/replay_points.h"
#include "group/checkpoint/checkpointer.h"
#include "group/env/host.h"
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
  ValueRepairer(GroupId group, GroupContext& context, const Instance& instance,
                const Checkpointer& checkpointer, const ReplayPoints& replay_points);

  void OnDamaged(InstanceId instance, const Status& why);
  void OnFetched(NodeId from, const Fetched& page);

  // True if it needs ticks.
  bool Advance(Time now);
  void Stop();

  // Whether a value has become readable since the last call.
  bool TakeRepair() { return std::exchange(repaired_, false); }

  // Zero, or a damaged instance that no peer has in its log. Only a checkpoint can replace that.
  InstanceId unobtainable() const { return damaged_.contains(unobtainable_) ? unobtainable_ : 0; }

  // What is damaged, and what its repair waits for.
  Status Describe() const;

 private:
  struct Walk {
    enum class Step : std::uint8_t { kRead, kFetch, kWait };

    InstanceId start;
    Mark cursor;
    Mark goal;
    Step step = Step::kRead;
    std::vector<Mark> passed{};

    // Only the first page from a peer is kept. The marks that are passed make later walks short.
    InstanceId fetched_from = 0;
    std::vector<Value> fetched{};

    // Of the search for the instance after `cursor`. Each source is asked twice, the second time
    // for a vote too.
    std::vector<NodeId> sources{};
    std::size_t asked = 0;
    NodeId awaited{};
    Time expires{};
    std::set<NodeId> lacking{};
    bool trimmed = false;
  };

  void Begin(InstanceId instance);
  void Read(Walk& walk);
  void BeginSearch(Walk& walk);
  void AskNext(Walk& walk, Time now);
  static void Pass(Walk& walk, const std::vector<Value>& values);
  void Finish(Walk& walk, Time now);
  void GiveUp(std::string why, Time now);

  const GroupId group_;
  GroupContext& context_;
  const Instance& instance_;
  const Checkpointer& checkpointer_;
  const ReplayPoints& replay_points_;
  ConcurrencyLimiter::Permit pass_;

  std::set<InstanceId> damaged_;
  std::map<InstanceId, Mark> verified_;
  std::shared_ptr<Walk> walk_;  // A read or write that ends after its walk finds this changed.
  InstanceId last_tried_ = 0;
  InstanceId unobtainable_ = 0;
  std::uint64_t searches_ = 0;
  Time retry_at_{};
  std::string obstacle_;
  bool repaired_ = false;
};

}  // namespace synod
