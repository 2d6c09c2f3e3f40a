// How a checkpoint is taken.
#include <algorithm>
#include <limits>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/checkpoint/checkpointer.h"

namespace synod {

void Checkpointer::Start(bool complete, bool reload) {
  Order order{context_.settings.checkpoint_directory, NextName(), complete};
  // The state may have shrunk, so now and then one is tried whatever the last one's size.
  order.room = attempts_ % 8 == 0 ? 0 : expected_bytes_;
  order.reload = reload;
  order.is_copy = copying_ = complete && applier_.any_on_disk();
  Take(std::move(order), [this](const Written& written) { OnWritten(written); });
}

// Other checkpoints go on once the state is frozen.
void Checkpointer::StartStream(std::shared_ptr<CheckpointStream> stream, bool reload) {
  taking_ = streaming_ = true;
  stream->Begin();
  auto write = [this, pin = context_.host.Pin(group_), stream](Result<Capture> capture) {
    stream->End(capture.ok() ? StreamCheckpoint(context_.services.files, std::move(capture).value(),
                                                context_.services.halted, *stream)
                             : capture.status());
    context_.host.Post(group_, [this] { streaming_ = false; });
  };
  Freeze(/*complete=*/true, reload,
         [this, stream = std::move(stream), write](Result<Capture> capture) mutable {
           if (capture.ok())
             stream->SetInstance(capture.value().manifest.apply_states.back().mark.instance);
           context_.host.Post(group_, [this] { taking_ = false; });
           context_.services.snapshots.Post(
               [write, capture = std::move(capture)]() mutable { write(std::move(capture)); });
         });
}

std::string Checkpointer::NextName() {
  return Text(group_, "-", context_.settings.start_count, "-", ++attempts_);
}

// From the loop to a worker, which freezes the state, to a thread that writes it, and back.
void Checkpointer::Take(Order order, Function<void(const Written&)> done) {
  taking_ = true;
  began_ = context_.services.clock.Now();
  received_at_start_ = record_.received;
  const bool complete = order.complete;
  const bool reload = order.reload;
  auto finish = [this, pin = context_.host.Pin(group_),
                 done = std::move(done)](Written written) mutable {
    context_.host.Post(group_, [done = std::move(done), written = std::move(written)]() mutable {
      done(written);
    });
  };
  auto write = [this, order = std::move(order)](Capture capture) mutable -> Written {
    SYNOD_RETURN_IF_ERROR(CheckRoom(context_.services.files, order.parent, order.room));
    if (order.amend) order.amend(capture.manifest.apply_states);
    std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max();
    if (order.is_copy) {
      // The room is shared with the other checkpoints under way, and with the log that the peer
      // needs.
      SYNOD_ASSIGN_OR_RETURN(const std::uint64_t free,
                             context_.services.files.FreeBytes(order.parent));
      const std::uint64_t spare = free - std::min(free, context_.settings.disk_floor_bytes);
      max_bytes = std::min(context_.settings.max_copy_bytes,
                           spare / (context_.settings.checkpoints.max_concurrent + 1));
    }
    auto written = WriteCheckpoint(context_.services.files, order.parent, order.name,
                                   std::move(capture), context_.services.halted, max_bytes);
    std::string directory = Text(order.parent, "/", order.name);
    if (!written.ok() && context_.services.files.List(directory).ok()) {
      RemoveLater(context_, std::move(directory));
    }
    return written;
  };
  Applier::Captured frozen = [this, finish = std::move(finish),
                              write = std::move(write)](Result<Capture> capture) mutable {
    if (!capture.ok()) return finish(capture.status());
    context_.services.snapshots.Post(
        [finish = std::move(finish), write = std::move(write),
         capture = std::move(capture)]() mutable { finish(write(std::move(capture).value())); });
  };
  Freeze(complete, reload, std::move(frozen));
}

void Checkpointer::Freeze(bool complete, bool reload, Applier::Captured done) {
  reload ? applier_.FreezeReloaded(current_, std::move(done))
         : applier_.Freeze(complete, std::move(done));
}

void Checkpointer::OnWritten(const Written& written) {
  if (stopped_) {
    taking_ = false;
    if (written.ok()) RemoveLater(context_, written.value()->directory());
    return;
  }
  if (written.status().code() == StatusCode::kOverBudget && copying_) {
    // Rare: the disk has no room for a copy of the on-disk state machines.
    context_.services.reporter.Info("group ", group_,
                                    ": a checkpoint for a peer is streamed, since ",
                                    written.status().message());
    taking_ = false;
    copy_too_large_ = true;
    return;
  }
  if (!written.ok()) {
    taking_ = false;
    const Status& why = written.status();
    if (why.code() == StatusCode::kUnsupported) {
      context_.services.reporter.Warning("group ", group_,
                                         ": the log cannot be trimmed: ", why.message());
    } else if (why.code() == StatusCode::kGroupStopped) {
      return;  // The group has said so, and a reload may end that.
    } else if (why.code() != failure_.code()) {
      context_.services.reporter.Error("group ", group_,
                                       ": a checkpoint failed and will be retried: ", why);
    }
    if (why.code() != StatusCode::kUnsupported) {
      context_.services.meter.Record(Series::kCheckpointsFailed);
      last_error_.Set(why, context_.services.clock);
    }
    // Rare: a checkpoint has failed, and the last one stays.
    failure_ = why;
    backoff_ = std::clamp(2 * backoff_, context_.settings.retry, 4 * context_.settings.patience);
    retry_at_ = context_.services.clock.Now() + backoff_;
    just_failed_ = true;
    return;
  }
  failure_ = Status::Ok();
  backoff_ = {};
  context_.services.meter.Record(Series::kCheckpointsWritten);
  context_.services.meter.Record(Series::kCheckpointSeconds,
                                 context_.services.clock.Now() - began_);
  if (record_.received != received_at_start_ || written.value()->instance() < recorded_) {
    // Rare: a checkpoint from a peer has overtaken the one just written.
    retired_.push_back(written.value());
    taking_ = false;
    return;
  }
  Commit(written.value(), [this] { taking_ = false; });
}

}  // namespace synod
