// A node's options from the command line, through gflags. Link synod::gflags.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "synod/export.h"
#include "synod/options.h"
#include "synod/status.h"

namespace synod {

// Sets all the program's flags. Call it once, before any thread starts.
//
// It is stricter than gflags::ParseCommandLineFlags: it refuses arguments that are not flags, and
// skips nothing in a --flagfile but blank lines and comments. As with gflags, an unknown flag or a
// value of the wrong type ends the process with a message, and so does --help.
SYNOD_EXPORT Status ParseCommandLine(int argc, char** argv, const std::string& usage);

// The options that --id, --members, --data_dir, --groups and the other node flags describe.
// PNode::Start checks that they fit together.
SYNOD_EXPORT Result<Options> OptionsFromFlags();

// Parses "1@host:port,2@host:port". Commas or white space separate the members.
SYNOD_EXPORT Result<std::vector<Member>> ParseMembers(std::string_view text);

// Parses a number of bytes, such as "4096", "64MiB" or "1.5 g". K, M, G and T, and KiB to TiB, are
// powers of 1024. KB to TB are powers of 1000.
SYNOD_EXPORT Result<std::uint64_t> ParseSize(std::string_view text);

}  // namespace synod
