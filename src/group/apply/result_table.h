#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "group/apply/request_id_table.h"
#include "group/apply/routed_outcomes.h"

namespace synod {

// The outcomes that a replica keeps for callers whom its own Execute cannot answer: those who
// repeat a request id, and those on nodes outside the group. A checkpoint holds both as one part.
// Only the thread that has the CommandExecutor changes the contents. Any thread may read them.
class ResultTable {
 public:
  RequestIdTable& ids() { return ids_; }
  const RequestIdTable& ids() const { return ids_; }
  RoutedOutcomes& routed() { return routed_; }
  const RoutedOutcomes& routed() const { return routed_; }

  // Whether the log has had anything for this table, so that release 1.0 cannot read it.
  bool used() const { return ids_.used() || routed_.used(); }

  bool watched() const { return routed_.watched(); }

  // Before each instance: forgets what has expired by the group's `time`.
  void Expire(WallTime time);

  // For a checkpoint whose log begins after `trimmed`.
  std::string Encode(InstanceId trimmed);

  // Replaces the contents with those of a checkpoint at `instance`. False if `bytes` are malformed.
  bool Decode(std::string_view bytes, InstanceId instance);
  void Clear();

 private:
  RequestIdTable ids_;
  RoutedOutcomes routed_;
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
