#pragma once

#include <cstddef>

#include "synod/types.h"

namespace synod {

// Decides which rounds take new values, and from which groups. Loop only.
class ProposalAdmission {
 public:
  virtual ~ProposalAdmission() = default;

  // Whether this round takes more new values. If not, the group is run again in one that does.
  virtual bool MayPropose(GroupId group) = 0;

  virtual void CountProposed(GroupId group, std::size_t bytes) = 0;
};

}  // namespace synod
