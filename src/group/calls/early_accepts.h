#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "base/budget.h"
#include "base/sparse.h"
#include "instance/context.h"

namespace synod {

// Accepts that came before an earlier one, and wait for the gap to close. If they do not all fit,
// the newest are kept, so that a replica that has fetched up to them is back in step with the
// master. Loop only.
class EarlyAccepts {
 public:
  EarlyAccepts(const ProtocolSettings& settings, Budget& budget)
      : settings_(settings), budget_(budget) {}

  void Add(const Accept& accept);

  // The first, unless it is for an instance after `through`.
  std::optional<Accept> Take(InstanceId through);

  void Clear();

 private:
  Accept PopFirst();

  const ProtocolSettings& settings_;
  Budget& budget_;
  Sparse<std::map<InstanceId, Accept>> accepts_;
  std::size_t bytes_ = 0;  // As taken from the budget.
};

}  // namespace synod
