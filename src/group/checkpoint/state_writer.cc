#include "group/checkpoint/state_writer.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/checkpoint/remove_later.h"

namespace synod {

void StateWriter::Write(Order order, Function<void(const Written&)> done) {
  SYNOD_CHECK(available());
  writing_ = true;
  auto finish = [this, pin = scheduler_.Pin(group_),
                 done = std::move(done)](Written written) mutable {
    scheduler_.Post(group_, [this, done = std::move(done), written = std::move(written)]() mutable {
      SYNOD_CHECK(writing_);
      writing_ = false;
      done(written);
    });
  };
  const FreezeMode mode = order.mode;
  Freeze(mode, [this, order = std::move(order),
                finish = std::move(finish)](Result<Capture> capture) mutable {
    if (!capture.ok()) return finish(capture.status());
    services_.snapshots.Post([this, order = std::move(order), finish = std::move(finish),
                              capture = std::move(capture)]() mutable {
      finish(WriteFiles(order, std::move(capture).value()));
    });
  });
}

StateWriter::Written StateWriter::WriteFiles(Order& order, Capture capture) const {
  FileSystem& files = services_.files;
  SYNOD_RETURN_IF_ERROR(CheckRoom(files, order.parent, order.room));
  if (order.amend) order.amend(capture.manifest.apply_states);
  std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max();
  if (order.is_copy) {
    // The room is shared with the other checkpoints under way, and with the log that the peer
    // needs.
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t free, files.FreeBytes(order.parent));
    const std::uint64_t spare = free - std::min(free, settings_.disk_floor_bytes);
    max_bytes =
        std::min(settings_.max_copy_bytes, spare / (settings_.checkpoints.max_concurrent + 1));
  }
  Written written = WriteCheckpoint(files, order.parent, order.name, std::move(capture),
                                    services_.halted, max_bytes);
  std::string directory = Text(order.parent, "/", order.name);
  if (!written.ok() && files.List(directory).ok()) {
    RemoveLater(services_, settings_, std::move(directory));
  }
  return written;
}

void StateWriter::Stream(std::shared_ptr<CheckpointStream> stream, FreezeMode mode) {
  SYNOD_CHECK(available() && !streaming());
  SYNOD_CHECK(mode != FreezeMode::kLocal);
  stream_ = StreamStage::kFreezing;
  stream->Begin();
  Freeze(mode, [this, pin = scheduler_.Pin(group_),
                stream = std::move(stream)](Result<Capture> capture) {
    if (capture.ok()) {
      stream->SetInstance(capture.value().manifest.apply_states.back().mark.instance);
    }
    PostStreamStage(StreamStage::kFreezing, StreamStage::kSending);
    services_.snapshots.Post([this, pin, stream, capture = std::move(capture)]() mutable {
      stream->End(capture.ok() ? StreamCheckpoint(services_.files, std::move(capture).value(),
                                                  services_.halted, *stream)
                               : capture.status());
      PostStreamStage(StreamStage::kSending, StreamStage::kNone);
    });
  });
}

void StateWriter::PostStreamStage(StreamStage from, StreamStage to) {
  scheduler_.Post(group_, [this, from, to] {
    SYNOD_CHECK(stream_ == from);
    stream_ = to;
  });
}

void StateWriter::Freeze(FreezeMode mode, Applier::Captured done) {
  if (mode == FreezeMode::kReloaded) {
    state_.FreezeReloaded(store_.current(), std::move(done));
  } else {
    state_.Freeze(/*complete=*/mode == FreezeMode::kComplete, std::move(done));
  }
}

}  // namespace synod
