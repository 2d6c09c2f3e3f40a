#include "node/peers/seat_check.h"

#include <algorithm>
#include <utility>

namespace synod {

SeatCheck::SeatCheck(const Identity& identity, const QuorumIndex& quorums, const PeerStarts& starts,
                     const FailureDetector& detector, Reporter reporter, Duration lease, Time now)
    : identity_(identity),
      quorums_(quorums),
      starts_(starts),
      detector_(detector),
      reporter_(std::move(reporter)),
      lease_(lease),
      new_directory_(identity.roster.empty()),
      listen_until_(now + lease) {}

// A peer that cannot vote may not know its groups. One that was down when this node started on its
// own directory may know them as they were long ago.
void SeatCheck::OnHeartbeat(NodeId node, const Heartbeat& heartbeat, Time now) {
  const auto last = claims_.find(node);
  if (!heartbeat.fit || (last != claims_.end() && last->second == 0)) return;
  const bool late = last == claims_.end() && !new_directory_ && now >= listen_until_;
  const bool held = quorums_.VotesBeside(identity_.node, node, heartbeat.seats);
  claims_[node] = late || held ? 0 : heartbeat.seats;
}

void SeatCheck::Refresh(Time now) {
  if (identity_.roster.empty()) listen_until_ = now + lease_;
  status_ = Judge(now);
  if (status_.code() == StatusCode::kNotMember && !std::exchange(warned_, true)) {
    reporter_.Warning(status_.message());
  } else if (warned_ && std::ranges::all_of(claims_, [](auto& in) { return in.second == 0; })) {
    warned_ = false;
    reporter_.Warning("this node has been readmitted: it holds every group that lists it");
  }
}

Status SeatCheck::Judge(Time now) const {
  const auto founder = identity_.roster.find(identity_.node);
  if (founder != identity_.roster.end() && founder->second == identity_.directory) {
    return Status::Ok();
  }
  const bool listening = now < listen_until_;
  for (const auto& [node, seats] : claims_) {
    if (seats == 0 || !detector_.IsHeard(node, now)) continue;
    // An old directory may only have missed a change, which it soon hears of.
    if (listening && !new_directory_) break;
    return {StatusCode::kNotMember,
            "this node has lost its data directory, and waits to be readmitted"};
  }
  const auto has_agreed = [&](const auto& peer) {
    const auto claim = claims_.find(peer.first);
    return claim != claims_.end() && claim->second == 0;
  };
  if (!listening || std::ranges::all_of(starts_.all(), has_agreed)) return Status::Ok();
  return {StatusCode::kNotReady, "this node has yet to hear from its peers which groups list it"};
}

}  // namespace synod
