#pragma once

#include <memory>

#include "node/cluster/operation.h"

namespace synod {

// Makes `change` in each group of the cluster that it concerns, a few at a time. The operation ends
// once none is under way any more.
void ChangeAll(const std::shared_ptr<Operation>& operation, const MemberChange& change, bool force);

}  // namespace synod
