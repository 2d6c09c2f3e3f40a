#include "group/catchup/checkpoint_receiver.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kWindowBlocks = 4;
constexpr std::uint64_t kMaxStreamedBlockBytes = std::uint64_t{64} << 20;

}  // namespace

CheckpointReceiver::CheckpointReceiver(GroupId group, GroupContext& context, Instance& instance,
                                       Checkpointer& checkpointer, Rebuilder& rebuilder,
                                       bool has_files)
    : group_(group),
      context_(context),
      instance_(instance),
      checkpointer_(checkpointer),
      rebuilder_(rebuilder),
      pass_(context.limiters.receptions, group),
      peers_met_at_(context.services.clock.Now() + context.settings.retry) {
  if (has_files) files_useful_at_ = instance.chosen().instance;
}

// A rebuild keeps to its source, since the learner's may come and go meanwhile.
NodeId CheckpointReceiver::Source() const {
  if (transfer_ && rebuilder_.at_least() != 0) return transfer_->source;
  const NodeId source = instance_.checkpoint_source();
  return source != NodeId{} ? source : rebuilder_.source();
}

bool CheckpointReceiver::IsUseful(const Checkpoint& checkpoint) const {
  const InstanceId at_least = rebuilder_.at_least();
  return checkpoint.instance() > instance_.chosen().instance ||
         (at_least != 0 && checkpoint.instance() >= std::max(at_least, checkpointer_.recorded()));
}

