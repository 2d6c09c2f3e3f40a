#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "base/mutex.h"
#include "group/format/outcome.h"
#include "group/format/request.h"
#include "instance/types.h"

namespace synod {

// The request ids that a group remembers, each with the outcome of its first proposal.
//
// Which ids it holds follows from the log alone, since that decides what is executed. The results
// need not be the same on all replicas, and may be lost on some. Thread-safe.
class RequestIdTable {
 public:
  // Before each instance: forgets the ids that have expired by the group's `time`.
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

  // Undoes NotePassedOver. A replay executes a former repeat if its first try has been skipped.
  void NoteExecuted(Position position);

  // At least the bytes of the results that have not expired by `time`. It waits for no other
  // thread.
  std::uint64_t ResultBytes(WallTime time) const;

  // Calls `visit` with each id and its encoded outcome.
  void ForEachId(const std::function<void(std::string_view, std::string_view)>& visit) const;

  bool used() const { return used_; }  // Whether it has ever held or decoded anything.

  // For a checkpoint whose log begins after `trimmed`. Forgets the passed-over positions before it.
  void Encode(InstanceId trimmed, std::string& out);

  void Decode(Decoder& in, InstanceId instance);  // After Clear. The checkpoint is at `instance`.
  void Clear();

 private:
  struct Id {
    WallTime since;  // The command's time, or its first try's if that is later.
    std::string outcome;
  };
  using Ids = std::map<std::string, Id, std::less<>>;

  void AddId(std::string_view id, Id value, WallTime expiry) SYNOD_REQUIRES(ids_mutex_);

  std::atomic<bool> used_ = false;

  // Encode and ForEachId hold this while they walk all ids, so the loop must never wait for it.
  mutable Mutex ids_mutex_;
  Ids ids_ SYNOD_GUARDED_BY(ids_mutex_);
  std::multimap<WallTime, Ids::iterator> expiries_ SYNOD_GUARDED_BY(ids_mutex_);
  std::uint64_t id_bytes_ SYNOD_GUARDED_BY(ids_mutex_) = 0;  // The same on all replicas.

  // The latest Id::since of the ids that have expired.
  WallTime forgotten_through_ SYNOD_GUARDED_BY(ids_mutex_) = WallTime::min();

  // These change only under `ids_mutex_`. ResultBytes reads them without it.
  std::atomic<std::uint64_t> result_bytes_ = 0;
  std::atomic<WallTime> last_expiry_ = WallTime::min();

  mutable Mutex passed_over_mutex_;  // Taken after `ids_mutex_`. The loop may wait for it.
  std::set<Position> passed_over_ SYNOD_GUARDED_BY(passed_over_mutex_);
};

}  // namespace synod
