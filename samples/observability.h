// How every sample is watched: its log, and the server that --admin asks for.
#pragma once

#include <memory>

#include "synod/options.h"
#include "synod/plugins/admin.h"
#include "synod/pnode.h"
#include "synod/status.h"

namespace samples {

// Call it once the flags are parsed. It starts glog, which writes to standard error unless
// --log_dir is given, and puts the logger and the metrics in `options`. From then on a full
// standard error holds up neither that logger, nor LOG(), nor the exit.
synod::Status StartObservability(const char* program, synod::Options& options);

// The admin server, or null. `node` was started with those options, and must outlive it.
synod::Result<std::unique_ptr<synod::AdminServer>> StartAdmin(synod::PNode& node);

// Prints `failure` and returns the exit code for it.
int Fail(const synod::Status& failure);

}  // namespace samples
