#include "node/peers/peer_memory.h"

#include <algorithm>

#include "synod/transport.h"

namespace synod {
namespace {

constexpr std::ptrdiff_t kDirectoriesPerNode = 3;  // A twin must not push the true one out.
constexpr std::size_t kMaxSightings = kDirectoriesPerNode * kMaxNodes;

}  // namespace

Sightings::const_iterator PeerMemory::Find(NodeId node, DirectoryId directory) const {
  return std::ranges::find_if(sightings_, [&](const auto& entry) {
    return entry.first == node && entry.second.directory == directory;
  });
}

Sighting PeerMemory::Of(NodeId node) const {
  const auto found = std::ranges::find(sightings_.rbegin(), sightings_.rend(), node,
                                       &Sightings::value_type::first);
  return found == sightings_.rend() ? Sighting{} : found->second;
}

void PeerMemory::Prefer(NodeId node, DirectoryId directory) {
  const auto found = sightings_.begin() + (Find(node, directory) - sightings_.cbegin());
  if (found != sightings_.end()) std::rotate(found, found + 1, sightings_.end());
}

bool PeerMemory::Accepts(const Envelope& envelope, const HeartbeatReply& reply) const {
  const auto found = Find(envelope.from, envelope.directory);
  return found == sightings_.end() || found->second.start == envelope.start ||
         found->second == reply.checked;
}

void PeerMemory::OnReply(const Envelope& envelope, const HeartbeatReply& reply) {
  if (!reply.progress) return;
  const NodeId node = envelope.from;
  Prefer(node, envelope.directory);
  if (Find(node, envelope.directory) == sightings_.end()) {
    const auto node_of = &Sightings::value_type::first;
    if (std::ranges::count(sightings_, node, node_of) == kDirectoriesPerNode) {
      sightings_.erase(std::ranges::find(sightings_, node, node_of));
    }
    if (sightings_.size() >= kMaxSightings) sightings_.erase(sightings_.begin());
    sightings_.emplace_back(node, Sighting{});
  }
  Sighting& last = sightings_.back().second;
  if (last.start == envelope.start && last.progress >= *reply.progress) return;
  if (last.start != envelope.start) {
    urgent_ = true;
    unsynced_[node] = 0;
  }
  changed_ = true;
  last = {envelope.directory, envelope.start_count, envelope.start, *reply.progress};
}

bool PeerMemory::HasStored(const Envelope& envelope) const {
  const auto found = Find(envelope.from, envelope.directory);
  return found != sightings_.end() && found->second.start == envelope.start &&
         !unsynced_.contains(envelope.from);
}

std::optional<PeerMemory::Change> PeerMemory::TakeChange(Time now, bool closing) {
  if (!changed_ || (!urgent_ && !closing && now < store_at_)) return std::nullopt;
  changed_ = false;
  store_at_ = now + store_interval_;
  return Change{SightingsRecord(sightings_), std::exchange(urgent_, false)};
}

void PeerMemory::OnAppended(Ticket ticket) {
  for (auto& [node, appended] : unsynced_) {
    if (appended == 0) appended = ticket;
  }
}

bool PeerMemory::OnSynced(Ticket synced) {
  const auto is_synced = [&](const auto& in) { return in.second != 0 && in.second <= synced; };
  return !unsynced_.empty() && std::erase_if(unsynced_, is_synced) != 0;
}

}  // namespace synod
