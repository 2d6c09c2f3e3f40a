#pragma once

#include <string>
#include <vector>

#include "ctl/command.h"

namespace synod::ctl {

// The flags that every command takes.
std::vector<Flag> CommonFlags();

// "synodctl transfer GROUP [NODE]"
std::string UsageOf(const Command& command);

// Of the program if `command` is null.
std::string Help(const Commands& commands, const Command* command);

}  // namespace synod::ctl
