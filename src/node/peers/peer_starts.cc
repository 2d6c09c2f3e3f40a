#include "node/peers/peer_starts.h"

#include "base/check.h"

namespace synod {

void PeerStarts::Meet(NodeId node) {
  const bool is_new = starts_.try_emplace(node).second;
  SYNOD_CHECK(is_new);
}

void PeerStarts::Forget(NodeId node) {
  const bool was_known = starts_.erase(node) != 0;
  SYNOD_CHECK(was_known);
}

PeerStarts::Sender PeerStarts::Identify(const Envelope& envelope) const {
  const Start* start = Find(envelope.from);
  if (start == nullptr) return Sender::kNoPeer;
  if (envelope.directory != start->directory || envelope.start_count != start->count ||
      envelope.start != start->token) {
    return Sender::kOtherStart;
  }
  return start->stopped ? Sender::kStopped : Sender::kBelieved;
}

// The sender has to answer a heartbeat that was sent after the last start was believed. So it is at
// the node's address, which a twin is not, and has found itself to be no old copy. Release 1.0
// checks nothing, so the starts of one of its directories go by their count.
bool PeerStarts::HasProvedItself(const Envelope& envelope) const {
  const Start& last = starts_.at(envelope.from);
  if (IsFromRelease10(envelope)) {
    return envelope.directory != last.directory || envelope.start_count > last.count;
  }
  return IsReplyTo(self_, envelope) && envelope.heartbeat_reply->number > last.believed_after &&
         memory_.Accepts(envelope, *envelope.heartbeat_reply);
}

void PeerStarts::Believe(const Envelope& envelope, std::uint64_t own_heartbeat) {
  SYNOD_CHECK(Identify(envelope) == Sender::kOtherStart);
  Start& start = starts_.at(envelope.from);
  SYNOD_CHECK(own_heartbeat >= start.believed_after);
  start = {.directory = envelope.directory,
           .count = envelope.start_count,
           .id = StartIdOf(envelope.directory, envelope.start_count),
           .token = envelope.start,
           .believed_after = own_heartbeat};
}

bool PeerStarts::OnHeartbeat(NodeId node, std::uint64_t number) {
  Start& start = starts_.at(node);
  SYNOD_CHECK(!start.stopped);
  if (number <= start.last_heartbeat) return false;
  start.last_heartbeat = number;
  return true;
}

}  // namespace synod
