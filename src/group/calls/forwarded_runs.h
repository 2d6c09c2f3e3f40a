#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "base/budget.h"
#include "base/sparse.h"
#include "group/format/batch.h"
#include "instance/types.h"

namespace synod {

// At a master: the runs of proposals that other nodes have forwarded, until they go into a batch. A
// run that is malformed or does not fit the budget is dropped, and its origin sends it again. Loop
// only.
class ForwardedRuns {
 public:
  explicit ForwardedRuns(Budget& budget) : budget_(budget) {}

  bool empty() const { return runs_->empty(); }
  void Add(const Value& encoded);

  // Appends runs while `batch` is shorter than `limit`. The origins take turns, and each origin's
  // runs go in order. True if any of them is routed.
  bool MoveTo(std::string& batch, std::size_t limit);

  void Clear();

 private:
  void DropFormerDirectory(const Run& run);

  Budget& budget_;

  // By origin, start count and first sequence number.
  Sparse<std::map<std::tuple<NodeId, std::uint64_t, std::uint64_t>, Bytes>> runs_;
  NodeId last_origin_;
};

}  // namespace synod
