// How a command that can lose data asks first.
#pragma once

#include <functional>
#include <string>

#include "ctl/arguments.h"
#include "ctl/console.h"

namespace synod::ctl {

// Runs `explain`, and returns once the operator has typed `verb`. With --yes or --dry_run it asks
// nothing. `instead` ends the advice for a caller without a terminal.
void Confirm(const std::string& verb, const Arguments& arguments, Console& console,
             const std::function<void()>& explain, const std::string& instead = "");

}  // namespace synod::ctl
