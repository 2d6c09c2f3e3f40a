#pragma once

#include "ctl/survey.h"

namespace synod::ctl {

// A survey of all groups, whose findings also cover their values and their checkpoints' data.
Survey Verify(StoredLog& log, Console& console);

}  // namespace synod::ctl
