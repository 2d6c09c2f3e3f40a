#pragma once

#include <map>
#include <optional>
#include <utility>

#include "base/time.h"
#include "node/datadir/lineage.h"
#include "node/wire/envelope.h"

namespace synod {

// Remembers how far each peer's directory has got. Every frame to a peer carries that, so an old
// copy finds out what it is from the first frame that reaches it. Loop only.
class PeerMemory {
 public:
  PeerMemory(Sightings sightings, Duration store_interval)
      : sightings_(std::move(sightings)), store_interval_(store_interval) {}

  // Of the directory with which `node` was last seen. Empty if there is none.
  Sighting Of(NodeId node) const;

  // The next frames to `node` are about this one of its directories, if that has been seen.
  void Prefer(NodeId node, DirectoryId directory);

  // Whether the start that sent this reply is the remembered one, or has shown that its directory
  // has been through the remembered one.
  bool Accepts(const Envelope& envelope, const HeartbeatReply& reply) const;

  // After Accepts.
  void OnReply(const Envelope& envelope, const HeartbeatReply& reply);

  // Whether the start that sent `envelope` is remembered, even after a power cut.
  bool HasStored(const Envelope& envelope) const;

  // A new start is stored at once, and progress once in an interval.
  struct Change {
    Record record;
    bool urgent;
  };
  std::optional<Change> TakeChange(Time now, bool closing = false);
  void OnAppended(Ticket ticket);  // The append that took the change.
  bool OnSynced(Ticket synced);    // True if that has stored a start.

 private:
  Sightings::const_iterator Find(NodeId node, DirectoryId directory) const;

  Sightings sightings_;
  const Duration store_interval_;
  std::map<NodeId, Ticket> unsynced_;  // The nodes with a new start. Zero until that is appended.
  bool changed_ = false;
  bool urgent_ = false;
  Time store_at_{};
};

}  // namespace synod
