// What the replicas of one group say to each other. Any message may be lost, late or repeated.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "instance/types.h"

namespace synod {

// "Would you follow me?" It changes no state, so a node that cannot win disturbs nobody.
struct PreVote {
  std::uint64_t attempt = 0;
  Ballot released{};  // Whose successor the sender is, in case that release is still on its way.
};

struct PreVoteReply {
  std::uint64_t attempt = 0;
  bool willing = false;
  Ballot promised;
  Mark chosen;
};

// Asks for a promise over the whole log, and for the page of votes that starts at `from`.
struct Prepare {
  Ballot ballot;
  InstanceId from = 0;
  bool knows_lost_votes = false;  // A candidate of release 1.0 would take one for an empty value.
};

// Says nothing of the values through `chosen`: the candidate must learn those before it leads.
struct Promise {
  Ballot ballot;
  InstanceId from = 0;
  Mark chosen;
  std::vector<Vote> votes;
  bool more = false;  // Votes follow the last one here.
};

struct Accept {
  Ballot ballot;
  InstanceId instance = 0;
  Value value;
  Mark chosen;
};

// Every instance through `through` is synced here, accepted under `ballot` or known to be chosen.
struct Accepted {
  Ballot ballot;
  InstanceId through = 0;
  InstanceId chosen = 0;
  Epoch epoch;               // Of the sender's lease grants when it followed `ballot`.
  bool missing = false;      // In answer to a probe: the next Accept never arrived.
  bool ready = false;        // Its state machines have caught up, so it could be master at once.
  InstanceId last_vote = 0;  // Not zero if earlier ballots have left it votes beyond `through`.
  std::optional<Execution> execution{};  // In answer to a probe. Release 1.0 gives none.
};

// A chosen mark with no Accept to ride on. As a probe it also asks for an Accepted.
struct Announce {
  Ballot ballot;
  Mark chosen;
  InstanceId proposed = 0;
  bool probe = false;
  InstanceId term = 0;  // Where `ballot` has its term record. Zero from release 1.0.
};

// `ballot` is below `promised`, or the sender is bound to another master.
struct Reject {
  Ballot ballot;
  Ballot promised;
};

// Asks for the page of chosen values that starts at `from`.
struct Fetch {
  InstanceId from = 0;
  bool takes_vote = false;  // The sender can verify the value, so a mere vote for it will do.
};

struct Fetched {
  InstanceId from = 0;
  std::vector<Value> values;  // Empty if the sender has none to give.
  Mark chosen;
  bool trimmed = false;  // The sender has only a checkpoint for `from`.
  bool is_vote = false;  // The one value is not known to be chosen.
};

using Message = std::variant<PreVote, PreVoteReply, Prepare, Promise, Accept, Accepted, Announce,
                             Reject, Fetch, Fetched>;

}  // namespace synod
