// How every sample starts.
#pragma once

#include <string>

#include "synod/options.h"
#include "synod/status.h"

namespace samples {

// Parses the flags and starts glog, which writes to standard error unless --log_dir is given.
synod::Result<synod::Options> SetUp(int argc, char** argv, const std::string& usage);

// Prints `failure` and returns the exit code for it.
int Fail(const synod::Status& failure);

}  // namespace samples
