#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/published.h"
#include "base/sparse.h"
#include "base/text.h"
#include "group/env/last_error.h"
#include "group/env/lease_grants.h"
#include "synod/node_status.h"

namespace synod {

// Why a call to a destroyed group fails.
inline Status Destroyed(GroupId group) {
  return Error(StatusCode::kUnknownGroup, "group ", group, " has been destroyed");
}

// What other threads may know of one replica. The loop writes it, through the StatusPublisher
// unless a field says otherwise, and GroupApi reads it.
struct StatusBoard {
  // This node's place among the group's members.
  enum class Seat : std::uint8_t {
    kUnknown,   // The node has yet to learn who the members are. Calls wait.
    kHeld,      // It is a member.
    kArriving,  // As Membership::arriving.
    kLost,      // The members name it by a data directory that it no longer has.
    kNone,      // It has been removed, or the group destroyed.
  };

  // The details that most replicas never have.
  struct Unusual {
    std::string pin_detail;
    Status refusal;  // Why this node is no member, if so.
    std::vector<Position> skipped;
    Status damage;
    bool quarantined = false;
    Comparison comparison;

    // As in Membership.
    NodeId arriving;
    NodeId preferred;
    std::shared_ptr<const std::string> roster;
  };

  struct Details {
    // The master whose term record has been executed here. All zero if there is none.
    NodeId master;
    Term term;
    InstanceId term_instance = 0;

    // Empty unless this node is master.
    InstanceId own_term_instance = 0;  // Of its term record, which may not be chosen yet.
    std::vector<Following> followers;  // The voters.
    std::vector<ReplicaStatus> replicas;

    InstanceId checkpoint = 0;
    InstanceId trimmed = 0;
    LogPin pin = LogPin::kCheckpoint;
    GroupMembers members;
    Sparse<Unusual> unusual;
  };

  // Whether calls cannot use this replica, for Unusual::refusal.
  bool refusing() const {
    const Seat now = seat;
    return now != Seat::kUnknown && now != Seat::kHeld;
  }

  // The ChosenDispatcher stores this before any caller or other node can learn of a chosen value.
  std::atomic<InstanceId> chosen = 0;
  std::atomic<InstanceId> durable = 0;  // The log is synced through here. From Group::OnSynced.
  std::atomic<Time> changed_at{};  // When it last saw the members go from one version to the next.
  std::atomic<Seat> seat = Seat::kUnknown;
  std::atomic<bool> leaving = false;  // Removed, and not known to be spared by the new members.
  std::atomic<bool> behind = false;   // It has values to fetch, or no master to tell it so.
  Published<Details> details;
  LastError last_error;  // Any thread writes this.
};

}  // namespace synod
