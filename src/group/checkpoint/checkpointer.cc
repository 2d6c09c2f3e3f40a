#include "group/checkpoint/checkpointer.h"

#include <utility>

#include "base/text.h"
#include "base/trim.h"

namespace synod {

std::vector<ApplyState> StoredCheckpoint::ReplayPoints() const {
  if (!checkpoint) {
    ApplyState first;
    first.mark.instance = trimmed;
    return {first};
  }
  std::vector<ApplyState> apply_states = checkpoint->manifest().apply_states;
  std::erase_if(apply_states,
                [&](const ApplyState& apply_state) { return apply_state.mark.instance < trimmed; });
  return apply_states;
}

Checkpointer::Checkpointer(GroupId group, GroupContext& context, const StoredCheckpoint& stored,
                           Applier& applier, ReplayPoints& replay_points, LastError& last_error)
    : group_(group),
      context_(context),
      applier_(applier),
      replay_points_(replay_points),
      last_error_(last_error),
      calls_(group, context.queue_env),
      exports_(group, context.queue_env),
      pass_(context.limiters.checkpoints, group),
      record_(stored.record),
      recorded_(stored.trimmed),
      trimmed_(stored.trimmed) {
  if (stored.checkpoint) {
    SetRecorded(*stored.checkpoint);
    SetCurrent(stored.checkpoint);
  }
  damage_ = stored.lost;
  if (!damage_.ok()) lost_name_ = record_.name;
}

void Checkpointer::SetRecorded(const Checkpoint& checkpoint) {
  recorded_ = checkpoint.instance();
  recorded_reach_ = checkpoint.reach();
  recorded_skips_ = checkpoint.manifest().skipped;
}

void Checkpointer::SetCurrent(const std::shared_ptr<const Checkpoint>& checkpoint) {
  if (current_) retired_.push_back(current_);
  current_ = checkpoint;
  if (!damage_.ok()) {
    // Rare: a damaged checkpoint has been replaced.
    context_.repairs.AddCheckpoint(Text("group ", group_,
                                        ": a new checkpoint has been stored, since ",
                                        std::exchange(damage_, {}).message()));
  }
  if (!lost_name_.empty()) {
    RemoveLater(context_,
                Text(context_.settings.checkpoint_directory, "/", std::exchange(lost_name_, {})));
  }
  if (checkpoint->copies_disk()) return;
  std::multiset<std::uint64_t>& sizes = context_.disk.checkpoint_sizes;
  if (expected_bytes_ != 0) sizes.erase(sizes.find(expected_bytes_));
  expected_bytes_ = checkpoint->bytes();
  if (expected_bytes_ != 0) sizes.insert(expected_bytes_);
}

std::shared_ptr<const Checkpoint> Checkpointer::Offerable(InstanceId at_least) const {
  const bool sound = current_ && current_->complete() && damage_.ok();
  if (!sound || instance() < std::max(trimmed_, at_least)) return nullptr;
  // One from before a state machine was registered cannot replace that machine's damaged files. So
  // a peer that rebuilds gets a new one, if this replica can take it.
  const auto saved = [&](Smid smid) { return current_->manifest().machines.contains(smid); };
  const bool outdated = at_least != 0 && !std::ranges::all_of(applier_.smids(), saved) &&
                        failure_.ok() && !applier_.progress().halted();
  return outdated ? nullptr : current_;
}

void Checkpointer::OnDamaged(const Checkpoint& checkpoint, const Status& why) {
  if (&checkpoint == current_.get()) damage_ = why;
}

bool Checkpointer::Advance(const Applier::Progress& progress, const PeerNeeds& needs, Time now) {
  const bool unsupported = failure_.code() == StatusCode::kUnsupported;
  RemoveRetired();
  CountPin(progress, needs);
  if (progress.rejected && !std::exchange(rejection_seen_, true) && current_ &&
      progress.restores == 0) {
    damage_ = {StatusCode::kCorruption, "the state could not start from the last one"};
  }
  if (needs.peer == NodeId{}) copy_too_large_ = false;
  if (taking_ || adopting_) return !calls_.empty() || !exports_.empty();
  const bool can_take = progress.ready && progress.retrying.ok() && progress.reached >= recorded_;
  if (leaping()) {
    if (pass_.Renew(can_take && now >= retry_at_ && progress.executed == EndOf(leap_from_))) {
      Leap(progress);
    }
    return true;
  }

  // Never while one is being taken: that must list the trim point among its replay points. Nor
  // behind one that may yet turn out to be of no use.
  if (progress.ready && damage_.ok()) Trim(needs);
  if (needs.stream && can_take && !streaming_) {
    pass_.Renew(false);
    StartStream(needs.stream);
    return true;
  }
  if (!failure_.ok()) pin_ = unsupported ? LogPin::kNoSnapshots : LogPin::kCheckpointFailed;
  const bool due = !unsupported && IsDue(progress, needs);
  const std::optional<Exports::Waiting> exporting = exports_.Front();
  const bool can_export = exporting && progress.whole_instances() >= export_floor_;
  if (pass_.Renew(can_take && (can_export || (due && now >= retry_at_)))) {
    can_export ? StartExport(*exporting) : Start(needs.checkpoint);
  }
  const bool awaits_execution =
      !unsupported && pressure_ > std::max(instance(), progress.whole_instances());
  return (due && !pass_.in_line()) || awaits_execution || !calls_.empty() || exporting ||
         !retired_.empty();
}

void Checkpointer::CountPin(const Applier::Progress& progress, const PeerNeeds& needs) {
  context_.disk.pinned_bytes -= std::exchange(pinned_bytes_, 0);
  honours_pin_ = false;
  if (needs.peer == NodeId{} || needs.keep_after < trimmed_ || context_.disk.full) return;
  const std::uint64_t start = replay_points_.LastBefore(needs.keep_after + 1).log_bytes;
  const std::uint64_t bytes = progress.log_bytes - std::min(progress.log_bytes, start);
  // A peer must not cost this node its writes. A short log would give no room back.
  if (context_.disk.tight && bytes > context_.settings.disk_floor_bytes / 4) return;
  const std::uint64_t counted = bytes - std::min(bytes, needs.allowance);
  honours_pin_ =
      context_.disk.pinned_bytes + counted <= context_.settings.checkpoints.max_pinned_bytes;
  if (honours_pin_) context_.disk.pinned_bytes += pinned_bytes_ = counted;
}

// A node can stay over its budget for good, so even pressure does not buy a little log at any
// price.
bool Checkpointer::WouldRelievePressure(const Applier::Progress& progress,
                                        const PeerNeeds& needs) const {
  if (pressure_ <= instance() || progress.whole_instances() < pressure_ ||
      context_.settings.live.trimming_paused || (honours_pin_ && needs.keep_after <= instance())) {
    return false;
  }
  const std::uint64_t bytes =
      progress.log_bytes - (current_ ? current_->apply_state().log_bytes : 0);
  return context_.disk.full || bytes >= expected_bytes_ / 8;
}

void Checkpointer::AnswerCalls() {
  const bool failed =
      std::exchange(just_failed_, false) || failure_.code() == StatusCode::kUnsupported;
  while (const std::optional<Calls::Waiting> call = calls_.Front()) {
    if (call->request > instance() && !failed) return;
    calls_.Finish(call->id, failed ? Result<Position>(failure_) : EndOf(instance()));
  }
}

bool Checkpointer::IsDue(const Applier::Progress& progress, const PeerNeeds& needs) const {
  if (const auto call = calls_.Front(); call && call->request > instance()) return true;
  if (!damage_.ok() || !failure_.ok() || discard_through_ > instance()) return true;
  if (needs.checkpoint && !Offerable(needs.at_least)) return true;
  if (WouldRelievePressure(progress, needs)) return true;
  if (current_ && current_->copies_disk() && !needs.transferring && !needs.checkpoint) return true;
  if (progress.whole_instances() <= instance()) return false;

  const std::uint64_t commands =
      progress.consumed - (current_ ? current_->apply_state().consumed : 0);
  const std::uint64_t bytes =
      progress.log_bytes - (current_ ? current_->apply_state().log_bytes : 0);
  if (current_ && !current_->copies_disk() && bytes < current_->bytes() / 2) return false;
  // From 75% to 125% of the setting, so that neither replicas nor groups all go at once.
  const std::uint64_t draw =
      HashNumber(group_.value(), HashNumber(instance(), context_.settings.seed));
  const double jitter = 0.75 + static_cast<double>(draw % 512) / 1024;
  const Checkpoints& settings = context_.settings.checkpoints;
  const auto reaches = [&](std::uint64_t amount, std::uint64_t setting) {
    return static_cast<double>(amount) >= jitter * static_cast<double>(setting);
  };
  return reaches(commands, settings.every_commands) || reaches(bytes, settings.every_bytes);
}

void Checkpointer::Adopt(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable) {
  adopting_ = true;
  ++record_.received;
  Commit(checkpoint, [this, on_durable = std::move(on_durable)]() mutable {
    adopting_ = false;
    on_durable();
  });
  // In the same append: the log before it has a gap, and the mark must outlast damage to it.
  context_.host.SaveBase(group_, checkpoint->apply_state().mark);
  if (!knows_trim_point()) replay_points_.StartAt(checkpoint->apply_state());
  TrimTo(checkpoint->apply_state());
}

void Checkpointer::Commit(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable) {
  record_.name = checkpoint->name();
  record_.digest = checkpoint->encoded().digest();
  SetRecorded(*checkpoint);
  context_.host.SaveCheckpoint(
      group_, record_, [this, checkpoint, on_durable = std::move(on_durable)]() mutable {
        context_.services.reporter.Debug("group ", group_, ": checkpoint at instance ",
                                         checkpoint->instance(), ", ", checkpoint->bytes(),
                                         " bytes");
        SetCurrent(checkpoint);
        on_durable();
      });
}

void Checkpointer::Trim(const PeerNeeds& needs) {
  pin_ = LogPin::kCheckpoint;
  if (trimmed_ >= instance()) return;
  if (context_.settings.live.trimming_paused) {
    pin_ = LogPin::kPaused;
    return;
  }
  const std::vector<ApplyState>& apply_states = current_->manifest().apply_states;
  const auto instance_of = [](const ApplyState& apply_state) { return apply_state.mark.instance; };
  const auto may_go = [&](const ApplyState& apply_state) {
    return apply_states.back().log_bytes - apply_state.log_bytes >=
           context_.settings.live.retain_bytes;
  };
  // The apply state before `end` is the one to trim to.
  auto end = std::ranges::partition_point(apply_states, may_go);
  if (pressure_ > trimmed_) {
    end = std::max(end, std::ranges::lower_bound(apply_states.begin(), apply_states.end() - 1,
                                                 pressure_, {}, instance_of) +
                            1);
  }
  if (end != apply_states.end()) pin_ = LogPin::kRetention;
  if (honours_pin_) {
    const auto needed = std::ranges::upper_bound(apply_states, needs.keep_after, {}, instance_of);
    if (needed < end) {
      end = needed;
      // Rare: a peer that is catching up holds back a trim.
      pin_ = LogPin::kPeer;
      pinning_peer_ = needs.peer;
    }
  }
  if (end != apply_states.begin()) TrimTo(*(end - 1));
}

void Checkpointer::TrimTo(const ApplyState& apply_state) {
  if (apply_state.mark.instance <= trimmed_) return;
  trimmed_ = apply_state.mark.instance;
  replay_points_.StartAt(apply_state);
  context_.host.SaveTrim(group_, trimmed_);
}

// Only the loop hands checkpoints out, so one that nobody else holds stays that way.
void Checkpointer::RemoveRetired() {
  std::erase_if(retired_, [this](const std::shared_ptr<const Checkpoint>& checkpoint) {
    if (checkpoint.use_count() > 1) return false;
    RemoveLater(context_, checkpoint->directory());
    return true;
  });
}

std::string Checkpointer::DescribePin() const {
  if (pin_ == LogPin::kPeer) return Text("node ", pinning_peer_, " is catching up");
  return failure_.ok() ? std::string() : failure_.ToString();
}

void Checkpointer::Stop(const Status& why) {
  stopped_ = true;
  context_.disk.pinned_bytes -= std::exchange(pinned_bytes_, 0);
  calls_.Close(why);
  exports_.Close(why);
  pass_.Renew(false);
}

void Checkpointer::Erase() {
  RemoveRetired();  // A restore that lost its files would take that for damage.
  if (std::exchange(erasing_, true)) return;
  trimmed_ = kFinalTrim;  // So a read that is under way does not take its values for lost.
  context_.host.SaveTrim(group_, trimmed_);
  context_.host.SaveCheckpoint(group_, {}, [this] {
    if (current_) retired_.push_back(std::exchange(current_, nullptr));
    RemoveLater(context_, Text(context_.settings.checkpoint_directory, "/", incoming_name()));
    if (!lost_name_.empty())
      RemoveLater(context_, Text(context_.settings.checkpoint_directory, "/", lost_name_));
    std::multiset<std::uint64_t>& sizes = context_.disk.checkpoint_sizes;
    if (expected_bytes_ != 0) sizes.erase(sizes.find(std::exchange(expected_bytes_, 0)));
    erased_ = true;
  });
}

void RemoveLater(GroupContext& context, std::string directory,
                 std::shared_ptr<const std::atomic<bool>> called_off) {
  context.services.transfers.Post(
      [&context, directory = std::move(directory), called_off = std::move(called_off)] {
        if (called_off && *called_off) return;
        if (const Status removed = context.services.files.Remove(directory); !removed.ok()) {
          context.services.reporter.Warning(
              "removing an old checkpoint failed and will be retried: ", removed);
          context.services.transfers.PostAfter(
              4 * context.settings.patience,
              [&context, directory, called_off] { RemoveLater(context, directory, called_off); });
        }
      });
}

}  // namespace synod
