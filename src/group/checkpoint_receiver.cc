#include "group/checkpoint_receiver.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kWindowBlocks = 4;
constexpr std::uint64_t kNoBlock = std::numeric_limits<std::uint64_t>::max();

}  // namespace

CheckpointReceiver::CheckpointReceiver(GroupId group, GroupContext& context, Instance& instance,
                                       Applier& applier, Checkpointer& checkpointer, bool has_files)
    : group_(group),
      context_(context),
      instance_(instance),
      applier_(applier),
      checkpointer_(checkpointer),
      pass_(context.receptions, group) {
  if (has_files) files_useful_at_ = instance.chosen().instance;
}

bool CheckpointReceiver::Advance(Time now) {
  if (transfer_ && transfer_->source != instance_.checkpoint_source()) transfer_.reset();
  if (!transfer_) {
    if (files_useful_at_ && (instance_.chosen().instance > *files_useful_at_ ||
                             context_.disk_full || !instance_.seated())) {
      DiscardFiles();
    }
    if (HasBetterSource(instance_.checkpoint_source()))
      instance_.AbandonCheckpoint(/*blame_source=*/false);
    const NodeId source = instance_.checkpoint_source();
    const bool needed = source != NodeId{} && !checkpointer_.adopting();
    if (!pass_.Renew(needed && now >= retry_at_ && !context_.disk_full))
      return needed && !pass_.in_line();
    transfer_ = std::make_unique<Transfer>(Transfer{source, now});
  }
  Drive(*transfer_, now);
  return true;
}

// The source was chosen before the wait for a turn, which can be long.
bool CheckpointReceiver::HasBetterSource(NodeId source) const {
  const auto is_up = [&](NodeId node) {
    return node != context_.settings.self && instance_.peers().IsUp(node);
  };
  return source != NodeId{} && !is_up(source) &&
         std::ranges::any_of(instance_.membership().Concerned(), is_up);
}

void CheckpointReceiver::Stop() {
  transfer_.reset();
  pass_.Renew(false);
}

void CheckpointReceiver::Drive(Transfer& transfer, Time now) {
  const bool expects_answer =
      !transfer.checkpoint || std::ranges::any_of(transfer.requests, [](const auto& entry) {
        return !entry.second.answered;
      });
  if (!expects_answer) transfer.heard_at = now;
  const bool up = instance_.peers().IsUp(transfer.source);
  const Duration timeout = context_.checkpoint_settings.transfer_timeout;
  const Duration patience = context_.settings.patience;
  if (now >= transfer.heard_at + (up ? std::max(timeout, patience) : patience)) {
    // Rare: a transfer is abandoned because its source is silent.
    return Abandon({StatusCode::kDeadlineExceeded, "it has stopped answering"},
                   /*blame_source=*/up);
  }
  // A snapshot may hang, or just be large. So each source is given twice as long as the last.
  if (!transfer.checkpoint &&
      now >= transfer.began + std::max(timeout, patience) * (4 << waits_given_up_)) {
    waits_given_up_ = std::min(waits_given_up_ + 1, 8);
    return Abandon({StatusCode::kDeadlineExceeded, "it is still preparing"}, /*blame_source=*/true);
  }
  if (transfer.streaming) RequestBlocks(transfer, now);
  if (now < transfer.ask_at) return;
  transfer.ask_at = now + std::min(5 * context_.settings.retry, timeout / 4);
  if (transfer.checkpoint) {
    context_.host.Send(group_, transfer.source,
                       BlockRequest{transfer.checkpoint->encoded().digest(), kNoBlock});
  } else {
    context_.host.Send(group_, transfer.source, CheckpointRequest{});
  }
}

void CheckpointReceiver::OnOffer(NodeId from, const CheckpointOffer& offer, Time now) {
  if (!transfer_ || transfer_->source != from || transfer_->checkpoint) return;
  transfer_->heard_at = now;
  if (offer.state == CheckpointOffer::kPreparing) return;
  Result<CheckpointManifest> manifest = offer.state == CheckpointOffer::kReady
                                            ? DecodeManifest(offer.manifest.view())
                                            : Status(StatusCode::kIoError, "it cannot take one");
  if (!manifest.ok()) return Abandon(manifest.status(), /*blame_source=*/true);
  auto checkpoint = std::make_shared<const Checkpoint>(context_.checkpoint_directory,
                                                       checkpointer_.incoming_name(),
                                                       std::move(manifest).value(), offer.manifest);
  if (checkpoint->manifest().group != group_ || !checkpoint->complete() ||
      checkpoint->instance() <= instance_.chosen().instance) {
    return Abandon({StatusCode::kInvalidArgument, "its offer is of no use"}, /*blame_source=*/true);
  }
  if (keep_files_) *std::exchange(keep_files_, nullptr) = true;
  files_useful_at_ = instance_.chosen().instance;
  transfer_->checkpoint = checkpoint;
  transfer_->sink = std::make_shared<CheckpointSink>(context_.files, checkpoint);
  OnDisk([this](CheckpointSink& sink) { return sink.Open(context_.halted); },
         [this](Transfer& transfer, std::uint64_t kept) {
           context_.reporter.Info("group ", group_, ": receiving a checkpoint of ",
                                  transfer.checkpoint->bytes(), " bytes at instance ",
                                  transfer.checkpoint->instance(), " from node ", transfer.source,
                                  kept > 0 ? Text(", resuming at block ", kept) : "");
           transfer.next_block = kept;
           transfer.streaming = true;
         });
}

