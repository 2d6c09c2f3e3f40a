// SCAN and DBSIZE, which go through all groups.
#pragma once

#include <cstddef>
#include <string>

#include "kv/commands.h"
#include "kv/deadlines.h"
#include "synod/pnode.h"

namespace kv {

// Takes the reply for the client. It runs once, on any thread.
using SurveyDone = synod::Function<void(synod::Result<std::string>)>;

// Fails with ValueTooLarge if the first key found would take the reply past `limit`.
void ScanKeys(synod::PNode& node, const Scan& scan, std::size_t limit, Instant deadline,
              SurveyDone done);

// Each group is counted at its own moment.
void CountKeys(synod::PNode& node, Instant deadline, SurveyDone done);

}  // namespace kv
