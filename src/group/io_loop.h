#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "group/apply/result_table.h"
#include "group/batch_meter.h"
#include "group/calls/committer.h"
#include "group/calls/early_accepts.h"
#include "group/calls/forwarded_runs.h"
#include "group/env/budgets.h"
#include "group/env/group_clock.h"
#include "group/env/messenger.h"
#include "group/env/proposal_admission.h"
#include "group/env/settings.h"
#include "instance/instance.h"

namespace synod {

// The way into a group's Paxos Instance, for every value and every protocol message. It is named
// after its like in phxpaxos, but is no thread: the node's loop drives it. Loop only.
//
// At the master, it makes batches of the Committer's values and of those that other nodes have
// forwarded, and gives them to the Proposer. Elsewhere it forwards the Committer's values to the
// master's IOLoop. Whatever is lost on the way, the Committer at the origin sends again.
class IOLoop {
 public:
  IOLoop(GroupId group, const GroupSettings& settings, Budgets& budgets,
         ProposalAdmission& admission, Meter meter, Committer& committer, Instance& instance,
         GroupClock& clock, const Messenger& messenger, const LazyResultTable& results);

  // The ballot of the master that this replica follows or is, as of the last TrackMaster.
  const std::optional<Ballot>& master() const { return master_; }

  // True if the Instance has another master by now, or none any more. All that waited here is then
  // dropped, and the Committer starts again from its first value that is not chosen.
  bool TrackMaster(Time now);

  // False for an Accept that has come too early. The caller then tracks the master and defers it.
  bool Receive(NodeId from, const Message& message, Time now) {
    return instance_.Receive(from, message, now);
  }
  void Defer(const Accept& accept) { early_accepts_.Add(accept); }
  void RetryDeferred(Time now);
  void DropDeferred() { early_accepts_.Clear(); }

  void OnForward(const Forward& forward);

  // Proposes or forwards the values that wait, as far as the window and the round allow.
  void SendValues(Time now);
  void set_paused(bool paused) { paused_ = paused; }  // SendValues then leaves them waiting.

  // Whether any value waits here, or any proposal made on this node has yet to end. Proposals that
  // are routed are none of its business.
  bool has_values() const {
    return !forwarded_.empty() || (!committer_.routed() && !committer_.empty());
  }

  // Whether values are known to be on their way, so that sending them again cannot help.
  bool UnderWay(const PeerView& peers) const;

  // For each chosen batch.
  void Measure(InstanceId instance, const Batch& batch, std::size_t bytes, Time now) const {
    if (instance_.proposer() != nullptr) meter_.OnChosen(instance, batch, bytes, now);
  }

  // After the Instance has resigned. Gives back all that it holds of the budgets.
  void Stop();

 private:
  bool FillBatch(std::string& batch, std::size_t limit, Time now);
  void Propose(std::string batch, Time now);
  void ChargeWindow();

  const GroupId group_;
  const GroupSettings& settings_;
  Budget& unchosen_;
  ProposalAdmission& admission_;
  Committer& committer_;
  Instance& instance_;
  GroupClock& clock_;
  const Messenger& messenger_;
  const LazyResultTable& results_;

  std::optional<Ballot> master_;
  EarlyAccepts early_accepts_;
  ForwardedRuns forwarded_;
  BatchMeter meter_;
  std::size_t window_bytes_ = 0;  // Of the Proposer's unchosen values, as taken from `unchosen_`.
  bool paused_ = false;
  bool own_first_ = false;  // In the last batch, the Committer's run went before the others.
};

}  // namespace synod