void CheckpointReceiver::RequestBlocks(Transfer& transfer, Time now) {
  const Checkpoint& checkpoint = *transfer.checkpoint;
  while (transfer.next_block < checkpoint.block_count() &&
         transfer.requests.size() < kWindowBlocks &&
         context_.throttle.TryTake(checkpoint.Locate(transfer.next_block).size, now)) {
    transfer.requests[transfer.next_block++] = {now};
  }
  const ProtocolSettings& settings = context_.settings;
  const Duration wait = 2 * settings.retry + settings.Slack(checkpoint.manifest().block_bytes);
  for (auto& [block, request] : transfer.requests) {
    if (request.answered || now < request.repeat_at) continue;
    request.repeat_at = now + wait * (1 << std::min(request.repeats++, 4));
    context_.host.Send(group_, transfer.source, BlockRequest{checkpoint.encoded().digest(), block});
  }
  if (transfer.requests.empty() && transfer.next_block == checkpoint.block_count())
    Finish(transfer);
}

void CheckpointReceiver::OnBlock(NodeId from, const BlockReply& reply, Time now) {
  if (!transfer_ || transfer_->source != from || !transfer_->streaming ||
      transfer_->checkpoint->encoded().digest() != reply.checkpoint) {
    return;
  }
  if (reply.data.size() == 0) {
    // Rare: the offer no longer stands, so another is asked for.
    *transfer_ = {from, now};
    return;
  }
  const auto request = transfer_->requests.find(reply.block);
  if (request == transfer_->requests.end() || request->second.answered) return;
  const Checkpoint::Block place = transfer_->checkpoint->Locate(reply.block);
  if (reply.data.size() != place.size || reply.data.digest() != place.hash) {
    return Abandon({StatusCode::kCorruption, "a block fails its checksum"}, /*blame_source=*/true);
  }
  transfer_->heard_at = now;
  request->second.answered = true;
  OnDisk(
      [reply](CheckpointSink& sink) -> Result<std::uint64_t> {
        SYNOD_RETURN_IF_ERROR(sink.Write(reply.block, reply.data));
        return reply.block;
      },
      [](Transfer& transfer, std::uint64_t block) { transfer.requests.erase(block); });
}

void CheckpointReceiver::Finish(Transfer& transfer) {
  transfer.streaming = false;
  OnDisk(
      [](CheckpointSink& sink) -> Result<std::uint64_t> {
        SYNOD_RETURN_IF_ERROR(sink.Finish());
        return 0;
      },
      [this](Transfer& finished, std::uint64_t) {
        const std::shared_ptr<const Checkpoint> checkpoint = finished.checkpoint;
        transfer_.reset();
        if (checkpoint->instance() <= instance_.chosen().instance) return;
        files_useful_at_.reset();
        checkpointer_.Adopt(checkpoint, [this, checkpoint] { Install(checkpoint); });
      });
}

// The replica votes and fetches the log from here on, however long its state machines take.
void CheckpointReceiver::Install(const std::shared_ptr<const Checkpoint>& checkpoint) {
  context_.reporter.Info("group ", group_, ": installing the checkpoint at instance ",
                         checkpoint->instance());
  context_.meter.Record(Series::kCheckpointsReceived);
  // Rare: a peer's checkpoint replaces the state.
  applier_.Restore(checkpoint);
  instance_.SkipTo(checkpoint->ledger().mark);
}

void CheckpointReceiver::OnDisk(Function<Result<std::uint64_t>(CheckpointSink&)> work,
                                Function<void(Transfer&, std::uint64_t)> done) {
  context_.transfers.Post(
      [this, sink = transfer_->sink, work = std::move(work), done = std::move(done)]() mutable {
        if (context_.halted) return;
        Result<std::uint64_t> result = work(*sink);
        if (!result.ok() && !context_.halted) sink->Discard();
        context_.host.Post(group_, [this, sink = std::move(sink), result = std::move(result),
                                    done = std::move(done)]() mutable {
          if (!transfer_ || transfer_->sink != sink) return;
          if (result.ok()) return done(*transfer_, result.value());
          // Rare: a transfer is abandoned because this node cannot store it.
          Abandon(result.status(), /*blame_source=*/false);
        });
      });
}

void CheckpointReceiver::Abandon(const Status& why, bool blame_source) {
  context_.reporter.Warning("group ", group_, ": gave up on a checkpoint from node ",
                            transfer_->source, ": ", why);
  transfer_.reset();
  retry_at_ = context_.clock.Now() + 5 * context_.settings.retry;
  instance_.AbandonCheckpoint(blame_source);
}

void CheckpointReceiver::DiscardFiles() {
  files_useful_at_.reset();
  keep_files_ = std::make_shared<std::atomic<bool>>(false);
  RemoveLater(context_, Text(context_.checkpoint_directory, "/", checkpointer_.incoming_name()),
              keep_files_);
}

}  // namespace synod
