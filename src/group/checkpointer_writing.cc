// How a checkpoint is taken.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/checkpointer.h"

namespace synod {

void Checkpointer::Start(bool complete) {
  Order order{context_.checkpoint_directory, NextName(), complete};
  // The state may have shrunk, so now and then one is tried whatever the last one's size.
  order.room = attempts_ % 8 == 0 ? 0 : expected_bytes_;
  Take(std::move(order), [this](const Written& written) { OnWritten(written); });
}

std::string Checkpointer::NextName() {
  return Text(group_, "-", context_.settings.start_count, "-", ++attempts_);
}

// From the loop to a worker, which freezes the state, to a thread that writes it, and back.
void Checkpointer::Take(Order order, Function<void(const Written&)> done) {
  taking_ = true;
  began_ = context_.clock.Now();
  const bool complete = order.complete;
  auto finish = [this, done = std::move(done)](Written written) mutable {
    context_.host.Post(group_, [done = std::move(done), written = std::move(written)]() mutable {
      done(written);
    });
  };
  auto write = [this, order = std::move(order)](Capture capture) mutable -> Written {
    SYNOD_RETURN_IF_ERROR(CheckRoom(context_.files, order.parent, order.room));
    if (order.amend) order.amend(capture.manifest.ledgers);
    auto written = WriteCheckpoint(context_.files, order.parent, order.name, std::move(capture),
                                   context_.halted);
    std::string directory = Text(order.parent, "/", order.name);
    if (!written.ok() && context_.files.List(directory).ok()) {
      RemoveLater(context_, std::move(directory));
    }
    return written;
  };
  applier_.Freeze(complete, [this, finish = std::move(finish),
                             write = std::move(write)](Result<Capture> capture) mutable {
    if (!capture.ok()) return finish(capture.status());
    context_.snapshots.Post(
        [finish = std::move(finish), write = std::move(write),
         capture = std::move(capture)]() mutable { finish(write(std::move(capture).value())); });
  });
}

void Checkpointer::OnWritten(const Written& written) {
  if (stopped_) {
    taking_ = false;
    if (written.ok()) RemoveLater(context_, written.value()->directory());
    return;
  }
  if (!written.ok()) {
    taking_ = false;
    const Status& why = written.status();
    if (why.code() == StatusCode::kUnsupported) {
      context_.reporter.Warning("group ", group_, ": the log cannot be trimmed: ", why.message());
    } else if (why.code() != failure_.code()) {
      context_.reporter.Error("group ", group_, ": a checkpoint failed and will be retried: ", why);
    }
    if (why.code() != StatusCode::kUnsupported) {
      context_.meter.Record(Series::kCheckpointsFailed);
      last_error_.Set(why, context_.clock);
    }
    // Rare: a checkpoint has failed, and the last one stays.
    failure_ = why;
    backoff_ = std::clamp(2 * backoff_, context_.settings.retry, 4 * context_.settings.patience);
    retry_at_ = context_.clock.Now() + backoff_;
    just_failed_ = true;
    return;
  }
  failure_ = Status::Ok();
  backoff_ = {};
  context_.meter.Record(Series::kCheckpointsWritten);
  context_.meter.Record(Series::kCheckpointSeconds, context_.clock.Now() - began_);
  if (written.value()->instance() < recorded_) {
    // Rare: a checkpoint from a peer has overtaken the one just written.
    retired_.push_back(written.value());
    taking_ = false;
    return;
  }
  Commit(written.value(), [this] { taking_ = false; });
}

}  // namespace synod
