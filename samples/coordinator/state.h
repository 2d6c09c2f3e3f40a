// All that is replicated, and how commands change it. Deterministic, and not thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "coordinator/command.h"
#include "coordinator/tree.h"
#include "synod/digest.h"
#include "synod/snapshot.h"

namespace coordinator {

struct Session {
  std::string password;
  std::int32_t timeout_ms = 0;
  Epoch epoch = 0;                 // Of the only connection that may write.
  std::int64_t next_sequence = 0;  // Of the only batch that may come next.
  std::int64_t renewals = 0;       // Rises with every command that shows its client to be alive.
};

struct State {
  Zxid zxid = 0;  // Of the last change.
  SessionId last_session = 0;
  Epoch last_epoch = 0;
  std::map<SessionId, Session> sessions;
  Tree tree;
  std::uint64_t cluster = 0;  // That of the last NewCluster.

  // A batch that may create containers and TTL nodes has run, so release 1.0 cannot come back.
  bool allows_expiring_nodes = false;
};

// Where and when a command was chosen.
struct Stamp {
  std::int64_t time_ms = 0;
  std::uint64_t instance = 0;
};

// Tells the connections of this server what a command does, step by step. It cannot change that.
class Audience {
 public:
  virtual ~Audience() = default;

  // The connection's next write is about to be applied.
  virtual void BeforeWrite(Epoch epoch) = 0;
  virtual void OnChange(const Change& change) = 0;
  virtual void AfterWrite(Epoch epoch, Error error, std::string_view reply) = 0;

  // No more writes of the connection will be applied.
  virtual void OnRefused(Epoch epoch, Error why) = 0;
  virtual void OnExpired(Epoch epoch) = 0;
};

// A malformed command does nothing. The result is empty, except that an Attach which succeeds gives
// the session and the epoch.
std::string Apply(State& state, std::string_view command, Stamp stamp, Audience& audience);

// Removes containers and TTL nodes whose deadlines have come, each with a zxid of its own. It
// leaves some for the next call if there are many.
void DeleteExpiredNodes(State& state, std::int64_t time_ms, Audience& audience);

// These two take time for each session and each page of nodes, but none for their contents.
synod::Snapshot Freeze(State& state);
synod::Digest FreezeDigest(State& state);

synod::Result<State> LoadState(synod::SnapshotReader& in);

}  // namespace coordinator
