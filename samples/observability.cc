#include "observability.h"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <memory>
#include <sstream>
#include <system_error>

#include "synod/plugins/glog_logger.h"
#include "synod/plugins/prometheus.h"

DEFINE_string(admin, "",
              "Where to serve the status page, metrics and admin API: host:port, or a port on "
              "loopback. Off unless given.");
DEFINE_string(admin_token_file, "",
              "Holds the token that changes need, and beyond loopback reads too. Without it the "
              "admin server is read-only.");
DEFINE_string(admin_hosts, "",
              "The host names under which clients reach the admin server, separated by commas.");

namespace samples {
namespace {

// The node records in them, and the admin server shows them.
const synod::Result<std::shared_ptr<synod::PrometheusMetrics>>& SharedMetrics() {
  static const auto metrics = synod::PrometheusMetrics::Create();
  return metrics;
}

// What StartObservability leaves for the other functions.
struct Observability {
  std::shared_ptr<synod::QueuedLogger> standard_error;
  std::shared_ptr<synod::QueuedLogger> logger;
  bool insecure_network = false;
  std::terminate_handler terminate = nullptr;  // The one that TerminateClearly has replaced.
};

Observability& TheObservability() {
  static Observability observability;
  return observability;
}

// std::thread throws if a limit leaves no room for it. The samples make all their threads as they
// start, so this refuses the start wherever one of them has not caught that.
[[noreturn]] void TerminateClearly() {
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::resource_unavailable_try_again) {
      std::_Exit(Fail({synod::StatusCode::kIoError,
                       std::string("the system refused a thread: ") + error.what()}));
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the usual handler describes it.
  }
  TheObservability().terminate();
  std::abort();
}

synod::Status StartLogging(const char* program) {
  if (FLAGS_log_dir.empty()) FLAGS_logtostderr = true;
  google::InitGoogleLogging(program);
  const auto standard_error = synod::QueueGlogStandardError();
  if (!standard_error.ok()) return standard_error.status();
  TheObservability().standard_error = standard_error.value();
  const auto logger = synod::QueuedLogger::Start(std::make_shared<synod::GlogLogger>());
  if (logger.ok()) TheObservability().logger = logger.value();
  return logger.status();
}

}  // namespace

synod::Status StartObservability(const char* program, synod::Options& options) {
  if (synod::Status logging = StartLogging(program); !logging.ok()) return logging;
  options.logger = TheObservability().logger;
  TheObservability().insecure_network = options.insecure_network;
  TheObservability().terminate = std::set_terminate(TerminateClearly);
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
                              .logger = TheObservability().logger,
                              .insecure_network = TheObservability().insecure_network};
  std::string hosts = FLAGS_admin_hosts;
  std::ranges::replace(hosts, ',', ' ');
  std::istringstream names(hosts);
  for (std::string name; names >> name;) options.hosts.push_back(name);
  return synod::AdminServer::Start(node, options);
}

int Fail(const synod::Status& failure) {
  const std::string line = "error: " + failure.ToString();
  const Observability& observability = TheObservability();
  if (observability.logger) observability.logger->Flush();
  if (observability.standard_error) {
    observability.standard_error->Log(synod::LogLevel::kError, line);
    observability.standard_error->Flush();
  } else {
    std::cerr << line << '\n';
  }
  return EXIT_FAILURE;
}

}  // namespace samples
