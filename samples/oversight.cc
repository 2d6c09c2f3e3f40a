#include "oversight.h"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <sstream>

#include "synod/plugins/glog_logger.h"
#include "synod/plugins/prometheus.h"

DEFINE_string(admin, "",
              "Where to serve the status page, metrics and admin API: host:port, or a port on "
              "loopback. Off unless given.");
DEFINE_string(admin_token_file, "",
              "Holds the token that changes need. Without it the admin server is read-only.");
DEFINE_string(admin_hosts, "",
              "The host names under which clients reach the admin server, separated by commas.");

namespace samples {
namespace {

// The node records in them, and the admin server shows them.
const synod::Result<std::shared_ptr<synod::PrometheusMetrics>>& SharedMetrics() {
  static const auto metrics = synod::PrometheusMetrics::Create();
  return metrics;
}

}  // namespace

synod::Status StartOversight(const char* program, synod::Options& options) {
  if (FLAGS_log_dir.empty()) FLAGS_logtostderr = true;
  google::InitGoogleLogging(program);
  options.logger = std::make_shared<synod::GlogLogger>();
  if (!FLAGS_admin.empty()) {
    if (!SharedMetrics().ok()) return SharedMetrics().status();
    options.metrics = SharedMetrics().value();
  } else if (!FLAGS_admin_token_file.empty() || !FLAGS_admin_hosts.empty()) {
    return synod::Status(synod::StatusCode::kInvalidArgument,
                         "--admin_token_file and --admin_hosts need --admin");
  }
  return synod::Status::Ok();
}

synod::Result<std::unique_ptr<synod::AdminServer>> StartAdmin(synod::PNode& node) {
  if (FLAGS_admin.empty()) return nullptr;
  synod::AdminOptions options{.address = FLAGS_admin,
                              .token_file = FLAGS_admin_token_file,
                              .metrics = SharedMetrics().value(),
                              .logger = std::make_shared<synod::GlogLogger>()};
  std::string hosts = FLAGS_admin_hosts;
  std::ranges::replace(hosts, ',', ' ');
  std::istringstream names(hosts);
  for (std::string name; names >> name;) options.hosts.push_back(name);
  return synod::AdminServer::Start(node, options);
}

int Fail(const synod::Status& failure) {
  std::cerr << "error: " << failure.ToString() << '\n';
  return EXIT_FAILURE;
}

}  // namespace samples
