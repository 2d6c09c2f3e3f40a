// Tells callers that their proposals have ended without an outcome.
#pragma once

#include <vector>

#include "group/env/services.h"
#include "synod/pnode.h"

namespace synod {

struct FailedProposal {
  ProposeCallback done;
  bool sent;  // It may yet be executed, so its caller hears that the outcome is unknown.
};

using FailedProposals = std::vector<FailedProposal>;

// Runs the callbacks on this thread, which must hold no lock, and counts the failures.
void ReportFailures(const Services& services, FailedProposals& failures, const Status& why);

// Has the notifier's thread do so, if there are any.
void PostFailures(const Services& services, FailedProposals failures, Status why);

}  // namespace synod
