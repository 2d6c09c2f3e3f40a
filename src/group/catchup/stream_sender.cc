#include "group/catchup/stream_sender.h"

#include <utility>

#include "base/check.h"

namespace synod {

StreamSender::StreamSender(GroupId group, const GroupSettings& settings, const Services& services,
                           Scheduler& scheduler, const Messenger& messenger,
                           ConcurrencyLimiter& streams)
    : group_(group),
      settings_(settings),
      services_(services),
      scheduler_(scheduler),
      messenger_(messenger),
      permit_(streams, group) {}

std::shared_ptr<CheckpointStream> StreamSender::Unbegun() const {
  return stream_ && !stream_->blocks->state().begun ? stream_->blocks : nullptr;
}

void StreamSender::Open(std::optional<NodeId> peer) {
  SYNOD_CHECK(!stream_);
  if (!permit_.Renew(peer.has_value()) || !peer) return;
  auto blocks = std::make_shared<CheckpointStream>(
      HashNumber(++streams_opened_, settings_.start.value()), services_.clock,
      [&scheduler = scheduler_, group = group_] { scheduler.Wake(group); });
  stream_ = std::make_unique<Stream>(Stream{*peer, std::move(blocks)});
  Offer();
}

void StreamSender::Offer() {
  messenger_.Send(stream_->peer, CheckpointOffer{.state = CheckpointOffer::kStreaming,
                                                 .stream = stream_->blocks->id(),
                                                 .block_bytes = CheckpointBlockBytes(settings_)});
}

bool StreamSender::OnCheckpointRequest(NodeId from) {
  if (!SendsTo(from)) return false;
  if (stream_->blocks->state().stored != 0) {
    Cancel();  // The peer has started over, and the first blocks are gone.
    return false;
  }
  Offer();
  return true;
}

bool StreamSender::OnBlockRequest(NodeId from, const BlockRequest& request) {
  if (!SendsTo(from) || stream_->blocks->id() != request.checkpoint) return false;
  stream_->blocks->OnStored(request.stored);
  if (request.block == BlockRequest::kNone) {
    Offer();
  } else if (stream_->requested.size() < kMaxWaitingBlocks) {
    stream_->requested.insert(request.block);
  }
  return true;
}

CheckpointStream::State StreamSender::Feed() {
  const CheckpointStream& blocks = *stream_->blocks;
  CheckpointStream::State state = blocks.state();
  std::erase_if(stream_->requested, [&](std::uint64_t block) {
    const std::optional<Value> data = blocks.Block(block);
    if (data) messenger_.Send(stream_->peer, BlockReply{blocks.id(), block, *data});
    return data || block < state.stored;
  });
  return state;
}

void StreamSender::Cancel() { std::exchange(stream_, nullptr)->blocks->Cancel(); }

void StreamSender::Stop() {
  if (stream_) Cancel();
  permit_.Renew(false);
}

}  // namespace synod
