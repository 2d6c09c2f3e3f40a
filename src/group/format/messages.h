// What the replicas of a group say to each other beside the protocol itself.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "instance/messages.h"
#include "synod/members.h"
#include "synod/status.h"

namespace synod {

// An encoded run of proposals, for the master to put in a batch.
struct Forward {
  Value run;
};

// Names all the reads that a node had taken by some moment.
struct ReadId {
  StartId start;
  std::uint64_t generation = 0;
};

struct ReadRequest {
  ReadId id;
};

// The reads that `id` names may be answered once `instance` is executed.
struct ReadReply {
  ReadId id;
  InstanceId instance = 0;
};

// Asks the master of `ballot` to hand the group to `to`. It is repeated until that has happened.
struct HandOverRequest {
  Ballot ballot;
  NodeId to;
};

// Asks for a checkpoint from which the sender could start. It is repeated until one is offered.
struct CheckpointRequest {
  InstanceId at_least = 0;  // Not zero if the sender rebuilds its state, and needs one this recent.
  bool takes_stream = false;  // Release 1.0 does not.
};

struct CheckpointOffer {
  // The numbers are sent.
  enum State : std::uint8_t { kRefused = 0, kPreparing = 1, kReady = 2, kStreaming = 3 };

  State state = kRefused;
  Value manifest{};

  // While streaming, the blocks of its one file can be requested in order, under this name. The
  // checkpoint is ready once the receiver has every block.
  std::uint64_t stream = 0;
  std::uint64_t block_bytes = 0;
};

// A checkpoint is named by its manifest's digest. A request for a block that the checkpoint does
// not have only keeps the offer standing.
struct BlockRequest {
  static constexpr std::uint64_t kNone = ~std::uint64_t{0};

  std::uint64_t checkpoint = 0;
  std::uint64_t block = 0;
  std::uint64_t stored = 0;  // How many blocks of a stream the sender has, from the first on.
};

struct BlockReply {
  std::uint64_t checkpoint = 0;
  std::uint64_t block = 0;
  Value data;  // Empty if the offer no longer stands.
};

// The sender's membership, encoded. It is empty from a node that does not hold the group.
struct MembersNotice {
  Value membership{};
  Mark chosen{};
  bool wants_answer = false;
  bool settled = false;  // As MembershipGossip::settled at the sender. Release 1.0 does not say.
};

// One step of placement. Any of the nodes may be zero.
struct Placing {
  NodeId add{};  // It arrives, and then takes the vote of `remove`.
  NodeId remove{};
  NodeId preferred{};  // As in Membership.
};

// What a caller wants of a group's members.
struct ChangeGoal {
  std::optional<MemberChange> change{};
  bool force = false;
  std::optional<std::uint64_t> if_version{};
  bool members_only = false;  // A change that needs its node to be a member skips the group if not.
  std::optional<Position> skip{};  // In place of `change`: see PNode::SkipCommand.
  bool all_can_skip = false;       // The caller's node knows that no member runs release 1.0.

  // Each of these two is in place of `change` too, and needs `if_version`.
  std::optional<Placing> placing{};
  std::shared_ptr<const std::string> roster{};  // As in Membership.

  bool destroys() const { return !change && !skip && !placing && !roster; }
};

// Asks the master of `ballot`, and no other, for a change. It is repeated until the answer is
// final.
struct ChangeRequest {
  Ballot ballot;
  std::uint64_t call = 0;
  ChangeGoal goal;
};

struct ChangeReply {
  std::uint64_t call = 0;
  Status status{};  // OK once the goal is reached. DeadlineExceeded says what is still awaited.
};

// See PNode::TellMaster.
struct NoteMessage {
  Smid smid;
  Value value;
};

// Asks the master to have the replicas compare their digests somewhere after this instance. It is
// repeated until that has begun. Like the next message, it is not sent to release 1.0.
struct CompareRequest {
  InstanceId after = 0;
};

struct MachineDigest {
  Smid smid;
  std::uint64_t version = 0;
  std::uint64_t hash = 0;
};

// The sender's final report on its state at the end of `instance`. There may be no digests.
struct DigestReport {
  InstanceId instance = 0;
  std::vector<MachineDigest> digests{};
  bool quarantined = false;  // Its state was known to be wrong already.
  bool wants_answer = false;
};

// For the receiving node itself, whether or not it holds the group: see node/routing. It is not
// sent to release 1.0.
struct RoutingMessage {
  Value header;
  Value body{};
};

using GroupMessage =
    std::variant<Message, Forward, ReadRequest, ReadReply, CheckpointRequest, CheckpointOffer,
                 BlockRequest, BlockReply, HandOverRequest, MembersNotice, ChangeRequest,
                 ChangeReply, NoteMessage, CompareRequest, DigestReport, RoutingMessage>;

}  // namespace synod
