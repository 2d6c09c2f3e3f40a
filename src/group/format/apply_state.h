#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "group/format/batch.h"

namespace synod {

// The position after every value of `instance`.
inline Position EndOf(InstanceId instance) {
  return {instance, std::numeric_limits<std::uint32_t>::max()};
}

// The library's own part of a group's replicated state, and the rules that decide which of the
// proposals in the log are commands.
struct ApplyState {
  // How far the proposals from one data directory have got.
  struct Session {
    std::uint64_t start_count = 0;
    std::uint64_t consumed = 0;  // The last sequence number of that start.
  };

  // A view into a chosen value.
  struct Proposal {
    NodeId origin;
    DirectoryId directory;
    std::uint64_t start_count;
    std::uint64_t sequence;
    std::uint64_t floor;
    Entry entry;
    StartId routed;  // As in its Run.
  };

  // Reads the proposals of an instance one by one, in place.
  class Proposals {
   public:
    Proposals() = default;
    // Null unless each run has exactly the entries that it counts.
    static std::optional<Proposals> Of(const Batch& batch);

    std::uint64_t result_bytes() const { return result_bytes_; }  // As in the Batch.
    std::size_t size() const { return left_; }
    bool empty() const { return left_ == 0; }
    const Proposal& front() const { return front_; }
    void Pop() {
      if (--left_ != 0) ReadNext();
    }

   private:
    void ReadNext();

    std::string_view runs_;     // Those after the run of `front_`.
    std::string_view entries_;  // Of that run, after `front_`.
    std::size_t left_ = 0;
    Proposal front_{};
    std::uint64_t result_bytes_ = 0;
  };

  enum class Verdict : std::uint8_t {
    kRepeat,     // A copy of a consumed proposal, or one that has overtaken a lost proposal.
    kWrongTerm,  // By Entry::if_term.
    kSkipped,    // By PNode::SkipCommand.
    kExecute,
  };

  // Moves on to the next instance. Null if the value is unreadable. The proposals point into the
  // value's buffer.
  std::optional<Proposals> Open(const Value& value);

  // Each proposal is judged, in order, and then consumed unless it is a repeat. `index` is its
  // place in the instance, and `skipped` is as in Membership.
  Verdict Judge(const Proposal& proposal, std::size_t index,
                std::span<const Position> skipped) const;
  void Consume(const Proposal& proposal);

  Mark mark;  // The last instance opened.
  Term term;
  Ballot term_ballot;
  WallTime time;
  std::map<DirectoryId, Session> sessions;
  std::uint64_t consumed = 0;   // Proposals, since the group began.
  std::uint64_t log_bytes = 0;  // Likewise, with an allowance for each instance's records.

  // A machine that stands before this instance may have its state from a cluster that is gone.
  InstanceId forced_at = 0;

  // A term is the instance of its record plus this. It is zero unless the group was forced into a
  // new cluster without snapshots, and so could not move its instances beyond the old cluster's.
  std::uint64_t term_offset = 0;

  // The log has held something that release 1.0 cannot read. Open sees to that for whole instances,
  // and the CommandExecutor for entries.
  bool past_1_0 = false;

  // The highest ProposeOptions::min_application_version of the commands executed.
  std::uint64_t min_application_version = 0;
};

}  // namespace synod
