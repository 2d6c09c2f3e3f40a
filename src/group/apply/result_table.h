#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "group/format/apply_state.h"
#include "group/format/outcome.h"
#include "group/format/request.h"

namespace synod {

// The most that goes to a caller on another node at once, so that a frame holds it. Results beyond
// this, which one caller has yet to acknowledge, are lost.
inline constexpr std::size_t kMaxAnswerBytes = std::size_t{72} << 20;

// The outcomes that a replica keeps for callers whom its own Execute cannot answer: those who
// repeat a request id, and those on nodes outside the group. It is part of checkpoints.
//
// Which ids it holds follows from the log alone, since that decides what is executed. The results
// need not be the same on all replicas, and may be lost on some. Thread-safe.
class ResultTable {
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

  // Before each instance: forgets what has expired by the group's `time`.
  void Expire(WallTime time);

  // The outcome of `request`, unless it is new and may be executed. `result_bytes` is as in the
  // Batch.
  std::optional<Outcome> Judge(const ClientRequest& request, WallTime time,
                               std::uint64_t result_bytes) const;

  // `request` was new, and has been executed.
  void Remember(const ClientRequest& request, WallTime time, const Outcome& outcome);

  // The request at `position` was not executed. Only this table can tell a reader of the log so.
  void NotePassedOver(Position position);
  bool WasPassedOver(Position position) const;

  // For each routed proposal, with its session as it is afterwards. A repeat has no outcome.
  void Keep(const ApplyState::Proposal& proposal, const ApplyState::Session& session, WallTime time,
            const Outcome* outcome);

  // From the proposal numbered `from` on, or earlier. Null if it keeps nothing of that directory.
  std::optional<Page> ReadPage(DirectoryId directory, std::uint64_t from);

  // What the results of the ids take that last beyond `time`, or more. It waits for no other
  // thread.
  std::uint64_t ResultBytes(WallTime time) const;

  // Calls `visit` with each id and its encoded outcome.
  void ForEachId(const std::function<void(std::string_view, std::string_view)>& visit) const;

  // Whether the log has had anything for this table, so that release 1.0 cannot read it.
  bool used() const { return used_; }

  // Whether a node outside the group waits to hear from this replica.
  bool watched() const { return watched_; }
  void set_watched(bool watched) { watched_ = watched; }

  // For a checkpoint whose log begins after `trimmed`.
  std::string Encode(InstanceId trimmed);

  // Replaces the contents. False if `bytes` are malformed.
  bool Decode(std::string_view bytes);
  void Clear();

 private:
  struct Id {
    WallTime since;  // The command's time, or its first try's if that is later.
    std::string outcome;
  };
  using Ids = std::map<std::string, Id, std::less<>>;

  // A directory's outcomes go a chunk at a time, once its floor has passed them.
  struct Chunk {
    std::uint64_t first = 0;
    std::uint64_t count = 0;
    std::string outcomes{};
    bool sealed = false;  // It has been read, so a later read need not repeat it.
  };
  struct Caller {
    ApplyState::Session session{};
    StartId start{};
    WallTime last_call{};
    std::deque<Chunk> chunks{};
    std::size_t bytes = 0;  // Of their outcomes.
  };

  void AddId(std::string_view id, Id value, WallTime expiry) SYNOD_REQUIRES(ids_mutex_);

  std::atomic<bool> used_ = false;
  std::atomic<bool> watched_ = false;

  // This is held while all ids are walked, so the loop never waits for it. It is taken first.
  mutable Mutex ids_mutex_;
  Ids ids_ SYNOD_GUARDED_BY(ids_mutex_);
  std::multimap<WallTime, Ids::iterator> expiries_ SYNOD_GUARDED_BY(ids_mutex_);
  std::uint64_t id_bytes_ SYNOD_GUARDED_BY(ids_mutex_) = 0;  // The same on all replicas.
  WallTime forgotten_through_ SYNOD_GUARDED_BY(ids_mutex_) =
      WallTime::min();                           // The last Id::since.
  std::atomic<std::uint64_t> result_bytes_ = 0;  // These two change only under the mutex.
  std::atomic<WallTime> last_expiry_ = WallTime::min();

  mutable Mutex mutex_;
  std::set<Position> passed_over_ SYNOD_GUARDED_BY(mutex_);
  std::map<DirectoryId, Caller> callers_ SYNOD_GUARDED_BY(mutex_);
  WallTime next_sweep_ SYNOD_GUARDED_BY(mutex_){};  // Of `callers_`.
};

// A ResultTable that is made when it is first needed. Thread-safe.
class LazyResultTable {
 public:
  LazyResultTable() = default;
  LazyResultTable(const LazyResultTable&) = delete;
  LazyResultTable& operator=(const LazyResultTable&) = delete;
  ~LazyResultTable() { delete Find(); }

  ResultTable* Find() const { return table_.load(std::memory_order_acquire); }  // May be null.
  ResultTable& Get();
  bool used() const { return Find() != nullptr && Find()->used(); }

 private:
  std::atomic<ResultTable*> table_ = nullptr;
};

}  // namespace synod
