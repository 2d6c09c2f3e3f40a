#include "setup.h"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <cstdlib>
#include <iostream>
#include <memory>

#include "synod/plugins/flags.h"
#include "synod/plugins/glog_logger.h"

namespace samples {

synod::Result<synod::Options> SetUp(int argc, char** argv, const std::string& usage) {
  if (synod::Status parsed = synod::ParseCommandLine(argc, argv, usage); !parsed.ok()) {
    return parsed;
  }
  if (FLAGS_log_dir.empty()) FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  synod::Result<synod::Options> options = synod::OptionsFromFlags();
  if (options.ok()) options.value().logger = std::make_shared<synod::GlogLogger>();
  return options;
}

int Fail(const synod::Status& failure) {
  std::cerr << "error: " << failure.ToString() << '\n';
  return EXIT_FAILURE;
}

}  // namespace samples
