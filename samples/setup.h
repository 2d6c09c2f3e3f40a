// How every sample starts.
#pragma once

#include <memory>
#include <string>

#include "synod/options.h"
#include "synod/plugins/admin.h"
#include "synod/pnode.h"
#include "synod/status.h"

namespace samples {

// Parses the flags and starts glog, which writes to standard error unless --log_dir is given.
synod::Result<synod::Options> SetUp(int argc, char** argv, const std::string& usage);

// The server that --admin asks for, or null. `node` was started with the options of SetUp, and must
// outlive it.
synod::Result<std::unique_ptr<synod::AdminServer>> StartAdmin(synod::PNode& node);

// Prints `failure` and returns the exit code for it.
int Fail(const synod::Status& failure);

}  // namespace samples
