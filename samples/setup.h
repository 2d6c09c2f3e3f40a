// How the samples that take the node flags start.
#pragma once

#include <csignal>
#include <string>

#include "observability.h"
#include "synod/plugins/flags.h"

namespace samples {

// Blocks SIGINT and SIGTERM, and returns them. Call it before any thread starts: threads inherit
// the block, so only a wait for these signals receives them.
inline sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// For a sample that needs a replica on every node. `why` ends the message.
inline synod::Status RefuseReplicas(const synod::Options& options, const std::string& why) {
  if (options.replicas == 0) return synod::Status::Ok();
  return {synod::StatusCode::kInvalidArgument,
          "--replicas would leave nodes without a replica, and " + why};
}

// Parses the flags and calls StartObservability.
inline synod::Result<synod::Options> SetUp(int argc, char** argv, const std::string& usage) {
  synod::Status status = synod::ParseCommandLine(argc, argv, usage);
  if (!status.ok()) return status;
  synod::Result<synod::Options> options = synod::OptionsFromFlags();
  if (!options.ok()) return options;
  status = StartObservability(argv[0], options.value());
  return status.ok() ? std::move(options) : status;
}

}  // namespace samples
