#pragma once

#include <cstdint>
#include <optional>

#include "base/time.h"
#include "node/datadir/lineage.h"

namespace synod {

// Raises the progress of the data directory. A record of it, a stamp, follows promises and votes.
// A start makes its first stamp when a peer first asks, and tells nothing before that is synced. So
// the lineage shows which starts a peer may remember. Loop only.
class ProgressStamper {
 public:
  // `lineage` must outlive it. Stamps are at least `interval` apart.
  ProgressStamper(Lineage& lineage, Duration interval) : lineage_(lineage), interval_(interval) {}

  // What peers may remember. Only synced progress counts, so no power cut makes an old copy.
  std::optional<std::uint64_t> synced() const { return synced_; }

  void OnAsked() { asked_ = true; }
  void OnVotes() { unstamped_ = true; }  // Promises or votes are being written.

  struct Stamp {
    Record record;
    bool urgent;  // The first needs a sync of its own.
  };
  std::optional<Stamp> TakeStamp(Time now);
  void OnStamped(Ticket ticket) { ticket_ = ticket; }  // The append that took the stamp.
  void OnSynced(Ticket synced);

 private:
  Lineage& lineage_;
  const Duration interval_;

  bool asked_ = false;
  bool unstamped_ = true;  // The start itself, or votes since the last stamp.
  Time stamp_at_{};
  Ticket ticket_ = 0;  // Not zero while a stamp is unsynced.
  std::optional<std::uint64_t> synced_;
};

}  // namespace synod
