#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "base/coding.h"
#include "base/mutex.h"
#include "group/format/apply_state.h"
#include "group/format/outcome.h"

namespace synod {

// The most that goes to a caller on another node at once, so that a frame holds it. Results beyond
// this, which one caller has yet to acknowledge, are lost.
inline constexpr std::size_t kMaxAnswerBytes = std::size_t{72} << 20;

// The outcomes of routed proposals, whose origin has no replica to execute them. Every replica
// keeps them until the origin acknowledges them with a later Run::floor, so that they outlast a
// change of master. Thread-safe.
class RoutedOutcomes {
 public:
  // The outcomes of consecutive proposals from one directory, and how far its session has got.
  struct Page {
    ApplyState::Session session{};
    StartId start{};  // As Run::routed in the session's first routed run, or zero.

    // This replica has no outcome of the proposals that were asked for and precede `first`.
    std::uint64_t first = 0;
    std::uint64_t count = 0;
    std::string outcomes{};  // For TakeOutcome.
  };

  // Before each instance: forgets the origins that have long been silent by the group's `time`.
  void Expire(WallTime time);

  // For each routed proposal, with its session as it is afterwards. A repeat has no outcome.
  void Keep(const ApplyState::Proposal& proposal, const ApplyState::Session& session, WallTime time,
            const Outcome* outcome);

  // From the proposal numbered `from` on, or earlier. Null if it keeps nothing of that directory.
  std::optional<Page> ReadPage(DirectoryId directory, std::uint64_t from);

  bool used() const { return used_; }  // Whether Keep has ever been called.

  // Whether a node outside the group waits to hear from this replica.
  bool watched() const { return watched_; }
  void set_watched(bool watched) { watched_ = watched; }

  void Encode(std::string& out) const;
  void Decode(Decoder& in);  // After Clear.
  void Clear();

 private:
  // A directory's outcomes are freed a chunk at a time, once its floor has passed them.
  struct Chunk {
    std::uint64_t first = 0;
    std::uint64_t count = 0;
    std::string outcomes{};
    bool sealed = false;  // It has been read and takes no more, so no later page need repeat it.
  };
  struct Caller {
    ApplyState::Session session{};
    StartId start{};
    WallTime last_call{};
    std::deque<Chunk> chunks{};
    std::size_t bytes = 0;  // Of the chunks' outcomes.
  };

  std::atomic<bool> used_ = false;
  std::atomic<bool> watched_ = false;

  mutable Mutex mutex_;
  std::map<DirectoryId, Caller> callers_ SYNOD_GUARDED_BY(mutex_);
  WallTime next_sweep_ SYNOD_GUARDED_BY(mutex_){};  // Of `callers_`.
};

}  // namespace synod
