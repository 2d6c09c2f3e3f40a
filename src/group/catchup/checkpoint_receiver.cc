#include "group/catchup/checkpoint_receiver.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/checkpoint/remove_later.h"

namespace synod {
namespace {

constexpr std::size_t kWindowBlocks = 4;
constexpr std::uint64_t kMaxStreamedBlockBytes = std::uint64_t{64} << 20;

// How long a source that is up may be silent.
Duration LongestSilence(const GroupSettings& settings) {
  return std::max<Duration>(settings.checkpoints.transfer_timeout, settings.patience);
}

// How long sources may take to make an offer. The limit is kept from overflowing.
Backoff PreparationTime(const GroupSettings& settings) {
  const Duration silence = LongestSilence(settings);
  return {4 * silence, 1024 * std::min(silence, Duration::max() / 2048)};
}

}  // namespace

CheckpointReceiver::CheckpointReceiver(GroupId group, const GroupSettings& settings,
                                       const Services& services, Scheduler& scheduler,
                                       const Messenger& messenger, const DiskUsage& disk,
                                       Limiters& limiters, Instance& instance,
                                       CheckpointStore& store, Rebuilder& rebuilder, bool has_files,
                                       Time started)
    : group_(group),
      settings_(settings),
      services_(services),
      scheduler_(scheduler),
      messenger_(messenger),
      disk_(disk),
      throttle_(limiters.received_bytes),
      stalled_source_(limiters.stalled_source),
      instance_(instance),
      store_(store),
      rebuilder_(rebuilder),
      permit_(limiters.receptions, group),
      peers_met_at_(started + settings.retry),
      preparation_(PreparationTime(settings)) {
  preparation_.Next();
  if (has_files) files_ = PartialFiles{instance.chosen().instance, /*for_rebuild=*/false};
}

// A rebuild keeps to its source, since the learner's source may come and go meanwhile.
NodeId CheckpointReceiver::Source() const {
  if (transfer_ && rebuilder_.at_least() != 0) return transfer_->source;
  const NodeId source = instance_.checkpoint_source();
  return source != NodeId{} ? source : rebuilder_.source();
}

bool CheckpointReceiver::IsUseful(const Checkpoint& checkpoint) const {
  return checkpoint.instance() > instance_.chosen().instance || rebuilder_.CanUse(checkpoint);
}

bool CheckpointReceiver::Advance(Time now) {
  if (transfer_ && transfer_->source != Source()) transfer_.reset();
  if (!transfer_) {
    if (AreFilesStale()) DiscardFiles();
    // A source that is chosen before the peers are met may not be the one to resume from.
    if (now < peers_met_at_ && instance_.checkpoint_source() != NodeId{}) {
      chose_early_ = true;
      return true;
    }
    if (std::exchange(chose_early_, false) || HasBetterSource(instance_.checkpoint_source())) {
      instance_.AbandonCheckpoint(/*blame_source=*/false);
    }
    // Or each group in line would wait as long for it as the first has.
    if (stalled_source_ != NodeId{} && instance_.checkpoint_source() == stalled_source_ &&
        std::exchange(avoided_, stalled_source_) != stalled_source_) {
      instance_.AbandonCheckpoint(/*blame_source=*/true);
    }
    const NodeId source = Source();
    const bool needed = source != NodeId{} && !store_.adopting();
    if (!permit_.Renew(needed && now >= retry_at_ && !disk_.full))
      return needed && !permit_.in_line();
    transfer_ = std::make_unique<Transfer>(Transfer{source, now});
  }
  Drive(*transfer_, now);
  return true;
}

// The source was chosen before the wait for a permit, which can be long.
bool CheckpointReceiver::HasBetterSource(NodeId source) const {
  const auto is_up = [&](NodeId node) {
    return node != settings_.self && instance_.peers().IsUp(node);
  };
  return source != NodeId{} && !is_up(source) &&
         std::ranges::any_of(instance_.membership().Concerned(), is_up);
}

void CheckpointReceiver::Stop() {
  transfer_.reset();
  permit_.Renew(false);
}

void CheckpointReceiver::Drive(Transfer& transfer, Time now) {
  const bool expects_answer =
      !transfer.checkpoint || std::ranges::any_of(transfer.requests, [](const auto& entry) {
        return !entry.second.answered;
      });
  if (!expects_answer) transfer.heard_at = now;
  const bool up = instance_.peers().IsUp(transfer.source);
  if (now >= transfer.heard_at + (up ? LongestSilence(settings_) : settings_.patience)) {
    // Rare: a transfer is abandoned because its source is silent.
    return Abandon({StatusCode::kDeadlineExceeded, "it has stopped answering"},
                   /*blame_source=*/up);
  }
  // A snapshot may hang, or just be large. So each source is given twice as long as the last.
  const bool asking = transfer.stage == Transfer::Stage::kAsking;
  if (asking && now >= transfer.began + preparation_.last()) {
    preparation_.Next();
    stalled_source_ = transfer.source;
    return Abandon({StatusCode::kDeadlineExceeded, "it is still preparing"}, /*blame_source=*/true);
  }
  if (transfer.stage == Transfer::Stage::kPulling) RequestBlocks(transfer, now);
  if (now < transfer.ask_at) return;
  transfer.ask_at =
      now + std::min(5 * settings_.retry, Duration(settings_.checkpoints.transfer_timeout) / 4);
  if (asking) {
    messenger_.Send(transfer.source,
                    CheckpointRequest{rebuilder_.at_least(), /*takes_stream=*/true});
  } else {
    messenger_.Send(transfer.source, transfer.RequestFor(BlockRequest::kNone));
  }
}

void CheckpointReceiver::OnOffer(NodeId from, const CheckpointOffer& offer, Time now) {
  if (!transfer_ || transfer_->source != from || transfer_->checkpoint) return;
  transfer_->heard_at = now;
  if (offer.state == CheckpointOffer::kPreparing) return;
  if (stalled_source_ == from) stalled_source_ = {};
  if (offer.state == CheckpointOffer::kStreaming) return OnStream(offer);
  Result<CheckpointManifest> manifest =
      offer.state == CheckpointOffer::kReady
          ? DecodeManifest(offer.manifest.view())
          : Status(StatusCode::kIoError, "it is behind, or cannot take one");
  if (!manifest.ok()) return Abandon(manifest.status(), /*blame_source=*/true);
  auto checkpoint =
      std::make_shared<const Checkpoint>(settings_.checkpoint_directory, store_.incoming_name(),
                                         std::move(manifest).value(), offer.manifest);
  if (checkpoint->manifest().group != group_ || !checkpoint->complete() || !IsUseful(*checkpoint)) {
    return Abandon({StatusCode::kInvalidArgument, "its offer is of no use"}, /*blame_source=*/true);
  }
  KeepFiles();
  *transfer_ = {.source = from,
                .heard_at = now,
                .stage = Transfer::Stage::kOpening,
                .ask_at = transfer_->ask_at,
                .offer = checkpoint->encoded().digest(),
                .block_bytes = checkpoint->manifest().block_bytes,
                .checkpoint = checkpoint};
  transfer_->sink = std::make_shared<CheckpointSink>(services_.files, checkpoint);
  OnDisk([this](CheckpointSink& sink) { return sink.Open(services_.halted); },
         [this](Transfer& transfer, std::uint64_t kept) {
           services_.reporter.Info("group ", group_, ": receiving a checkpoint of ",
                                   transfer.checkpoint->bytes(), " bytes at instance ",
                                   transfer.checkpoint->instance(), " from node ", transfer.source,
                                   kept > 0 ? Text(", resuming at block ", kept) : "");
           transfer.next_block = kept;
           BeginPulling(transfer);
         });
}

void CheckpointReceiver::BeginPulling(Transfer& transfer) {
  SYNOD_CHECK(transfer.stage == Transfer::Stage::kOpening);
  transfer.stage = Transfer::Stage::kPulling;
}

// The stream only fills the directory. Its end is an ordinary offer, which finds every block in
// place.
void CheckpointReceiver::OnStream(const CheckpointOffer& offer) {
  if (transfer_->stage != Transfer::Stage::kAsking) return;
  if (offer.block_bytes == 0 || offer.block_bytes > kMaxStreamedBlockBytes) {
    return Abandon({StatusCode::kInvalidArgument, "its offer is of no use"}, /*blame_source=*/true);
  }
  KeepFiles();
  transfer_->stage = Transfer::Stage::kOpening;
  transfer_->offer = offer.stream;
  transfer_->block_bytes = offer.block_bytes;
  transfer_->sink = std::make_shared<CheckpointSink>(
      services_.files, Text(settings_.checkpoint_directory, "/", store_.incoming_name()));
  OnDisk(
      [](CheckpointSink& sink) -> Result<std::uint64_t> {
        SYNOD_RETURN_IF_ERROR(sink.OpenStream());
        return 0;
      },
      [this](Transfer& transfer, std::uint64_t) {
        services_.reporter.Info("group ", group_, ": node ", transfer.source,
                                " is streaming a checkpoint");
        BeginPulling(transfer);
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
  const Duration wait = 2 * settings_.retry + settings_.Slack(transfer.block_bytes);
  while (transfer.next_block < count && transfer.requests.size() < kWindowBlocks &&
         throttle_.TryTake(size_of(transfer.next_block), now)) {
    transfer.requests.emplace(transfer.next_block++, Request{now, Backoff(wait, 16 * wait)});
  }
  for (auto& [block, request] : transfer.requests) {
    if (request.answered || now < request.repeat_at) continue;
    request.repeat_at = now + request.backoff.Next();
    messenger_.Send(transfer.source, transfer.RequestFor(block));
  }
  if (transfer.requests.empty() && transfer.next_block == count) Finish(transfer);
}

void CheckpointReceiver::OnBlock(NodeId from, const BlockReply& reply, Time now) {
  if (!transfer_ || transfer_->source != from || transfer_->stage != Transfer::Stage::kPulling ||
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
    throttle_.Take(reply.data.size(), now);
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
  SYNOD_CHECK(transfer.stage == Transfer::Stage::kPulling && transfer.checkpoint);
  transfer.stage = Transfer::Stage::kSealing;
  OnDisk(
      [](CheckpointSink& sink) -> Result<std::uint64_t> {
        SYNOD_RETURN_IF_ERROR(sink.Finish());
        return 0;
      },
      [this](Transfer& finished, std::uint64_t) {
        const std::shared_ptr<const Checkpoint> checkpoint = finished.checkpoint;
        transfer_.reset();
        if (!IsUseful(*checkpoint)) return;
        files_.reset();
        store_.Adopt(checkpoint, [this, checkpoint] { Install(checkpoint); });
      });
}

// The replica votes and fetches the log from here on, however long its state machines take.
void CheckpointReceiver::Install(const std::shared_ptr<const Checkpoint>& checkpoint) {
  services_.reporter.Info("group ", group_, ": installing the checkpoint at instance ",
                          checkpoint->instance());
  services_.meter.Record(Series::kCheckpointsReceived);
  // Rare: a peer's checkpoint replaces the state.
  rebuilder_.Install(checkpoint);
  instance_.SkipTo(checkpoint->apply_state().mark);
}

void CheckpointReceiver::OnDisk(Function<Result<std::uint64_t>(CheckpointSink&)> work,
                                Function<void(Transfer&, std::uint64_t)> done) {
  services_.transfers.Post([this, pin = scheduler_.Pin(group_), sink = transfer_->sink,
                            work = std::move(work), done = std::move(done)]() mutable {
    if (services_.halted) return;
    Result<std::uint64_t> result = work(*sink);
    if (!result.ok() && result.status().code() != StatusCode::kStopped) sink->Discard();
    scheduler_.Post(group_, [this, sink = std::move(sink), result = std::move(result),
                             done = std::move(done)]() mutable {
      if (!transfer_ || transfer_->sink != sink) return;
      if (result.ok()) return done(*transfer_, result.value());
      // Rare: a transfer is abandoned because this node cannot store it.
      Abandon(result.status(), /*blame_source=*/false);
    });
  });
}

void CheckpointReceiver::Abandon(const Status& why, bool blame_source) {
  services_.reporter.Warning("group ", group_, ": gave up on a checkpoint from node ",
                             transfer_->source, ": ", why);
  transfer_.reset();
  retry_at_ = services_.clock.Now() + 5 * settings_.retry;
  instance_.AbandonCheckpoint(blame_source);
  rebuilder_.TryAnotherSource();
}

bool CheckpointReceiver::AreFilesStale() const {
  return files_ && (instance_.chosen().instance > files_->chosen || disk_.full ||
                    !instance_.seated() || (files_->for_rebuild && rebuilder_.at_least() == 0));
}

void CheckpointReceiver::KeepFiles() {
  if (call_off_removal_) *std::exchange(call_off_removal_, nullptr) = true;
  files_ = PartialFiles{instance_.chosen().instance, /*for_rebuild=*/rebuilder_.at_least() != 0};
}

void CheckpointReceiver::DiscardFiles() {
  SYNOD_CHECK(!transfer_);
  files_.reset();
  call_off_removal_ = std::make_shared<std::atomic<bool>>(false);
  RemoveLater(services_, settings_,
              Text(settings_.checkpoint_directory, "/", store_.incoming_name()), call_off_removal_);
}

}  // namespace synod
