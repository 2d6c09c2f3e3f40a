#include "group/catch_up_server.h"

#include <utility>

namespace synod {
namespace {

constexpr std::size_t kMaxWaitingBlocks = 16;

}  // namespace

CatchUpServer::Peer& CatchUpServer::Renew(NodeId peer, Time now) {
  Peer& renewed = peers_[peer];
  renewed.expires = now + context_.checkpoint_settings.transfer_timeout;
  return renewed;
}

void CatchUpServer::OnFetch(NodeId from, InstanceId first, Time now) {
  if (first <= checkpointer_.trimmed()) return SendPage(from, first, std::vector<Value>());
  Peer& peer = Renew(from, now);
  if (!peer.offered || first > peer.offered->instance()) peer = {peer.expires, first - 1};
  peer.page = first;
  ServePage(from, peer);
}

void CatchUpServer::ServePage(NodeId from, Peer& peer) {
  if (peer.page == 0 || !context_.pages.TryTake(context_.settings.page_bytes)) return;
  const InstanceId first = std::exchange(peer.page, 0);
  context_.host.ReadPage(group_, first, instance_.chosen().instance,
                         [this, from, first](Result<std::vector<Value>> values) {
                           context_.pages.Return(context_.settings.page_bytes);
                           SendPage(from, first, std::move(values));
                         });
}

void CatchUpServer::SendPage(NodeId to, InstanceId first, Result<std::vector<Value>> values) {
  Fetched reply{first, {}, instance_.chosen()};
  if (values.ok()) reply.values = std::move(values.value());
  reply.trimmed = reply.values.empty() && first <= checkpointer_.trimmed();
  if (reply.values.empty() && !reply.trimmed) {
    context_.reporter.Error("group ", group_, ": cannot read instance ", first, " for node ", to,
                            ": ", values.status());
  }
  if (first + reply.values.size() > reply.chosen.instance)
    peers_.erase(to);  // That is all there is.
  context_.host.Send(group_, to, Message(std::move(reply)));
}

void CatchUpServer::OnCheckpointRequest(NodeId from, Time now) {
  // The request was meant for a data directory that has been lost since.
  if (checkpointer_.trimmed() == 0) {
    return context_.host.Send(group_, from, CheckpointOffer{CheckpointOffer::kRefused});
  }
  Peer& peer = Renew(from, now);
  peer.waiting = true;
  Answer(from, peer);
  if (!peer.waiting) return;
  peer.keep_after = checkpointer_.instance();
  context_.host.Send(group_, from, CheckpointOffer{CheckpointOffer::kPreparing});
}

// The same offer is made again while it stands, so that a transfer can resume.
void CatchUpServer::Answer(NodeId id, Peer& peer) {
  if (!peer.offered) peer.offered = checkpointer_.Offerable();
  if (!peer.offered && checkpointer_.failure().ok() && !stuck_) return;
  peer.waiting = false;
  if (!peer.offered) {
    peer.expires = {};
    return context_.host.Send(group_, id, CheckpointOffer{CheckpointOffer::kRefused});
  }
  peer.keep_after = peer.offered->instance();
  if (context_.peers.IsCongested(id)) return;
  context_.host.Send(group_, id, CheckpointOffer{CheckpointOffer::kReady, peer.offered->encoded()});
}

void CatchUpServer::OnBlockRequest(NodeId from, const BlockRequest& request, Time now) {
  const auto peer = peers_.find(from);
  if (peer == peers_.end() || !peer->second.offered ||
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
  if (peer.blocks.empty()) return false;
  std::shared_ptr<const Checkpoint> checkpoint = peer.offered;
  const std::size_t bytes = checkpoint->manifest().block_bytes;
  if (!context_.pages.TryTake(bytes)) return false;
  const std::uint64_t block = peer.blocks.extract(peer.blocks.begin()).value();
  context_.transfers.Post([this, from, block, bytes, checkpoint = std::move(checkpoint)] {
    if (context_.halted) return;
    Result<Value> data = checkpoint->ReadBlock(context_.files, block);
    context_.host.Post(group_, [this, from, block, bytes, checkpoint, data = std::move(data)] {
      context_.pages.Return(bytes);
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
    context_.reporter.Error("group ", group_, ": cannot send a checkpoint: ", data.status());
    // Rare: a checkpoint that is being sent cannot be read.
    checkpointer_.OnDamaged(checkpoint);
    std::erase_if(peers_,
                  [&](const auto& peer) { return peer.second.offered.get() == &checkpoint; });
  }
  context_.host.Send(group_, to, std::move(reply));
}

PeerNeeds CatchUpServer::Advance(const Applier::Progress& progress, Time now) {
  stuck_ = !progress.retrying.ok() || !context_.peers.IsUp(context_.settings.self);
  // A checkpoint is of no use without the log that follows it.
  std::erase_if(peers_, [&](const auto& entry) {
    const Peer& peer = entry.second;
    return now >= peer.expires || (!peer.waiting && peer.keep_after < checkpointer_.trimmed());
  });
  PeerNeeds needs;
  for (auto& [id, peer] : peers_) {
    if (peer.waiting) Answer(id, peer);
    ServePage(id, peer);
    while (ServeBlock(id, peer)) continue;
    needs.checkpoint |= peer.waiting;
    needs.transferring |= peer.offered != nullptr;
    if (needs.peer == NodeId{} || peer.keep_after < needs.keep_after) {
      needs.peer = id;
      needs.keep_after = peer.keep_after;
    }
  }
  return needs;
}

}  // namespace synod
