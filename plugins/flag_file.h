// Reads --flagfile. The reader in gflags silently skips unknown flags, flags written with a space,
// and everything after a line that it does not understand.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "synod/status.h"

namespace synod::flags {

// One argument, "--name" or "--name=value", for each line that is not blank or a comment.
Result<std::vector<std::string>> ParseFlagFile(std::string_view text);

// `arguments`, with each --flagfile replaced by the flags in its file.
Result<std::vector<std::string>> ExpandFlagFiles(const std::vector<std::string>& arguments);

}  // namespace synod::flags
