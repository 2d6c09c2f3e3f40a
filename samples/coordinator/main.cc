// A coordination service that ZooKeeper's clients can use.

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "coordinator/config.h"
#include "coordinator/properties.h"
#include "coordinator/replica.h"
#include "coordinator/server.h"
#include "observability.h"

DECLARE_bool(help);

namespace {

using synod::Status;

constexpr const char* kUsage =
    "A coordination service that ZooKeeper's clients can use.\n\n"
    "  synod-coordinator [--admin=9101 [--admin_token_file=FILE] [--admin_hosts=NAMES]] ZOO_CFG\n\n"
    "ZOO_CFG gives dataDir, clientPort and, for a cluster, a line server.N=host:port:port for\n"
    "each server. The file myid in dataDir holds this server's N. Clients are served on loopback\n"
    "unless clientPortAddress says otherwise. Beyond loopback, servers need synod.clusterKeyFile\n"
    "and clients synod.passwordFile. --admin serves a status page, metrics and an API.";

void WarnOfKeys(const std::string& what, const std::vector<std::string>& keys) {
  std::string list;
  for (const std::string& key : keys) list += ' ' + coordinator::Quote(key);
  if (!keys.empty()) LOG(WARNING) << what << ':' << list;
}

Status Run(const char* program, const std::string& path) {
  const synod::Result<coordinator::Config> config = coordinator::ReadConfig(path);
  if (!config.ok()) return config.status();
  synod::Options options;
  options.insecure_network = config.value().insecure_network;  // The admin server follows it too.
  if (Status started = samples::StartObservability(program, options); !started.ok()) return started;
  WarnOfKeys("ignoring these keys of " + path, config.value().ignored_keys);
  WarnOfKeys("these keys have several values, of which the last counts",
             config.value().overridden_keys);
  if (!config.value().client_host_given) {
    LOG(INFO) << "only clients on this machine, or in this container, can connect. To serve "
                 "others, set clientPortAddress=0.0.0.0 and synod.passwordFile";
  }

  // The port comes first, so that a mistake in it leaves no data directory behind.
  const auto server = coordinator::Server::Listen(config.value());
  if (!server.ok()) return server.status();
  coordinator::Replica replica(config.value(), std::move(options));
  if (Status started = replica.Start(); !started.ok()) return started;
  const auto admin = samples::StartAdmin(replica.node());
  if (!admin.ok()) return admin.status();
  server.value()->Serve(replica);
  return replica.node().Stop();
}

// The library and the admin server name their own options when they refuse an open port.
Status InTermsOfZooCfg(const Status& failure) {
  if (failure.message().find("insecure_network") == std::string::npos) return failure;
  return {failure.code(), failure.message() +
                              ". In zoo.cfg, insecure_network is synod.insecureNetwork=true, and "
                              "cluster_key_file is synod.clusterKeyFile=FILE"};
}

}  // namespace

int main(int argc, char** argv) {
  gflags::SetUsageMessage(kUsage);
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, /*remove_flags=*/true);
  if (FLAGS_help) {
    std::cout << kUsage << '\n';
    return 0;
  }
  gflags::HandleCommandLineHelpFlags();
  if (argc != 2) {
    return samples::Fail(
        {synod::StatusCode::kInvalidArgument, "give the path of one zoo.cfg; --help says more"});
  }
  const Status status = Run(argv[0], argv[1]);
  return status.ok() ? 0 : samples::Fail(InTermsOfZooCfg(status));
}
