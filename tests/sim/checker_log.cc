// The checker's view of each node's log: what is trimmed, and the calls that ask about it.
#include <algorithm>
#include <limits>

#include "base/bytes.h"
#include "sim/checker.h"

namespace synod::sim {
namespace {

Position EndOf(std::uint64_t instance) {
  return {instance, std::numeric_limits<std::uint32_t>::max()};
}

}  // namespace

void Checker::OnStatus(NodeId node, GroupId group, const GroupStatus& status, Duration now) {
  Replica& replica = replicas_[{node, group}];
  const std::uint64_t trimmed = status.trimmed_instance;
  const auto require = [&](bool holds, const char* complaint) {
    Require(holds, "group ", group, " on node ", node, ", trimmed to ", trimmed,
            " with a checkpoint at ", status.checkpoint_instance, ", ", complaint);
  };
  require(status.members.version >= replica.view, "has gone back to earlier members");
  require(!replica.gone, "is back after its destruction");
  replica.view = status.members.version;
  CheckStanding(node, group, status.members, status.error);
  for (const Position skipped : status.skipped_commands) {
    require(releases_.IsPoison(group, skipped), "has skipped a sound command");
  }
  require(status.divergence.ok() || releases_.any_trouble(), "reports a divergence that is none");
  const bool lacks_checkpoint = status.checkpoint_instance == 0 && replica.state_damaged;
  require(trimmed <= status.checkpoint_instance || lacks_checkpoint,
          "is trimmed past its checkpoint");
  require(trimmed == 0 || groups_[group].has_snapshots, "has a machine without snapshots");
  require(status.checkpoint_instance >= replica.promised_checkpoint || replica.state_damaged,
          "has lost a checkpoint that it called durable");
  if (replica.pause_limit) {
    // A checkpoint from a peer lies beyond what the node had executed, unless it is for a rebuild.
    if (trimmed > replica.executed_instance || replica.may_rebuild) {
      replica.pause_limit = std::max(*replica.pause_limit, trimmed);
    }
    require(trimmed <= *replica.pause_limit, "was trimmed during a pause");
  }
  if (status.executed_instance != replica.executed_instance) {
    replica.stays.push_back({replica.executed_instance, now});
  }
  replica.executed_instance = status.executed_instance;
  replica.checkpoint_instance = status.checkpoint_instance;
  replica.trimmed_instance = trimmed;
}

// The call does not block, so a trim behind the present checkpoint may be under way.
void Checker::OnTrimmingPaused(NodeId node, GroupId group, bool paused) {
  Replica& replica = replicas_[{node, group}];
  if (!paused) {
    replica.pause_limit.reset();
  } else if (!replica.pause_limit) {
    replica.pause_limit = replica.checkpoint_instance;
  }
}

void Checker::OnSnapshotForPeer(NodeId node, GroupId group, Duration since) {
  const std::uint64_t trimmed = replicas_[{node, group}].trimmed_instance;
  const bool needed = std::ranges::any_of(replicas_, [&](const auto& entry) {
    const auto& [key, peer] = entry;
    if (key.first == node || key.second != group || !WasEverMember(key.first, group)) return false;
    return peer.may_rebuild || peer.executed_instance < trimmed ||
           std::ranges::any_of(
               peer.stays,
               [&](const Replica::Stay& stay) {
                 return stay.until >= since && stay.instance < trimmed;
               });
  });
  Require(needed || backups_, "an on-disk machine of group ", group, " on node ", node,
          " was asked for a snapshot that no peer needs");
}

Call& Checker::BeginLogCall(const Call& request, Call::Kind kind) {
  Call& call = Begin(request);
  call.kind = kind;
  if (call.served_at_start)
    call.instance_at_start = replicas_[{call.node, call.group}].executed_instance;
  return call;
}

void Checker::EndReadLog(Call& call, const Result<LogPage>& page) {
  if (!End(call, page.status())) return;
  const Replica& replica = replicas_[{call.node, call.group}];
  const std::uint64_t first = std::max<std::uint64_t>(call.position.instance, 1);
  if (!page.ok()) {
    Require(page.status().code() != StatusCode::kTrimmed || first <= replica.trimmed_instance,
            "call ", call.id, " was told that instance ", first, " is trimmed, which it is not");
    return;
  }
  call.reached = page.value().next;
  call.count = page.value().commands.size();
  Require(call.reached > call.position ||
              (call.reached == call.position && first >= call.instance_at_start),
          "call ", call.id, " got a page that does not advance");
  CheckPage(call, page.value());
}

void Checker::CheckPage(const Call& call, const LogPage& page) {
  Group& group = groups_[call.group];
  const auto place = [&](Position position) {
    return std::ranges::lower_bound(group.history, position, {}, &Entry::position);
  };
  const auto same = [](const LoggedCommand& command, const Entry& entry) {
    return command.smid == entry.smid && Hash(command.value) == entry.value_hash &&
           command.position == entry.position && command.term == entry.term &&
           command.time == entry.time && command.proposer == entry.proposer &&
           command.wake_up == entry.waking.is_wake_up;
  };
  const auto end = place(std::max(page.next, call.position));
  Require(std::equal(page.commands.begin(), page.commands.end(), place(call.position), end, same),
          "call ", call.id, " got a page that is not the history");
  if (page.next <= call.position) return;
  const Replica& replica = replicas_[{call.node, call.group}];
  std::size_t executed = std::max(replica.executed, replica.executed_before_reload);
  // A page that was being read outlasts its replica.
  for (const auto& [calls_begun, length] : replica.executed_before_drop) {
    if (call.id <= calls_begun) executed = std::max(executed, length);
  }
  Require(static_cast<std::size_t>(end - group.history.begin()) <= executed, "call ", call.id,
          " got a page that its node has not executed");
  group.closed_before = std::max(group.closed_before, page.next);
  std::size_t bytes = 0;  // Before the last instance.
  for (const LoggedCommand& command : page.commands) {
    if (command.position.instance < page.commands.back().position.instance) {
      bytes += command.value.size();
    }
  }
  Require(bytes < call.max_bytes, "call ", call.id, " got a page that goes on past max_bytes");
}

void Checker::EndWait(Call& call, const Result<Position>& reached) {
  if (!End(call, reached.status()) || !reached.ok()) return;
  call.reached = reached.value();
  Group& group = groups_[call.group];
  const Position promised = std::max(call.reached, EndOf(call.position.instance));
  Require(call.reached.instance >= call.position.instance &&
              LengthThrough(group, promised) <= ExecutedOn(call.node, call.group),
          "call ", call.id, " stopped waiting too soon");
  group.closed_before = std::max(group.closed_before, promised);
}

void Checker::EndCheckpoint(Call& call, const Result<Position>& covered) {
  if (!End(call, covered.status()) || !covered.ok()) return;
  call.reached = covered.value();
  Replica& replica = replicas_[{call.node, call.group}];
  Require(groups_[call.group].has_snapshots || call.reached.instance == 0, "call ", call.id,
          " got a checkpoint of a machine without snapshots");
  Require(call.reached.instance >= call.instance_at_start, "call ", call.id,
          " got a checkpoint that lacks what was executed before it");
  replica.promised_checkpoint = std::max(replica.promised_checkpoint, call.reached.instance);
}

void Checker::OnWipe(NodeId node) {
  wiped_.insert(node);
  damaged_.erase(node);
  put_back_.erase(node);
  for (auto& [key, replica] : replicas_) {
    if (key.first != node) continue;
    replica.promised_checkpoint = 0;
    replica.admitted.reset();
    replica.served = replica.gone = replica.in_old_seat = false;
    replica.denied_version.reset();
  }
}

void Checker::OnOldCopy(NodeId node) {
  OnWipe(node);
  put_back_.insert(node);
  for (const GroupId group : group_ids_) replicas_[{node, group}].in_old_seat = true;
}

void Checker::OnStateDamage(NodeId node, GroupId group) {
  AllowRebuild(node, group);
  replicas_[{node, group}].state_damaged = true;
}

}  // namespace synod::sim
