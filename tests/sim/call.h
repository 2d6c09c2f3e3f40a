// One call on a node, from what is asked to what became of it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"
#include "synod/pnode.h"

namespace synod::sim {

// A value that holds this makes Execute throw.
inline constexpr const char* kPoison = "poison";

// A value holds this if it is proposed with kApplicationVersion as its min_application_version.
inline constexpr const char* kNewForm = "v2";

struct Call {
  // What is asked.
  NodeId node{};
  GroupId group{};
  Smid smid{1};
  Duration timeout = std::chrono::seconds(10);
  std::size_t value_bytes = 8;  // Any value but the empty one is long enough to name its call.
  bool with_context = false;
  std::optional<Term> if_term{};
  Consistency consistency = Consistency::kLinearizable;
  Position at_least{};
  Position position{};  // For ReadLog and WaitFor.
  std::size_t max_bytes = ReadLogOptions().max_bytes;
  MemberChange change{};
  std::optional<std::uint64_t> if_version{};
  bool force = false;
  GroupMembers members{};  // Those of a group to create, or those that a change has returned.

  bool poison = false;
  std::uint64_t min_application_version = 0;
  std::string request_id{};
  std::optional<std::chrono::system_clock::time_point> first_tried{};

  // What became of it.
  enum class Kind : std::uint8_t {
    kProposal,
    kRead,
    kReadLog,
    kWait,
    kCheckpoint,
    kChange,
    kChangeAll,
    kCreate,
    kDestroy
  };
  enum class State : std::uint8_t { kPending, kSucceeded, kFailed, kUnknown, kCrashed };
  std::uint64_t id = 0;  // Rises in the order of the calls.
  Kind kind = Kind::kProposal;
  State state = State::kPending;
  Status status{};
  Receipt receipt{};
  std::uint64_t count = 0;    // How many values a read's machine had executed, or a page holds.
  Position reached{};         // The end of a page, a wait or a checkpoint.
  ChangeProgress progress{};  // The last that was reported.
  bool executed = false;

  // The checker's notes.
  bool context_seen = false;
  bool served_at_start = true;  // By a replica here. If not, the call may get a new, empty one.
  std::size_t must_see = 0;     // For a read: a length of the group's history.
  Term past_term{};             // A term known to be over when the call began.
  Term term_at_start{};
  std::uint64_t instance_at_start = 0;
  std::uint64_t view_at_start = 0;     // The version of the members that its node had shown.
  std::uint64_t settled_at_start = 0;  // The newest version known to have had a master.
  std::uint64_t latest_at_start = 0;   // The newest version that anyone had shown.
  bool gone_at_start = false;          // Its node had said that the group is destroyed.
  bool ended_at_start = false;         // Some node had.

  bool is_proposal() const { return kind == Kind::kProposal; }
  bool pending() const { return state == State::kPending; }
  bool succeeded() const { return state == State::kSucceeded; }
  bool needs_replica() const {
    return with_context || kind == Kind::kReadLog || kind == Kind::kWait ||
           kind == Kind::kCheckpoint || (kind == Kind::kRead && consistency == Consistency::kLocal);
  }
  bool on_one_group() const { return kind != Kind::kChangeAll && kind != Kind::kCreate; }
  std::string Value() const;
};

}  // namespace synod::sim
