// Judges a history against Synod's promises. It sees only what a user of the library could see.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "synod/pnode.h"

namespace synod::sim {

// A proposal or a read.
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

  // What became of it.
  enum class State : std::uint8_t { kPending, kSucceeded, kFailed, kUnknown, kCrashed };
  std::uint64_t id = 0;  // Rises in the order of the calls.
  State state = State::kPending;
  Status status{};
  Receipt receipt{};
  std::uint64_t count = 0;  // What a read saw: how many values its state machine had executed.
  bool executed = false;

  // The checker's notes.
  bool is_read = false;
  bool context_seen = false;
  std::size_t must_see = 0;  // For a read: a length of the group's history.
  Term past_term{};          // A term known to be over when the call began.
  Term term_at_start{};

  bool pending() const { return state == State::kPending; }
  bool succeeded() const { return state == State::kSucceeded; }
  std::string Value() const;
};

class Checker {
 public:
  // The first broken promise, or empty.
  const std::string& violation() const { return violation_; }
  void Require(bool holds, const auto&... complaint) {
    if (!holds && violation_.empty()) violation_ = Text(complaint...);
  }

  // The calls stay in place. A call's context is its own address.
  Call& BeginProposal(const Call& request);
  Call& BeginRead(const Call& request);
  void EndProposal(Call& call, const Result<Receipt>& outcome);
  void EndRead(Call& call, const Result<std::uint64_t>& count);

  void OnExecute(NodeId node, Smid smid, const Command& command, const std::string& result);

  // Execute was given `context`, whether or not it went on to succeed.
  void OnContext(NodeId node, const void* context);

  // IsMaster has become true on `node`.
  void OnMaster(NodeId node, GroupId group, Term term);

  // Someone has heard that `node` leads `term`.
  void OnTermOwner(NodeId node, GroupId group, Term term);

  // The node's state machines are gone. Only a crash may leave calls unanswered.
  void OnExit(NodeId node, bool crashed);

  std::size_t pending_calls() const { return pending_calls_; }
  std::size_t HistoryLength(GroupId group) { return groups_[group].history.size(); }
  std::size_t ExecutedOn(NodeId node, GroupId group) { return replicas_[{node, group}].executed; }

 private:
  struct Entry {
    Position position;
    Term term;
    std::chrono::system_clock::time_point time;
    NodeId proposer;
    Smid smid;
    std::uint64_t value_hash = 0;
    std::string result;
    std::uint64_t call = 0;  // Zero for an empty value until a receipt claims it.
  };
  struct Group {
    std::vector<Entry> history;                        // What any replica has executed.
    std::map<Smid, std::vector<std::size_t>> indexes;  // Of each state machine's entries.
    std::size_t revealed = 0;  // How much of the history some caller has been told of.
    Term newest_master;
    Term past_term;
    std::map<Term, NodeId> owners;
  };
  struct Replica {
    std::size_t executed = 0;
    std::uint64_t last_success = 0;
    std::int64_t empty_values_owed = 0;  // Proposed here, and neither executed nor refused.
  };

  Call& Begin(const Call& request);
  bool End(Call& call, const Status& status);
  void Extend(GroupId id, Entry entry, std::string_view value);
  void Attribute(Group& group, std::size_t index, Call& call);
  void CheckReceipt(Call& call);
  static std::size_t LengthThrough(const Group& group, Position position);

  std::string violation_;
  std::deque<Call> calls_;
  std::size_t pending_calls_ = 0;
  std::map<const void*, Call*> live_contexts_;
  std::map<GroupId, Group> groups_;
  std::map<std::pair<NodeId, GroupId>, Replica> replicas_;
};

}  // namespace synod::sim
