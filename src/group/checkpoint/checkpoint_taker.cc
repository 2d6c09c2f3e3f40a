#include "group/checkpoint/checkpoint_taker.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/checkpoint/remove_later.h"

namespace synod {

CheckpointTaker::CheckpointTaker(GroupId group, const GroupSettings& settings,
                                 const Services& services, const CallQueueEnv& queue_env,
                                 const CheckpointedState& state, CheckpointStore& store,
                                 StateWriter& writer, LastError& last_error)
    : group_(group),
      settings_(settings),
      services_(services),
      state_(state),
      store_(store),
      writer_(writer),
      last_error_(last_error),
      calls_(group, queue_env),
      backoff_(settings.retry, 4 * settings.patience) {}

void CheckpointTaker::AnswerCalls() {
  const bool failed = std::exchange(failure_is_news_, false) || unsupported();
  while (const std::optional<Calls::Waiting> call = calls_.Front()) {
    if (call->request > store_.instance() && !failed) return;
    calls_.Finish(call->id, failed ? Result<Position>(failure_) : EndOf(store_.instance()));
  }
}

bool CheckpointTaker::IsDue(const Applier::Progress& progress, const PeerNeeds& needs) const {
  const InstanceId covered = store_.instance();
  if (const auto call = calls_.Front(); call && call->request > covered) return true;
  if (!store_.damage().ok() || !failure_.ok() || required_ > covered) return true;
  if (needs.checkpoint && !Offerable(needs.at_least)) return true;
  // A copy of on-disk state machines that no peer needs any more only takes room.
  const bool holds_copy = store_.current() && store_.current()->copies_disk();
  if (holds_copy && !needs.transferring && !needs.checkpoint) return true;
  return progress.whole_instances() > covered && HasGrownEnough(progress);
}

// Whether the log since the current checkpoint has reached the size that the settings name.
bool CheckpointTaker::HasGrownEnough(const Applier::Progress& progress) const {
  const std::shared_ptr<const Checkpoint>& current = store_.current();
  const std::uint64_t commands =
      progress.consumed - (current ? current->apply_state().consumed : 0);
  const std::uint64_t bytes = progress.log_bytes - (current ? current->apply_state().log_bytes : 0);
  // A large state is not written again for a little log.
  if (current && !current->copies_disk() && bytes < current->bytes() / 2) return false;
  // From 75% to 125% of the setting, so that neither replicas nor groups all go at once.
  const std::uint64_t draw =
      HashNumber(group_.value(), HashNumber(store_.instance(), settings_.seed));
  const double jitter = 0.75 + static_cast<double>(draw % 512) / 1024;
  const auto reaches = [&](std::uint64_t amount, std::uint64_t setting) {
    return static_cast<double>(amount) >= jitter * static_cast<double>(setting);
  };
  return reaches(commands, settings_.checkpoints.every_commands) ||
         reaches(bytes, settings_.checkpoints.every_bytes);
}

std::shared_ptr<const Checkpoint> CheckpointTaker::Offerable(InstanceId at_least) const {
  std::shared_ptr<const Checkpoint> checkpoint = store_.SelfContained();
  if (!checkpoint || checkpoint->instance() < at_least) return nullptr;
  // A checkpoint from before a state machine was registered cannot replace that machine's damaged
  // files. So a peer that rebuilds gets a new checkpoint, if this replica can take one.
  const auto saved = [&](Smid smid) { return checkpoint->manifest().machines.contains(smid); };
  const bool outdated = at_least != 0 && !std::ranges::all_of(state_.smids(), saved) &&
                        failure_.ok() && !state_.progress().halted();
  if (outdated) return nullptr;
  return checkpoint;
}

std::string CheckpointTaker::NextName() {
  return Text(group_, "-", settings_.start_count, "-", ++attempts_);
}

void CheckpointTaker::Take(FreezeMode mode) {
  SYNOD_CHECK(!committing_);
  StateWriter::Order order{settings_.checkpoint_directory, NextName(), mode};
  // The state may have shrunk, so now and then a checkpoint is tried whatever the last one's size.
  order.room = attempts_ % 8 == 0 ? 0 : store_.expected_bytes();
  order.is_copy = mode != FreezeMode::kLocal && state_.any_on_disk();
  const Attempt attempt{services_.clock.Now(), store_.adoptions(), order.is_copy};
  writer_.Write(std::move(order),
                [this, attempt](const Written& written) { OnWritten(attempt, written); });
}

void CheckpointTaker::TakeAmended(StateWriter::Amend amend, Function<void(const Written&)> done) {
  SYNOD_CHECK(!committing_);
  writer_.Write(
      {.parent = settings_.checkpoint_directory, .name = NextName(), .amend = std::move(amend)},
      [this, done = std::move(done)](const Written& written) mutable {
        if (stopped_) {
          if (written.ok()) return RemoveLater(services_, settings_, written.value()->directory());
        } else if (written.ok()) {
          failure_ = Status::Ok();
        } else {
          OnFailed(written.status());
        }
        done(written);
      });
}

void CheckpointTaker::OnWritten(const Attempt& attempt, const Written& written) {
  if (stopped_) {
    if (written.ok()) RemoveLater(services_, settings_, written.value()->directory());
    return;
  }
  if (written.status().code() == StatusCode::kOverBudget && attempt.is_copy) {
    // Rare: the disk has no room for a copy of the on-disk state machines.
    services_.reporter.Info("group ", group_, ": a checkpoint for a peer is streamed, since ",
                            written.status().message());
    copy_too_large_ = true;
    return;
  }
  if (!written.ok()) return OnFailed(written.status());
  failure_ = Status::Ok();
  backoff_.Reset();
  services_.meter.Record(Series::kCheckpointsWritten);
  services_.meter.Record(Series::kCheckpointSeconds, services_.clock.Now() - attempt.began);
  if (store_.adoptions() != attempt.adoptions || written.value()->instance() < store_.recorded()) {
    // Rare: a checkpoint from a peer has overtaken the one just written.
    return store_.Retire(written.value());
  }
  committing_ = true;
  store_.Commit(written.value(), [this] { committing_ = false; });
}

void CheckpointTaker::OnFailed(const Status& why) {
  SYNOD_CHECK(!why.ok());
  // The group has reported that it has stopped, and a reload may end that.
  if (why.code() == StatusCode::kGroupStopped) return;
  if (why.code() == StatusCode::kUnsupported) {
    services_.reporter.Warning("group ", group_, ": the log cannot be trimmed: ", why.message());
  } else {
    if (why.code() != failure_.code()) {
      services_.reporter.Error("group ", group_,
                               ": a checkpoint failed and will be retried: ", why);
    }
    services_.meter.Record(Series::kCheckpointsFailed);
    last_error_.Set(why, services_.clock);
  }
  // Rare: a checkpoint has failed, and the last one stays.
  failure_ = why;
  failure_is_news_ = true;
  retry_at_ = services_.clock.Now() + backoff_.Next();
}

void CheckpointTaker::ExpireFailure(Time now) {
  if (!backing_off(now) && !unsupported()) failure_ = Status::Ok();
}

void CheckpointTaker::Stop(const Status& why) {
  stopped_ = true;
  calls_.Close(why);
}

}  // namespace synod
