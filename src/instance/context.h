// What the protocol is told, and what it asks for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/time.h"
#include "instance/membership.h"
#include "instance/messages.h"
#include "instance/types.h"

namespace synod {

// The same for all the groups of a node.
struct ProtocolSettings {
  NodeId self;
  DirectoryId directory{};
  std::uint64_t start_count = 0;

  std::size_t window_instances = 256;
  std::size_t window_bytes = std::size_t{16} << 20;
  std::size_t page_bytes = std::size_t{1} << 20;  // Of a Promise or Fetched, plus one value.

  bool balance_masters = false;

  Duration mark_delay{};    // How long a chosen mark waits for an Accept to ride on.
  Duration retry{};         // How long a small request waits for its answer.
  Duration stagger{};       // Between the candidacies of two ranks.
  Duration patience{};      // How long a master or candidate goes on without a majority.
  Duration per_mebibyte{};  // How much longer it all may take when values are large.

  StartId start{};  // Random, so that it differs even between two starts of copies of a directory.

  Duration Slack(std::size_t bytes) const { return per_mebibyte / 1024 * (bytes / 1024); }
};

// What this node knows of the others from their heartbeats.
class PeerView {
 public:
  virtual ~PeerView() = default;

  // Whether `node`, which may be this one, is reachable and fit to vote.
  virtual bool IsUp(NodeId node) const = 0;

  // The data directory with which it was last heard from, or zero.
  virtual DirectoryId DirectoryOf(NodeId node) const = 0;

  // Whether it has been up for long enough to be given groups back.
  virtual bool IsSteady(NodeId node) const = 0;

  // Whether its disk has been slow for a while, so that others had better lead.
  virtual bool IsSlow(NodeId node) const = 0;

  // Its wish to be master. Zero means never.
  virtual std::uint32_t Priority(NodeId node) const = 0;

  // Whether this node has given a lease grant, which still runs, to the owner of `ballot`.
  virtual bool Supports(const Ballot& ballot, DirectoryId directory) const = 0;

  // Whether much that was sent to `node` has yet to leave, so that sending it again cannot help.
  virtual bool IsCongested(NodeId node) const = 0;

  virtual Epoch EpochGivenTo(NodeId master) const = 0;
  virtual Epoch EpochGivenBy(NodeId follower) const = 0;
};

// The values that the protocol makes or looks into. All others are opaque to it.
class RecordFormat {
 public:
  virtual ~RecordFormat() = default;

  virtual Value TermRecord(const Ballot& ballot) const = 0;
  virtual Value ChangeRecord(const Membership& next) const = 0;
  virtual std::optional<Membership> ParseChange(const Value& value) const = 0;
};

// The effects of one turn. The driver applies `withdrawals` before it sends anything.
struct Output {
  struct Outgoing {
    NodeId to;
    Message message;
  };
  struct Chosen {
    InstanceId instance;
    Value value;
  };
  // Read one page of chosen values from the log, after the writes so far, and send it as Fetched.
  struct PageRequest {
    NodeId to;
    InstanceId from;
  };

  // To be stored all or nothing, after the writes of earlier turns.
  std::optional<Membership> membership;
  std::optional<Ballot> promise;
  std::vector<Vote> votes;
  std::optional<Mark> mark;

  // If not zero: sync the writes, then pass this to Instance::OnSynced. If zero, they may wait.
  std::uint64_t sync = 0;

  // If a crash lost these writes, the log could come to hold other votes for instances that are
  // chosen from now on. So a state machine that survives the crash must not run ahead of them.
  bool sync_before_executing = false;

  std::vector<Outgoing> messages;
  std::vector<Chosen> chosen;  // In order, without gaps.
  std::vector<PageRequest> page_requests;
  std::vector<NodeId> withdrawals;  // Raise the epoch of the grants to these nodes.
  std::optional<Ballot> release;    // Tell every peer that this node has given up this ballot.
  Successor successor;              // Goes with the release.

  void Clear() {
    membership.reset();
    promise.reset();
    votes.clear();
    mark.reset();
    sync = 0;
    sync_before_executing = false;
    messages.clear();
    chosen.clear();
    page_requests.clear();
    withdrawals.clear();
    release.reset();
    successor = {};
  }
};

// What a replica finds in its log when it starts.
struct Recovered {
  Ballot promised;
  Mark chosen;
  std::vector<Vote> votes;  // Those above `chosen`, in order, without gaps.
};

}  // namespace synod