bool CheckpointReceiver::Advance(Time now) {
  if (transfer_ && transfer_->source != Source()) transfer_.reset();
  if (!transfer_) {
    if (files_useful_at_ &&
        (instance_.chosen().instance > *files_useful_at_ || context_.disk.full ||
         !instance_.seated() || (files_for_rebuild_ && rebuilder_.at_least() == 0))) {
      DiscardFiles();
    }
    // A source that is chosen before the peers are met may not be the one to resume from.
    if (now < peers_met_at_ && instance_.checkpoint_source() != NodeId{}) {
      chose_early_ = true;
      return true;
    }
    if (std::exchange(chose_early_, false) || HasBetterSource(instance_.checkpoint_source())) {
      instance_.AbandonCheckpoint(/*blame_source=*/false);
    }
    const NodeId source = Source();
    const bool needed = source != NodeId{} && !checkpointer_.adopting();
    if (!pass_.Renew(needed && now >= retry_at_ && !context_.disk.full))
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
  const Duration timeout = context_.settings.checkpoints.transfer_timeout;
  const Duration patience = context_.settings.patience;
  if (now >= transfer.heard_at + (up ? std::max(timeout, patience) : patience)) {
    // Rare: a transfer is abandoned because its source is silent.
    return Abandon({StatusCode::kDeadlineExceeded, "it has stopped answering"},
                   /*blame_source=*/up);
  }
  // A snapshot may hang, or just be large. So each source is given twice as long as the last.
  if (!transfer.sink &&
      now >= transfer.began + std::max(timeout, patience) * (4 << waits_given_up_)) {
    waits_given_up_ = std::min(waits_given_up_ + 1, 8);
    return Abandon({StatusCode::kDeadlineExceeded, "it is still preparing"}, /*blame_source=*/true);
  }
  if (transfer.pulling) RequestBlocks(transfer, now);
  if (now < transfer.ask_at) return;
  transfer.ask_at = now + std::min(5 * context_.settings.retry, timeout / 4);
  if (transfer.sink) {
    context_.host.Send(group_, transfer.source, transfer.RequestFor(BlockRequest::kNone));
  } else {
    context_.host.Send(group_, transfer.source,
                       CheckpointRequest{rebuilder_.at_least(), /*takes_stream=*/true});
  }
}

void CheckpointReceiver::OnOffer(NodeId from, const CheckpointOffer& offer, Time now) {
  if (!transfer_ || transfer_->source != from || transfer_->checkpoint) return;
  transfer_->heard_at = now;
  if (offer.state == CheckpointOffer::kPreparing) return;
  if (offer.state == CheckpointOffer::kStreaming) return OnStream(offer);
  Result<CheckpointManifest> manifest =
      offer.state == CheckpointOffer::kReady
          ? DecodeManifest(offer.manifest.view())
          : Status(StatusCode::kIoError, "it is behind, or cannot take one");
  if (!manifest.ok()) return Abandon(manifest.status(), /*blame_source=*/true);
  auto checkpoint = std::make_shared<const Checkpoint>(context_.settings.checkpoint_directory,
                                                       checkpointer_.incoming_name(),
                                                       std::move(manifest).value(), offer.manifest);
  if (checkpoint->manifest().group != group_ || !checkpoint->complete() || !IsUseful(*checkpoint)) {
    return Abandon({StatusCode::kInvalidArgument, "its offer is of no use"}, /*blame_source=*/true);
  }
  KeepFiles();
  *transfer_ = {.source = from,
                .heard_at = now,
                .ask_at = transfer_->ask_at,
                .offer = checkpoint->encoded().digest(),
                .block_bytes = checkpoint->manifest().block_bytes,
                .checkpoint = checkpoint};
  transfer_->sink = std::make_shared<CheckpointSink>(context_.services.files, checkpoint);
  OnDisk([this](CheckpointSink& sink) { return sink.Open(context_.services.halted); },
         [this](Transfer& transfer, std::uint64_t kept) {
           context_.services.reporter.Info(
               "group ", group_, ": receiving a checkpoint of ", transfer.checkpoint->bytes(),
               " bytes at instance ", transfer.checkpoint->instance(), " from node ",
               transfer.source, kept > 0 ? Text(", resuming at block ", kept) : "");
           transfer.next_block = kept;
           transfer.pulling = true;
         });
}

void CheckpointReceiver::KeepFiles() {
  if (keep_files_) *std::exchange(keep_files_, nullptr) = true;
  files_useful_at_ = instance_.chosen().instance;
  files_for_rebuild_ = rebuilder_.at_least() != 0;
}

// The stream only fills the directory. Its end is an ordinary offer, which finds every block in
// place.
void CheckpointReceiver::OnStream(const CheckpointOffer& offer) {
  if (transfer_->sink) return;
  if (offer.block_bytes == 0 || offer.block_bytes > kMaxStreamedBlockBytes) {
    return Abandon({StatusCode::kInvalidArgument, "its offer is of no use"}, /*blame_source=*/true);
  }
  KeepFiles();
  transfer_->offer = offer.stream;
  transfer_->block_bytes = offer.block_bytes;
  transfer_->sink = std::make_shared<CheckpointSink>(
      context_.services.files,
      Text(context_.settings.checkpoint_directory, "/", checkpointer_.incoming_name()));
  OnDisk(
      [](CheckpointSink& sink) -> Result<std::uint64_t> {
        SYNOD_RETURN_IF_ERROR(sink.OpenStream());
        return 0;
      },
      [this](Transfer& transfer, std::uint64_t) {
        context_.services.reporter.Info("group ", group_, ": node ", transfer.source,
                                        " is streaming a checkpoint");
        transfer.pulling = true;
      });
}

void CheckpointReceiver::RequestBlocks(Transfer& transfer, Time now) {
  const Checkpoint* const checkpoint = transfer.checkpoint.get();
  const std::uint64_t count =
      checkpoint != nullptr ? checkpoint->block_count() : BlockRequest::kNone;
  // A streamed block may never exist, so it is paid for when it comes.
  const auto size_of = [&](std::uint64_t block) {
    return checkpoint != nullptr ? checkpoint->Locate(block).size : 0;
  };
  while (transfer.next_block < count && transfer.requests.size() < kWindowBlocks &&
         context_.limiters.received_bytes.TryTake(size_of(transfer.next_block), now)) {
    transfer.requests[transfer.next_block++] = {now};
  }
  const ProtocolSettings& settings = context_.settings;
  const Duration wait = 2 * settings.retry + settings.Slack(transfer.block_bytes);
  for (auto& [block, request] : transfer.requests) {
    if (request.answered || now < request.repeat_at) continue;
    request.repeat_at = now + wait * (1 << std::min(request.repeats++, 4));
    context_.host.Send(group_, transfer.source, transfer.RequestFor(block));
  }
  if (transfer.requests.empty() && transfer.next_block == count) Finish(transfer);
}

void CheckpointReceiver::OnBlock(NodeId from, const BlockReply& reply, Time now) {
  if (!transfer_ || transfer_->source != from || !transfer_->pulling ||
      transfer_->offer != reply.checkpoint) {
    return;
  }
  if (reply.data.size() == 0) {
    // Rare: the offer no longer stands, so another is asked for.
    *transfer_ = {from, now};
    return;
  }
  const auto request = transfer_->requests.find(reply.block);
  if (request == transfer_->requests.end() || request->second.answered) return;
  std::optional<std::uint64_t> streamed_at;
  if (!transfer_->checkpoint) {
    streamed_at = reply.block * transfer_->block_bytes;
    context_.limiters.received_bytes.Take(reply.data.size(), now);
  } else if (const Checkpoint::Block place = transfer_->checkpoint->Locate(reply.block);
             reply.data.size() != place.size || reply.data.digest() != place.hash) {
    return Abandon({StatusCode::kCorruption, "a block fails its checksum"}, /*blame_source=*/true);
  }
  transfer_->heard_at = now;
  request->second.answered = true;
  OnDisk(
      [reply, streamed_at](CheckpointSink& sink) -> Result<std::uint64_t> {
        SYNOD_RETURN_IF_ERROR(streamed_at ? sink.WriteStreamed(*streamed_at, reply.data)
                                          : sink.Write(reply.block, reply.data));
        return reply.block;
      },
      [](Transfer& transfer, std::uint64_t block) { transfer.requests.erase(block); });
}

void CheckpointReceiver::Finish(Transfer& transfer) {
  transfer.pulling = false;
  OnDisk(
      [](CheckpointSink& sink) -> Result<std::uint64_t> {
        SYNOD_RETURN_IF_ERROR(sink.Finish());
        return 0;
      },
      [this](Transfer& finished, std::uint64_t) {
        const std::shared_ptr<const Checkpoint> checkpoint = finished.checkpoint;
        transfer_.reset();
        if (!IsUseful(*checkpoint)) return;
        files_useful_at_.reset();
        checkpointer_.Adopt(checkpoint, [this, checkpoint] { Install(checkpoint); });
      });
}

// The replica votes and fetches the log from here on, however long its state machines take.
void CheckpointReceiver::Install(const std::shared_ptr<const Checkpoint>& checkpoint) {
  context_.services.reporter.Info("group ", group_, ": installing the checkpoint at instance ",
                                  checkpoint->instance());
  context_.services.meter.Record(Series::kCheckpointsReceived);
  // Rare: a peer's checkpoint replaces the state.
  rebuilder_.Install(checkpoint);
  instance_.SkipTo(checkpoint->apply_state().mark);
}

void CheckpointReceiver::OnDisk(Function<Result<std::uint64_t>(CheckpointSink&)> work,
                                Function<void(Transfer&, std::uint64_t)> done) {
  context_.services.transfers.Post([this, pin = context_.host.Pin(group_), sink = transfer_->sink,
                                    work = std::move(work), done = std::move(done)]() mutable {
    if (context_.services.halted) return;
    Result<std::uint64_t> result = work(*sink);
    if (!result.ok() && !context_.services.halted) sink->Discard();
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
  context_.services.reporter.Warning("group ", group_, ": gave up on a checkpoint from node ",
                                     transfer_->source, ": ", why);
  transfer_.reset();
  retry_at_ = context_.services.clock.Now() + 5 * context_.settings.retry;
  instance_.AbandonCheckpoint(blame_source);
  rebuilder_.TryAnotherSource();
}

void CheckpointReceiver::DiscardFiles() {
  files_useful_at_.reset();
  keep_files_ = std::make_shared<std::atomic<bool>>(false);
  RemoveLater(context_,
              Text(context_.settings.checkpoint_directory, "/", checkpointer_.incoming_name()),
              keep_files_);
}

}  // namespace synod
