#include "web/program.h"

#include <glog/logging.h>

#include <csignal>
#include <utility>

#include "setup.h"

namespace web {
namespace {

synod::Status Serve(synod::Options options, Application& application, const sigset_t& endings) {
  const synod::Result<samples::ClientPort> port = samples::ClientPortFromFlags();
  if (!port.ok()) return port.status();
  if (synod::Status configured = application.Configure(options); !configured.ok())
    return configured;
  // The port comes first, so that a mistake in it leaves no data directory behind.
  Server server(port.value());
  if (synod::Status listening = server.Listen(options.insecure_network); !listening.ok()) {
    return listening;
  }
  const auto node = synod::PNode::Start(std::move(options));
  if (!node.ok()) return node.status();
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return admin.status();

  application.Start(*node.value(), port.value().timeout);
  synod::Status served = server.Start(application);
  if (served.ok()) {
    LOG(INFO) << "serving clients on " << port.value().address;
    int signal = 0;
    sigwait(&endings, &signal);
    LOG(INFO) << "stopping";
  }
  synod::Status stopped = node.value()->Stop();
  application.Stop();
  server.Stop();
  return served.ok() ? std::move(stopped) : std::move(served);
}

}  // namespace

int RunProgram(int argc, char** argv, const std::string& usage, const char* default_address,
               Application& application) {
  const sigset_t endings = samples::BlockStopSignals();
  samples::SetDefaultListen(default_address);
  synod::Result<synod::Options> options = samples::SetUp(argc, argv, usage);
  if (!options.ok()) return samples::Fail(options.status());
  const synod::Status status = Serve(std::move(options).value(), application, endings);
  return status.ok() ? 0 : samples::Fail(status);
}

}  // namespace web
