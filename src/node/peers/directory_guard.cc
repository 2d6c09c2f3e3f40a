#include "node/peers/directory_guard.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "synod/transport.h"

namespace synod {
namespace {

// Release 1.0 says only whether it has a master in each of its groups.
Need NeedOf(const Heartbeat& heartbeat) {
  if (heartbeat.software.release != 0) return heartbeat.need;
  return heartbeat.fit && heartbeat.whole && !heartbeat.behind ? Need::kSpare : Need::kNeeded;
}

}  // namespace

DirectoryGuard::DirectoryGuard(FoundDirectory found, const Identity& identity,
                               const Options& options, const QuorumIndex& quorums,
                               Reporter reporter, Time now)
    : lineage_(std::move(found.lineage)),
      fingerprint_(found.fingerprint),
      unreadable_(std::move(found.unreadable)),
      identity_(identity),
      options_(options),
      quorums_(quorums),
      reporter_(std::move(reporter)),
      lease_(options.lease),
      started_(now),
      founded_at_(lineage_.founded_at) {
  if (!unreadable_.ok()) {
    Enter(Standing::kUnreadable);
  } else if (!lineage_.fork.empty()) {
    Enter(Standing::kForked);
  } else if (!lineage_.old_copy.empty()) {
    Enter(Standing::kOldCopy);
  } else if (identity.roster.empty()) {
    Enter(Standing::kTrusted);
  }
}

void DirectoryGuard::Enter(Standing standing) {
  standing_ = standing;
  quiet_since_.reset();
  if (!trusted()) return reporter_.Error(Describe().message());
  changed_ |= std::exchange(lineage_.fingerprint, fingerprint_) != fingerprint_;
}

Status DirectoryGuard::Describe() const {
  const std::string& directory = options_.data_dir;
  constexpr const char* kWaits =
      ". This node takes no part until its peers show that they can do without it";
  switch (standing_) {
    case Standing::kTrusted:
      break;
    case Standing::kUnconfirmed:
      if (lineage_.fingerprint == fingerprint_) {
        return Error(StatusCode::kNotReady,
                     "this node has just started, and waits to hear its peers");
      }
      return Error(
          StatusCode::kNotReady, directory, " has been copied or moved, so this node takes no ",
          "part until enough peers confirm that it is the latest copy. If they are gone and it ",
          "is, call TrustDirectory or run 'synodctl trust'");
    case Standing::kOldCopy:
      return Error(StatusCode::kNotMember, directory,
                   " is an old copy or a clone: ", lineage_.old_copy, kWaits,
                   ", and is then readmitted");
    case Standing::kUnreadable:
      return Error(StatusCode::kCorruption, "the log in ", directory,
                   " is damaged beyond repair: ", unreadable_.message(), kWaits,
                   ". It then sets the log aside, and is readmitted");
    case Standing::kForked:
      return Error(
          StatusCode::kForeignDirectory,
          "this node has stopped serving, and keeps its data: ", lineage_.fork,
          ". To rejoin the others, move ", directory,
          " and its state machines' files away and start it again. If this node's history is "
          "the one to keep, stop the others, and call TrustDirectory or run 'synodctl trust'");
  }
  return Status::Ok();
}

void DirectoryGuard::Inspect(const Envelope& envelope, Time now) {
  const std::uint64_t cluster = envelope.cluster;
  if (cluster == 0 || envelope.from == identity_.node) return;
  // A node that knows no cluster is about to adopt this one, and may be a copy from before that.
  if (cluster_ == 0) cluster_ = ClusterIdOf(identity_.roster);
  if (cluster_ != 0 && cluster != cluster_) {
    if (envelope.heartbeat) InspectOtherCluster(envelope, *envelope.heartbeat);
    return;
  }
  // Without syncs, what peers have seen may be lost in a power cut.
  if (!options_.unsafe_disable_sync && !lineage_.Includes(envelope.seen)) {
    // Rare: a peer shows that this directory is an old copy.
    MarkOldCopy(Text("node ", envelope.from, " has seen it go further, in its start number ",
                     envelope.seen.start_count));
  }
  if (envelope.heartbeat && founded_at_ == 0) founded_at_ = envelope.heartbeat->founded_at;
  if (!envelope.heartbeat && !envelope.heartbeat_reply) return;
  if (trusted() || (!peers_.contains(envelope.from) && peers_.size() >= kMaxNodes)) return;

  Peer& peer = peers_[envelope.from];
  if (peer.directory != envelope.directory) peer = {envelope.directory};
  peer.answered |= IsReplyTo(identity_, envelope);
  if (const auto& heartbeat = envelope.heartbeat) {
    peer.need = NeedOf(*heartbeat);
    peer.heard_until = heartbeat->stopping ? Time{} : now + lease_;
    peer.reaches = heartbeat->Reached();
  }
}

// A node that lost its directory and then founded a second cluster is still a member of the first.
// It stops serving when it meets the first, with two exceptions:
// - Several founders have replaced the first cluster on purpose, so they stop only if that one
//   still has a majority.
// - If each cluster counts the other's node as a member, only the younger one stops.
void DirectoryGuard::InspectOtherCluster(const Envelope& envelope, const Heartbeat& heartbeat) {
  const bool claimed = heartbeat.software.release != 0 ? heartbeat.need >= Need::kSpare
                                                       : heartbeat.roster.contains(identity_.node);
  if (!claimed || lineage_.founded_at == 0) return;
  if (identity_.roster.size() > 1 && NeedOf(heartbeat) != Need::kSpare) return;
  if (quorums_.Includes(envelope.from) && lineage_.founded_at < heartbeat.founded_at) return;
  // Rare: a wiped founder meets the cluster that it had before.
  MarkForked(Text("it has founded a second cluster named \"", identity_.cluster_name,
                  "\", since node ", envelope.from, " of the first still has node ", identity_.node,
                  " as a member"));
}

bool DirectoryGuard::HasAnswered(NodeId node) const {
  const auto peer = peers_.find(node);
  return node == identity_.node || (peer != peers_.end() && peer->second.answered);
}

bool DirectoryGuard::AnySays(Need need, Time now) const {
  return std::ranges::any_of(peers_, [&](const auto& entry) {
    return entry.second.need == need && now < entry.second.heard_until;
  });
}

void DirectoryGuard::Refresh(Time now) {
  if (trusted()) return peers_.clear();
  if (!quiet_since_) quiet_since_ = now;
  if (standing_ != Standing::kUnconfirmed) return;
  const bool all_answered = quorums_.EveryNode([&](NodeId node) { return HasAnswered(node); });
  const bool waited = now >= started_ + lease_;
  if (!all_answered && !waited) return;
  if (lineage_.fingerprint == fingerprint_) return Enter(Standing::kTrusted);
  if (CopyIsConfirmed(now)) {
    // Rare: peers confirm a directory that has been moved.
    reporter_.Info(options_.data_dir, " has been copied or moved, and no peer knows a later copy");
    Enter(Standing::kTrusted);
  } else if (waited && !std::exchange(warned_, true)) {
    reporter_.Warning(Describe().message());
  }
}

// Whatever a later copy has helped to choose, some majority knows of that copy. So the voters that
// have not answered must be too few to make one with it. The members may have changed while this
// node was down. Then a member says whether those that it reaches are a majority without this node.
bool DirectoryGuard::CopyIsConfirmed(Time now) const {
  const auto witness = [&](NodeId voter, DirectoryId directory) -> const Peer* {
    const auto peer = peers_.find(voter);
    const bool counts =
        peer != peers_.end() && peer->second.answered && peer->second.directory == directory;
    return counts ? &peer->second : nullptr;
  };
  const auto vouches = [&](const auto& seat) {
    const Peer* peer = witness(seat.first, seat.second);
    return peer != nullptr && now < peer->heard_until && peer->need != Need::kNoGroups &&
           std::ranges::all_of(peer->reaches, [&](NodeId node) { return HasAnswered(node); });
  };
  const bool needed = AnySays(Need::kNeeded, now);
  return quorums_.EveryRoster([&](const Roster& voters) {
    if (!voters.contains(identity_.node) || voters.size() == 1) return true;
    const auto silent = std::ranges::count_if(
        voters, [&](const auto& seat) { return witness(seat.first, seat.second) == nullptr; });
    return static_cast<std::size_t>(silent) <= voters.size() / 2 ||
           (!needed && std::ranges::any_of(voters, vouches));
  });
}

// After a lease the peers have noticed that this node is out, and each live one has been heard.
bool DirectoryGuard::MayGiveUp(const ClusterRoster& roster, Time now) const {
  if (standing_ != Standing::kOldCopy && standing_ != Standing::kUnreadable) return false;
  if (!quiet_since_ || now < *quiet_since_ + lease_ || AnySays(Need::kNeeded, now)) return false;
  if (AnySays(Need::kSpare, now)) return true;
  // This node may be in no group at all, but only all its peers together can tell.
  const auto is_heard = [&](NodeId node) {
    const auto peer = peers_.find(node);
    return node == identity_.node || (peer != peers_.end() && now < peer->second.heard_until);
  };
  if (!AnySays(Need::kUnshared, now)) return false;
  // Among many nodes some are always down, and they are not replaced while too many are out.
  if (roster.version != 0) {
    int lead = 0;
    for (const auto& [id, node] : roster.nodes) {
      if (node.state != NodeState::kDead) lead += is_heard(id) ? 1 : -1;
    }
    return lead > 0;
  }
  return std::ranges::all_of(options_.members, is_heard, &Member::id) &&
         std::ranges::all_of(identity_.addresses, is_heard, [](auto& in) { return in.first; });
}

void DirectoryGuard::OnRenewed() {
  SYNOD_CHECK(standing_ == Standing::kOldCopy);
  lineage_.directory = identity_.directory;
  lineage_.old_copy.clear();
  lineage_.founded_at = 0;
  changed_ = true;
  Enter(Standing::kTrusted);
}

void DirectoryGuard::OnSetAside() {
  if (standing_ == Standing::kUnreadable) Enter(Standing::kTrusted);
}

void DirectoryGuard::OnFounded(std::chrono::system_clock::time_point now) {
  const auto since = std::chrono::duration_cast<std::chrono::microseconds>(now.time_since_epoch());
  founded_at_ = lineage_.founded_at = std::max<std::int64_t>(since.count(), 1);
  changed_ = true;
}

// An unreadable log is given up anyway, and the lineage is already that of the next one.
void DirectoryGuard::MarkOldCopy(const std::string& why) {
  if (!lineage_.old_copy.empty() || standing_ == Standing::kUnreadable) return;
  lineage_.old_copy = why;
  changed_ = true;
  if (standing_ != Standing::kForked) Enter(Standing::kOldCopy);
}

void DirectoryGuard::MarkForked(const std::string& why) {
  if (standing_ == Standing::kForked) return;
  lineage_.fork = why;
  changed_ = true;
  Enter(Standing::kForked);
}

void DirectoryGuard::Trust() {
  if (standing_ != Standing::kUnconfirmed && standing_ != Standing::kForked) return;
  reporter_.Warning("an operator has vouched for ", options_.data_dir);
  lineage_.fork.clear();
  changed_ = true;
  Enter(lineage_.old_copy.empty() ? Standing::kTrusted : Standing::kOldCopy);
}

std::optional<Record> DirectoryGuard::TakeChange() {
  if (!std::exchange(changed_, false)) return std::nullopt;
  return LineageRecord(lineage_);
}

}  // namespace synod
