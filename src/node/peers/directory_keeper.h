#pragma once

#include <utility>

#include "node/peers/directory_guard.h"
#include "node/peers/peer_memory.h"
#include "node/peers/progress_stamper.h"
#include "node/runtime.h"

namespace synod {

// Carries out what the DirectoryGuard decides: it stores the lineage and the sightings of peers,
// and gives up a directory that has forgotten votes. Loop only.
class DirectoryKeeper {
 public:
  // All of these outlive it.
  struct Surroundings {
    const Runtime& runtime;
    const Reporter& reporter;
    Identity& identity;
    DirectoryGuard& guard;
    ProgressStamper& stamper;
    PeerMemory& memory;
    Log& log;
  };

  // `set_aside` is as in Recovery. `post` runs a task in a round, from any thread.
  DirectoryKeeper(const Surroundings& around, Function<Status()> set_aside,
                  Function<void(Task)> post)
      : around_(around), set_aside_(std::move(set_aside)), post_(std::move(post)) {}

  // Before the round's input. True if a peer's start has become durable.
  bool OnSynced(Ticket synced);

  // Before the groups run. True if the identity has a new directory id, which has been appended.
  bool Advance(const ClusterRoster& roster, Time now);

  // After the round's append. `voted` if that holds promises or votes.
  void Store(bool voted, Time now);

  // Once the loop has halted.
  void Close();

 private:
  void SetAside();

  const Surroundings around_;
  Function<Status()> set_aside_;
  Function<void(Task)> post_;
  Time set_aside_at_{};  // When the log may next be set aside. kNever once that has begun.
};

}  // namespace synod
