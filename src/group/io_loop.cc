#include "group/io_loop.h"

#include <utility>

#include "base/check.h"
#include "group/format/batch.h"

namespace synod {

IOLoop::IOLoop(GroupId group, const GroupSettings& settings, Budgets& budgets,
               ProposalAdmission& admission, Meter meter, Committer& committer, Instance& instance,
               GroupClock& clock, const Messenger& messenger, const LazyResultTable& results)
    : group_(group),
      settings_(settings),
      unchosen_(budgets.unchosen),
      admission_(admission),
      committer_(committer),
      instance_(instance),
      clock_(clock),
      messenger_(messenger),
      results_(results),
      early_accepts_(settings, budgets.deferred),
      forwarded_(budgets.forwarded),
      meter_(meter) {}

bool IOLoop::TrackMaster(Time now) {
  const std::optional<Ballot> master = instance_.master();
  if (master == master_) return false;
  master_ = master;
  meter_.OnMasterChanged();
  if (!committer_.routed()) committer_.OnMasterChanged(master.has_value(), now);
  forwarded_.Clear();
  early_accepts_.Clear();
  return true;
}

void IOLoop::RetryDeferred(Time now) {
  while (std::optional<Accept> accept = early_accepts_.Take(instance_.next_acceptable())) {
    const NodeId master = accept->ballot.member;
    instance_.Receive(master, *std::move(accept), now);
  }
}

void IOLoop::OnForward(const Forward& forward) {
  if (instance_.proposer() != nullptr) forwarded_.Add(forward.run);
}

void IOLoop::SendValues(Time now) {
  ChargeWindow();
  const bool leading = instance_.proposer() != nullptr;
  // Only a full batch is followed by another: later callers wake the group for the next round.
  const bool own = !committer_.routed();
  for (bool full = true; full && ((own && committer_.Poll()) || !forwarded_.empty());) {
    if (!master_ || (leading && (paused_ || !instance_.CanPropose()))) return;
    if (!admission_.MayPropose(group_)) return;
    const WallTime stamp = leading ? clock_.Stamp() : WallTime{};
    std::string batch = leading ? StartBatch(stamp) : std::string();
    const std::size_t header = batch.size();
    const std::size_t limit = header + settings_.batch_bytes;
    const bool routed = FillBatch(batch, limit, now);
    if (batch.size() == header) return;
    full = batch.size() >= limit;
    admission_.CountProposed(group_, batch.size());
    if (leading) {
      const ResultTable* const table = results_.Find();
      const std::uint64_t result_bytes = table != nullptr ? table->ids().ResultBytes(stamp) : 0;
      if (routed || result_bytes != 0) EndBatchWithResults(batch, result_bytes);
      Propose(std::move(batch), now);
    } else {
      messenger_.Send(master_->member, Forward{Value(std::move(batch))});
    }
  }
}

// The Committer's values and the forwarded ones take turns to go first, so that neither starves.
// True if the batch has a routed run.
bool IOLoop::FillBatch(std::string& batch, std::size_t limit, Time now) {
  const Membership& members = instance_.membership();
  own_first_ = !own_first_;
  const bool own = !committer_.routed();
  if (own && own_first_) committer_.AppendRun(batch, members, now);
  const bool routed = forwarded_.MoveTo(batch, limit);
  if (own && !own_first_ && batch.size() < limit) committer_.AppendRun(batch, members, now);
  return routed;
}

void IOLoop::Propose(std::string batch, Time now) {
  meter_.OnProposed(instance_.proposer()->proposed() + 1, instance_.chosen().instance, now);
  instance_.Propose(Value(std::move(batch)), now);
  ChargeWindow();
}

void IOLoop::ChargeWindow() {
  const Proposer* proposer = instance_.proposer();
  const std::size_t bytes = proposer != nullptr ? proposer->window_bytes() : 0;
  if (bytes == window_bytes_) return;
  unchosen_.Take(bytes);
  unchosen_.Return(std::exchange(window_bytes_, bytes));
}

bool IOLoop::UnderWay(const PeerView& peers) const {
  return window_bytes_ > 0 || (master_ && peers.IsCongested(master_->member));
}

void IOLoop::Stop() {
  SYNOD_CHECK(instance_.proposer() == nullptr);
  master_.reset();
  ChargeWindow();
  forwarded_.Clear();
  early_accepts_.Clear();
}

}  // namespace synod
