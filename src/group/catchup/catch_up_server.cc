#include "group/catchup/catch_up_server.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/check.h"

namespace synod {

CatchUpServer::CatchUpServer(GroupId group, const GroupSettings& settings, const Services& services,
                             Scheduler& scheduler, GroupLog& log, const Messenger& messenger,
                             const PeerView& peer_view, Budget& pages, ConcurrencyLimiter& streams,
                             const Instance& instance, CheckpointStore& store,
                             const CheckpointTaker& taker, const ExecutionSupervisor& supervisor)
    : group_(group),
      settings_(settings),
      services_(services),
      scheduler_(scheduler),
      log_(log),
      messenger_(messenger),
      peer_view_(peer_view),
      pages_(pages),
      instance_(instance),
      store_(store),
      taker_(taker),
      supervisor_(supervisor),
      stream_(group, settings, services, scheduler, messenger, streams) {}

CatchUpServer::Peer& CatchUpServer::Renew(NodeId peer, Time now) {
  Peer& renewed = peers_[peer];
  renewed.expires = now + settings_.checkpoints.transfer_timeout;
  return renewed;
}

void CatchUpServer::OnFetch(NodeId from, InstanceId first, Time now) {
  if (first <= store_.trimmed()) return SendPage(from, first, std::vector<Value>());
  // A peer that rebuilds is renewed only by requests for its checkpoint, and not by fetches.
  const auto known = peers_.find(from);
  Peer& peer =
      known != peers_.end() && known->second.is_rebuilding() ? known->second : Renew(from, now);
  if (!peer.is_rebuilding() && (!peer.offered || first > peer.offered->instance())) {
    peer = {peer.expires, first - 1, peer.allowance};
  }
  peer.page = first;
  ServePage(from, peer);
}

void CatchUpServer::ServePage(NodeId from, Peer& peer) {
  if (peer.page == 0 || !pages_.TryTake(settings_.page_bytes)) return;
  const InstanceId first = std::exchange(peer.page, 0);
  log_.ReadPage(group_, first, instance_.chosen().instance,
                [this, from, first](Result<std::vector<Value>> values) {
                  pages_.Return(settings_.page_bytes);
                  SendPage(from, first, std::move(values));
                });
}

void CatchUpServer::SendPage(NodeId to, InstanceId first, Result<std::vector<Value>> values) {
  Fetched reply{first, {}, instance_.chosen()};
  if (values.ok()) reply.values = std::move(values.value());
  reply.trimmed = reply.values.empty() && first <= store_.trimmed();
  if (reply.values.empty() && !reply.trimmed && values.status().code() != StatusCode::kCorruption) {
    services_.reporter.Error("group ", group_, ": cannot read instance ", first, " for node ", to,
                             ": ", values.status());
  }
  const auto peer = peers_.find(to);
  const bool is_all = first + reply.values.size() > reply.chosen.instance;
  if (peer != peers_.end() && !peer->second.is_rebuilding()) {
    // A page that is damaged is not kept for the peer. Two replicas with the same damaged value
    // would each keep the other from trimming it.
    const bool in_vain = values.status().code() == StatusCode::kCorruption &&
                         !peer->second.waiting && !peer->second.offered;
    if (is_all || in_vain) peers_.erase(peer);
  }
  messenger_.Send(to, Message(std::move(reply)));
}

void CatchUpServer::OnCheckpointRequest(NodeId from, const CheckpointRequest& request, Time now) {
  // A peer asks for just any checkpoint only after it has found this log trimmed. If it is whole,
  // the request was meant for a directory that has been lost since. A suspect state is never sent.
  if ((store_.trimmed() == 0 && request.at_least == 0) || supervisor_.suspect()) {
    return messenger_.Send(from, CheckpointOffer{CheckpointOffer::kRefused});
  }
  Peer& peer = Renew(from, now);
  peer.request = request;
  peer.waiting = true;
  if (stream_.OnCheckpointRequest(from)) return;
  Answer(from, peer);
  if (!peer.waiting) return;
  peer.keep_after = store_.instance();
  messenger_.Send(from, CheckpointOffer{CheckpointOffer::kPreparing});
}

// The same offer is made again while it stands, so that a transfer can resume.
void CatchUpServer::Answer(NodeId id, Peer& peer) {
  SYNOD_CHECK(peer.waiting);
  const InstanceId at_least = peer.request.at_least;
  if (!peer.offered || peer.offered->instance() < at_least) {
    peer.offered = taker_.Offerable(at_least);
    peer.blocks.clear();  // They were numbered by another offer.
  }
  if (!peer.offered) {
    const bool too_large = taker_.copy_too_large() && !peer.request.takes_stream;
    if (!taker_.failure().ok() || stuck_ || executed_ < at_least || too_large) {
      Refuse(id, peer);
    }
    return;
  }
  peer.waiting = false;
  peer.keep_after = peer.offered->instance();
  // While a link that outruns the writes carries the checkpoint, the log grows by less than its
  // size. As much again covers the log from before, and the time to write and to store it.
  peer.allowance = 2 * peer.offered->bytes();
  if (peer_view_.IsCongested(id)) return;
  messenger_.Send(id, CheckpointOffer{CheckpointOffer::kReady, peer.offered->encoded()});
}

void CatchUpServer::Refuse(NodeId id, Peer& peer) {
  peer.waiting = false;
  peer.expires = {};
  messenger_.Send(id, CheckpointOffer{CheckpointOffer::kRefused});
}

// The first peer that waits gets a stream, if the disk has no room for a checkpoint.
void CatchUpServer::AdvanceStream() {
  if (stream_.is_open()) {
    const auto peer = peers_.find(stream_.peer());
    if (peer != peers_.end() && peer->second.waiting) return FeedStream(peer->first, peer->second);
    stream_.Cancel();
  }
  const auto next =
      std::ranges::find_if(peers_, [](const auto& entry) { return entry.second.waiting; });
  const bool needed = taker_.copy_too_large() && next != peers_.end();
  stream_.Open(needed ? std::optional(next->first) : std::nullopt);
}

// The peer is `waiting` until it has all of the stream, and is answered then.
void CatchUpServer::FeedStream(NodeId to, Peer& peer) {
  const CheckpointStream::State state = stream_.Feed();
  peer.keep_after = state.instance.value_or(store_.instance());
  peer.allowance = 2 * state.bytes;
  const bool failed = (state.end && !state.end->ok()) || peer.keep_after < store_.trimmed();
  if (failed || (!state.begun && stuck_)) {
    services_.reporter.Warning("group ", group_, ": cannot stream a checkpoint to node ", to, ": ",
                               state.end && !state.end->ok()
                                   ? state.end->status().ToString()
                                   : "its state machines or its log are not at hand");
    Refuse(to, peer);
  } else if (state.end && state.stored == state.blocks) {
    // Rare: a peer has all of a stream, and gets the manifest that proves it.
    peer.offered = state.end->value();
    peer.blocks.clear();
    Answer(to, peer);
  }
}

void CatchUpServer::Stop() {
  peers_.clear();
  stream_.Stop();
}

void CatchUpServer::OnBlockRequest(NodeId from, const BlockRequest& request, Time now) {
  if (stream_.OnBlockRequest(from, request)) {
    Renew(from, now);
    return;
  }
  const auto peer = peers_.find(from);
  if (peer == peers_.end() || !peer->second.offered || supervisor_.suspect() ||
      peer->second.offered->encoded().digest() != request.checkpoint) {
    return messenger_.Send(from, BlockReply{request.checkpoint, request.block, {}});
  }
  Peer& renewed = Renew(from, now);
  if (request.block >= renewed.offered->block_count()) return;
  if (renewed.blocks.size() < kMaxWaitingBlocks) renewed.blocks.insert(request.block);
  while (ServeBlock(from, renewed)) continue;
}

// False if the peer waits for no block, or the budget has no room.
bool CatchUpServer::ServeBlock(NodeId from, Peer& peer) {
  if (peer.blocks.empty() || !peer.offered) return false;
  std::shared_ptr<const Checkpoint> checkpoint = peer.offered;
  const std::size_t bytes = checkpoint->manifest().block_bytes;
  if (!pages_.TryTake(bytes)) return false;
  const std::uint64_t block = peer.blocks.extract(peer.blocks.begin()).value();
  services_.transfers.Post(
      [this, pin = scheduler_.Pin(group_), from, block, bytes, checkpoint = std::move(checkpoint)] {
        if (services_.halted) return;
        Result<Value> data = checkpoint->ReadBlock(services_.files, block);
        scheduler_.Post(group_, [this, from, block, bytes, checkpoint, data = std::move(data)] {
          pages_.Return(bytes);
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
    services_.reporter.Error("group ", group_, ": cannot send a checkpoint: ", data.status());
    // Rare: a checkpoint that is being sent cannot be read.
    store_.OnDamaged(checkpoint, data.status());
    std::erase_if(peers_,
                  [&](const auto& peer) { return peer.second.offered.get() == &checkpoint; });
  }
  messenger_.Send(to, std::move(reply));
}

PeerNeeds CatchUpServer::Advance(const Applier::Progress& progress, Time now) {
  const bool halted = progress.halted();
  executed_ = halted ? store_.instance() : progress.whole_instances();
  stuck_ = (halted ? !store_.CanBeCompleted() : !progress.retrying.ok()) ||
           !peer_view_.IsUp(settings_.self);
  // A checkpoint is of no use without the log that follows it.
  std::erase_if(peers_, [&](const auto& entry) {
    const Peer& peer = entry.second;
    if (supervisor_.suspect() && (peer.waiting || peer.offered)) return true;
    return now >= peer.expires || (!peer.waiting && peer.keep_after < store_.trimmed());
  });
  AdvanceStream();
  PeerNeeds needs;
  needs.stream = stream_.Unbegun();
  for (auto& [id, peer] : peers_) {
    if (peer.waiting && !stream_.SendsTo(id)) Answer(id, peer);
    ServePage(id, peer);
    while (ServeBlock(id, peer)) continue;
    if (peer.waiting && !taker_.copy_too_large()) {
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
