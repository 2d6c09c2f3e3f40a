// The part of every turn that moves values: into the protocol, and out to the state machines.
#include <algorithm>
#include <utility>

#include "base/prefetch.h"
#include "group/group.h"

namespace synod {
namespace {

// How much may be chosen before the state machines are started though nobody waits for them.
constexpr std::size_t kMaxIdleBytes = std::size_t{64} << 10;
constexpr std::size_t kIdleInstanceBytes = std::size_t{2} << 10;

}  // namespace

void Group::WarmUp() const {
  Prefetch(io_loop_);
  Prefetch(instance_);
  Prefetch(committer_);
  Prefetch(gossip_);
  Prefetch(master_);
  Prefetch(published_);
  Prefetch(chosen_);
}

void Group::MoveValues(Time now) {
  TakeChosen(now);
  CountWindow();
  SendProposals(now);
  for (const NodeId origin : waiting_origins_) instance_.AnnounceTo(origin);
  waiting_origins_.clear();
  PublishFollowers();
}

void Group::TakeChosen(Time now) {
  const ProtocolSettings& settings = context_.settings;
  guard_.OnOutput(context_.output, chosen_);
  for (const auto& [instance, value] : context_.output.chosen) {
    // The applier reports a value that cannot be parsed, when it gets there.
    ChosenValue parsed = ParseChosen(value);
    const Batch malformed;
    const Batch& batch = parsed.batch ? *parsed.batch : malformed;
    clock_.Observe(batch.time, now);
    if (!batch.runs.empty()) comparer_.OnCommands();
    if (batch.asks_for_digests()) {
      comparer_.OnMarker(instance);
      calm_ = false;
    }
    for (const synod::Run& run : batch.runs) {
      if (run.origin != settings.self) {
        if (instance_.proposer() != nullptr) waiting_origins_.push_back(run.origin);
      } else if (run.directory == committer_.session()) {
        OnOwnRun(run, now);
      }
    }
    if (context_.services.meter.on()) MeasureChosen(instance, batch, value.size(), now);
    // A lease read that starts after a caller has been answered must wait for that value.
    chosen_ = instance;
    idle_bytes_ += kIdleInstanceBytes + value.size();
    execute_by_ = std::min(execute_by_, now + 5 * settings.mark_delay);
    if (checkpointer_.adopting() || !applier_.Offer(instance, std::move(parsed))) calm_ = false;
  }
  chosen_ = instance_.chosen().instance;  // A checkpoint moves it too.
  context_.output.chosen.clear();
}

void Group::MeasureChosen(InstanceId instance, const Batch& batch, std::size_t bytes, Time now) {
  if (instance_.proposer() == nullptr || batch.runs.empty()) return;
  std::uint64_t values = 0;
  for (const synod::Run& run : batch.runs) values += run.count;
  context_.services.meter.Record(Series::kBatchValues, values);
  context_.services.meter.Record(Series::kBatchBytes, bytes);
  if (instance == timed_)
    context_.services.meter.Record(Series::kMajorityStage, now - timed_since_);
}

void Group::OnOwnRun(const synod::Run& run, Time now) {
  if (committer_.Remembers(run.start_count, run.first + run.count - 1) &&
      run.start_count == context_.settings.start_count) {
    committer_.OnChosen(run, now);
    answers_ = true;
  }
}

void Group::SendProposals(Time now) {
  GroupHost& host = context_.host;
  const bool leading = instance_.proposer() != nullptr;
  // Only a full batch is followed by another: later callers wake the group for the next round.
  for (bool full = true; full && (committer_.Poll() || io_loop_.has_runs());) {
    if (!master_ || (leading && !instance_.CanPropose()) || !host.MayPropose(id_)) return;
    std::string bytes = leading ? StartBatch(clock_.Stamp()) : std::string();
    const std::size_t header = bytes.size();
    const std::size_t limit = header + context_.settings.batch_bytes;
    const Membership& members = instance_.membership();
    // This node's callers and the other nodes' take turns to go first.
    own_first_ = !own_first_;
    std::size_t calls = own_first_ ? committer_.AppendRun(bytes, members, now) : 0;
    io_loop_.MoveRunsTo(bytes, limit);
    if (!own_first_ && bytes.size() < limit) calls = committer_.AppendRun(bytes, members, now);
    if (bytes.size() == header) return;
    full = bytes.size() >= limit;
    host.CountProposed(id_, bytes.size(), calls);
    if (leading) {
      if (timed_ <= chosen_) {
        timed_ = instance_.proposer()->proposed() + 1;
        timed_since_ = now;
      }
      instance_.Propose(Value(std::move(bytes)), now);
      CountWindow();
    } else {
      host.Send(id_, master_->member, Forward{Value(std::move(bytes))});
    }
  }
}

void Group::CountWindow() {
  const Proposer* proposer = instance_.proposer();
  const std::size_t bytes = proposer != nullptr ? proposer->window_bytes() : 0;
  if (bytes == window_bytes_) return;
  context_.budgets.unchosen.Take(bytes);
  context_.budgets.unchosen.Return(std::exchange(window_bytes_, bytes));
}

// While more is on its way and no caller here waits, instances gather for one slice. Not when
// memory is short, since the applier would take them for a backlog.
bool Group::StartExecuting(std::vector<Task>& slices) {
  const bool may_gather = instance_.expects_mark() &&
                          context_.budgets.chosen.used() < context_.budgets.chosen.limit() / 4;
  const bool gathered = idle_bytes_ >= (may_gather ? kMaxIdleBytes : 1);
  if (std::exchange(execute_now_, false) || answers_ || gathered) {
    idle_bytes_ = 0;
    execute_by_ = kNever;
    applier_.Schedule(slices);
  }
  return std::exchange(answers_, false);
}

}  // namespace synod
