// One frame between two nodes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "base/wall_time.h"
#include "group/env/software_table.h"
#include "group/format/messages.h"
#include "node/datadir/identity.h"
#include "node/datadir/lineage.h"

namespace synod {

// The sender has given up `ballot`, and its earlier ones, in `group`.
struct Release {
  GroupId group;
  Ballot ballot;
  Successor successor{};
};

// Releases are numbered by their sender. This is (after, through].
struct ReleaseRange {
  std::uint64_t after = 0;
  std::uint64_t through = 0;
};

// The nodes that a frame passes, in order, ending with its destination.
using Route = std::vector<NodeId>;

// How much the groups of a heartbeat's sender depend on its receiver. The numbers are sent.
enum class Need : std::uint8_t {
  kNoGroups = 0,  // The sender is in no group.
  kUnshared = 1,  // The receiver is in none of the sender's groups.
  kSpare = 2,     // Each group that they share, or are about to, has a sound majority without it.
  kNeeded = 3,
};

struct Heartbeat {
  std::uint64_t number = 0;
  Time sent_at{};         // Only to be sent back.
  bool fit = false;       // The sender can vote, and asks for a lease grant.
  bool stopping = false;  // It has given up every group, and this start says no more.

  std::uint64_t group_count = 0;

  // The founders. Before the founding, one that the sender has not met has no directory, and a node
  // that only joins lists none.
  Roster roster{};

  std::vector<Route> routes{};  // With `direct`, the routes that work from the sender.
  ReleaseRange released{};
  std::vector<Release> releases{};
  bool disk_full = false;
  std::uint32_t priority = 0;
  bool auto_readmit = false;
  bool whole =
      false;  // The sender knows of no damage, and waits for no group to be given back to it.
  bool behind = false;  // In some group the sender is catching up, or knows no master.

  // Where the sender is, and where the nodes are to which the receiver has no route: those that the
  // sender hears from, and the silent ones with which it shares a group.
  std::map<NodeId, std::string> addresses{};
  std::map<NodeId, std::string> old_addresses{};

  Software software{};
  bool disk_slow = false;
  Need need = Need::kNoGroups;
  std::int64_t founded_at = 0;  // As in Lineage, though any node may have learned it.

  // It differs after each start of the sender, and after each change to its groups' members.
  std::uint64_t changes = 0;

  // Of the sender's ClusterRoster, which is there now and then if the receiver's is older.
  std::uint64_t roster_version = 0;
  std::string cluster_roster{};

  // Routes through no relay, in a shorter form that release 1.0 cannot read.
  std::vector<NodeId> direct{};

  // How many of the sender's groups have the receiver as a voter, under whatever directory.
  std::uint64_t seats = 0;

  // The nodes to which the sender has a route, sorted.
  std::vector<NodeId> Reached() const {
    std::vector<NodeId> nodes = direct;
    for (const Route& route : routes) nodes.push_back(route.back());
    if (!std::ranges::is_sorted(nodes)) std::ranges::sort(nodes);
    return nodes;
  }
};

struct HeartbeatReply {
  // As in the heartbeat and its envelope.
  StartId start;
  std::uint64_t number = 0;
  Time sent_at{};
  ReleaseRange released{};

  Epoch epoch{};
  Duration grant{};  // How long the lease grant lasts from receipt. Zero if none is given.

  Sighting checked{};                       // As in the heartbeat's envelope. It has proved true.
  std::optional<std::uint64_t> progress{};  // Of the sender's directory, once that is confirmed.
  std::optional<WallTime> wall_time{};      // The sender's. Release 1.0 gives none.
};

struct Envelope {
  struct Item {
    GroupId group;
    std::uint64_t version;  // Of the sender's membership.
    GroupMessage message;
  };

  NodeId from;
  NodeId to;
  DirectoryId directory;  // Of the sender, like the start count.
  std::uint64_t start_count = 0;
  std::uint64_t cluster = 0;  // Zero until the sender knows its cluster.

  std::optional<Heartbeat> heartbeat{};
  std::optional<HeartbeatReply> heartbeat_reply{};
  std::vector<Item> items{};
  // The nodes that pass the frame on, in order, if `to` cannot be reached directly.
  std::vector<NodeId> relays{};

  StartId start{};      // As in ProtocolSettings. Zero from release 1.0.
  Sighting seen{};      // The furthest that the sender has seen the receiver's directory get.
  bool packed = false;  // The items use the short forms of packed.h, which release 1.0 cannot read.
};

inline bool IsFromRelease10(const Envelope& envelope) { return envelope.start == StartId{}; }

// The id by which a reply names the start that sent `envelope`.
inline StartId SendersStart(const Envelope& envelope) {
  return IsFromRelease10(envelope) ? StartIdOf(envelope.directory, envelope.start_count)
                                   : envelope.start;
}

// Whether `envelope` answers a heartbeat of the present start of `self`.
inline bool IsReplyTo(const Identity& self, const Envelope& envelope) {
  return envelope.heartbeat_reply &&
         envelope.heartbeat_reply->start ==
             (IsFromRelease10(envelope) ? StartIdOf(self.directory, self.start_count) : self.start);
}

}  // namespace synod
