#include "group/catchup/catch_up_server.h"

#include <algorithm>
#include <utility>

namespace synod {
namespace {

constexpr std::size_t kMaxWaitingBlocks = 16;

}  // namespace

CatchUpServer::Peer& CatchUpServer::Renew(NodeId peer, Time now) {
  Peer& renewed = peers_[peer];
  renewed.expires = now + context_.settings.checkpoints.transfer_timeout;
  return renewed;
}

void CatchUpServer::OnFetch(NodeId from, InstanceId first, Time now) {
  if (first <= checkpointer_.trimmed()) return SendPage(from, first, std::vector<Value>());
  // Only requests for its checkpoint keep that at hand.
  const auto known = peers_.find(from);
  Peer& peer =
      known != peers_.end() && known->second.is_rebuilt() ? known->second : Renew(from, now);
  if (!peer.is_rebuilt() && (!peer.offered || first > peer.offered->instance())) {
    peer = {peer.expires, first - 1, peer.allowance};
  }
  peer.page = first;
  ServePage(from, peer);
}

void CatchUpServer::ServePage(NodeId from, Peer& peer) {
  if (peer.page == 0 || !context_.budgets.pages.TryTake(context_.settings.page_bytes)) return;
  const InstanceId first = std::exchange(peer.page, 0);
  context_.host.ReadPage(group_, first, instance_.chosen().instance,
                         [this, from, first](Result<std::vector<Value>> values) {
                           context_.budgets.pages.Return(context_.settings.page_bytes);
                           SendPage(from, first, std::move(values));
                         });
}

void CatchUpServer::SendPage(NodeId to, InstanceId first, Result<std::vector<Value>> values) {
  Fetched reply{first, {}, instance_.chosen()};
  if (values.ok()) reply.values = std::move(values.value());
  reply.trimmed = reply.values.empty() && first <= checkpointer_.trimmed();
  if (reply.values.empty() && !reply.trimmed && values.status().code() != StatusCode::kCorruption) {
    context_.services.reporter.Error("group ", group_, ": cannot read instance ", first,
                                     " for node ", to, ": ", values.status());
  }
  const auto peer = peers_.find(to);
  const bool is_all = first + reply.values.size() > reply.chosen.instance;
  if (is_all && peer != peers_.end() && !peer->second.is_rebuilt()) peers_.erase(peer);
  context_.host.Send(group_, to, Message(std::move(reply)));
}

void CatchUpServer::OnCheckpointRequest(NodeId from, const CheckpointRequest& request, Time now) {
  // The request was meant for a data directory that has been lost since.
  if ((checkpointer_.trimmed() == 0 && request.at_least == 0) || supervisor_.suspect()) {
    return context_.host.Send(group_, from, CheckpointOffer{CheckpointOffer::kRefused});
  }
  Peer& peer = Renew(from, now);
  peer.request = request;
  peer.waiting = true;
  if (stream_ && stream_peer_ == from) {
    // The peer has started over, and the first blocks are gone.
    if (stream_->state().stored == 0) return OfferStream();
    stream_->Cancel();
    stream_.reset();
  }
  Answer(from, peer);
  if (!peer.waiting) return;
  peer.keep_after = checkpointer_.instance();
  context_.host.Send(group_, from, CheckpointOffer{CheckpointOffer::kPreparing});
}

// The same offer is made again while it stands, so that a transfer can resume.
void CatchUpServer::Answer(NodeId id, Peer& peer) {
  const InstanceId at_least = peer.request.at_least;
  if (!peer.offered || peer.offered->instance() < at_least) {
    peer.offered = checkpointer_.Offerable(at_least);
    peer.blocks.clear();  // They were numbered by another offer.
  }
  if (!peer.offered) {
    const bool too_large = checkpointer_.copy_too_large() && !peer.request.takes_stream;
    if (!checkpointer_.failure().ok() || stuck_ || executed_ < at_least || too_large) {
      Refuse(id, peer);
    }
    return;
  }
  peer.waiting = false;
  peer.keep_after = peer.offered->instance();
  // While a link that outruns the writes carries the checkpoint, the log grows by less than its
  // size. As much again covers the log from before, and the time to write and to store it.
  peer.allowance = 2 * peer.offered->bytes();
  if (context_.peers.IsCongested(id)) return;
  context_.host.Send(group_, id, CheckpointOffer{CheckpointOffer::kReady, peer.offered->encoded()});
}

void CatchUpServer::Refuse(NodeId id, Peer& peer) {
  peer.waiting = false;
  peer.expires = {};
  context_.host.Send(group_, id, CheckpointOffer{CheckpointOffer::kRefused});
}

void CatchUpServer::OfferStream() {
  context_.host.Send(group_, stream_peer_,
                     CheckpointOffer{.state = CheckpointOffer::kStreaming,
                                     .stream = stream_->id(),
                                     .block_bytes = CheckpointBlockBytes(context_.settings)});
}

void CatchUpServer::TendStream() {
  if (const auto found = peers_.find(stream_peer_);
      stream_ && (found == peers_.end() || !found->second.waiting)) {
    std::exchange(stream_, nullptr)->Cancel();
  }
  if (!stream_) {
    const auto next =
        std::ranges::find_if(peers_, [](const auto& entry) { return entry.second.waiting; });
    if (!stream_pass_.Renew(checkpointer_.copy_too_large() && next != peers_.end())) return;
    stream_peer_ = next->first;
    stream_blocks_.clear();
    stream_ = std::make_shared<CheckpointStream>(
        HashNumber(++streams_, context_.settings.start.value()), context_.services.clock,
        [&host = context_.host, group = group_] { host.Wake(group); });
    return OfferStream();
  }

  Peer& peer = peers_.at(stream_peer_);
  const CheckpointStream::State state = stream_->state();
  peer.keep_after = state.instance.value_or(checkpointer_.instance());
  peer.allowance = 2 * state.bytes;
  std::erase_if(stream_blocks_, [&](std::uint64_t block) {
    const std::optional<Value> data = stream_->Block(block);
    if (data) context_.host.Send(group_, stream_peer_, BlockReply{stream_->id(), block, *data});
    return data || block < state.stored;
  });
  const bool failed = (state.end && !state.end->ok()) || peer.keep_after < checkpointer_.trimmed();
  if (failed || (!state.begun && stuck_)) {
    context_.services.reporter.Warning(
        "group ", group_, ": cannot stream a checkpoint to node ", stream_peer_, ": ",
        state.end && !state.end->ok() ? state.end->status().ToString()
                                      : "its state machines or its log are not at hand");
    Refuse(stream_peer_, peer);
  } else if (state.end && state.stored == state.blocks) {
    // Rare: a peer has all of a stream, and gets the manifest that proves it.
    peer.offered = state.end->value();
    peer.blocks.clear();
    Answer(stream_peer_, peer);
  }
}

void CatchUpServer::Stop() {
  peers_.clear();
  TendStream();
}

void CatchUpServer::OnBlockRequest(NodeId from, const BlockRequest& request, Time now) {
  if (stream_ && stream_peer_ == from && stream_->id() == request.checkpoint) {
    Renew(from, now);
    stream_->OnStored(request.stored);
    if (request.block == BlockRequest::kNone) return OfferStream();
    if (stream_blocks_.size() < kMaxWaitingBlocks) stream_blocks_.insert(request.block);
    return;
  }
  const auto peer = peers_.find(from);
  if (peer == peers_.end() || !peer->second.offered || supervisor_.suspect() ||
      peer->second.offered->encoded().digest() != request.checkpoint) {
    return context_.host.Send(group_, from, BlockReply{request.checkpoint, request.block, {}});
  }
  Peer& renewed = Renew(from, now);
  if (request.block >= renewed.offered->block_count()) return;
  if (renewed.blocks.size() < kMaxWaitingBlocks) renewed.blocks.insert(request.block);
  while (ServeBlock(from, renewed)) continue;
}

// False if there is none to serve, or no room.
bool CatchUpServer::ServeBlock(NodeId from, Peer& peer) {
  if (peer.blocks.empty() || !peer.offered) return false;
  std::shared_ptr<const Checkpoint> checkpoint = peer.offered;
  const std::size_t bytes = checkpoint->manifest().block_bytes;
  if (!context_.budgets.pages.TryTake(bytes)) return false;
  const std::uint64_t block = peer.blocks.extract(peer.blocks.begin()).value();
  context_.services.transfers.Post([this, pin = context_.host.Pin(group_), from, block, bytes,
                                    checkpoint = std::move(checkpoint)] {
    if (context_.services.halted) return;
    Result<Value> data = checkpoint->ReadBlock(context_.services.files, block);
    context_.host.Post(group_, [this, from, block, bytes, checkpoint, data = std::move(data)] {
      context_.budgets.pages.Return(bytes);
      SendBlock(from, *checkpoint, block, data);
    });
  });
  return true;
}

void CatchUpServer::SendBlock(NodeId to, const Checkpoint& checkpoint, std::uint64_t block,
                              const Result<Value>& data) {
  BlockReply reply{checkpoint.encoded().digest(), block, {}};
  if (data.ok()) {
    reply.data = data.value();
  } else {
    context_.services.reporter.Error("group ", group_,
                                     ": cannot send a checkpoint: ", data.status());
    // Rare: a checkpoint that is being sent cannot be read.
    checkpointer_.OnDamaged(checkpoint, data.status());
    std::erase_if(peers_,
                  [&](const auto& peer) { return peer.second.offered.get() == &checkpoint; });
  }
  context_.host.Send(group_, to, std::move(reply));
}

PeerNeeds CatchUpServer::Advance(const Applier::Progress& progress, Time now) {
  const bool halted = progress.halted();
  executed_ = halted ? checkpointer_.instance() : progress.whole_instances();
  stuck_ = (halted ? !checkpointer_.CanCopyWhileHalted() : !progress.retrying.ok()) ||
           !context_.peers.IsUp(context_.settings.self);
  // A checkpoint is of no use without the log that follows it.
  std::erase_if(peers_, [&](const auto& entry) {
    const Peer& peer = entry.second;
    if (supervisor_.suspect() && (peer.waiting || peer.offered)) return true;
    return now >= peer.expires || (!peer.waiting && peer.keep_after < checkpointer_.trimmed());
  });
  TendStream();
  PeerNeeds needs;
  if (stream_ && !stream_->state().begun) needs.stream = stream_;
  for (auto& [id, peer] : peers_) {
    if (peer.waiting && !(stream_ && id == stream_peer_)) Answer(id, peer);
    ServePage(id, peer);
    while (ServeBlock(id, peer)) continue;
    if (peer.waiting && !checkpointer_.copy_too_large()) {
      needs.checkpoint = true;
      needs.at_least = std::max(needs.at_least, peer.request.at_least);
    }
    needs.transferring |= peer.offered != nullptr;
    if (needs.peer == NodeId{} || peer.keep_after < needs.keep_after) {
      needs.peer = id;
      needs.keep_after = peer.keep_after;
      needs.allowance = peer.allowance;
    }
  }
  return needs;
}

}  // namespace synod
