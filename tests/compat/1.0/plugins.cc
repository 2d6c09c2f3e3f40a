// A program written for release 1.0, which uses its plugins. They have tests of their own, so this
// is only compiled and linked.
#include <synod/plugins/admin.h>
#include <synod/plugins/flags.h>
#include <synod/plugins/glog_logger.h>
#include <synod/plugins/prometheus.h>
#include <synod/synod.h>
#include <synod/testing/log_storage_conformance.h>
#include <synod/testing/memory_log.h>
#include <synod/testing/memory_network.h>
#include <synod/testing/test_cluster.h>
#include <synod/testing/transport_conformance.h>

#include <iostream>

namespace synod {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds kTimeout{60};
constexpr NodeId kOne{1};
constexpr NodeId kTwo{2};
constexpr GroupId kGroup{0};

template <typename T>
void Have(const std::same_as<T> auto&... /*values*/) {}

void Must(const Status& status) { std::cout << status.ToString(); }

void UsePlugins(int argc, char** argv) {
  Must(ParseCommandLine(argc, argv, "usage"));
  Options options = OptionsFromFlags().value();
  options.members = ParseMembers("1@127.0.0.1:7001").value();
  options.segment_bytes = ParseSize("1MiB").value();
  options.logger = std::make_shared<GlogLogger>();
  const std::shared_ptr<PrometheusMetrics> metrics =
      PrometheusMetrics::Create(PrometheusOptions{.registry = nullptr, .labels = {{"a", "b"}}})
          .value();
  options.metrics = metrics;
  const std::unique_ptr<PNode> node = PNode::Start(options).value();
  const AdminOptions admin{.address = "127.0.0.1:0",
                           .token_file = "",
                           .hosts = {},
                           .metrics = metrics,
                           .logger = options.logger,
                           .client_timeout = kTimeout};
  std::cout << AdminServer::Start(*node, admin).value()->address() << metrics->Scrape() << kOne;

  const testing::MemoryNetwork network;
  network.Cut(kOne, kTwo);
  network.SetLoss(0);
  network.Heal();
  const testing::MemoryLog log;
  Must(testing::CheckLogStorage([log](const LogStorageOptions&) { return log.Open(); },
                                {.crash = [log](const LogStorageOptions&) { log.Crash(); },
                                 .skip_crash_checks = false,
                                 .erase = nullptr,
                                 .seed = 1,
                                 .largest_value_bytes = 4 << 20,
                                 .only = testing::ListLogStorageChecks()}));
  Must(testing::CheckTransport(
      [network](const TransportOptions& own) { return network.NewTransport(own); },
      {.addresses = {"a", "b", "c"},
       .only = testing::ListTransportChecks(),
       .timeout = kTimeout,
       .watch = milliseconds(100),
       .logger = nullptr}));

  const auto cluster =
      testing::TestCluster::Start(
          {.nodes = 3,
           .group_count = 1,
           .configure = [](Options&, const std::string&) {},
           .describe = [](Smid, StateMachine& machine) { return machine.Query(""); },
           .seed = 1})
          .value();
  const testing::ClusterWaitOptions wait{.timeout = kTimeout};
  Have<NodeId>(cluster->ids().at(0), cluster->node(kOne)->id(), cluster->AddNode().value(),
               cluster->WaitForMaster(kGroup, wait).value());
  Have<Status>(cluster->Crash(kOne), cluster->Stop(kOne), cluster->Wipe(kOne),
               cluster->Restart(kOne), cluster->Partition({kOne}), cluster->Isolate(kOne),
               cluster->Cut(kOne, kTwo), cluster->SetLoss(0));
  cluster->Heal();
  Have<Status>(cluster->TrimLogs(), cluster->WaitUntilConverged(), cluster->CheckAgreement(),
               cluster->CheckRestore(kOne));
}

}  // namespace
}  // namespace synod

int main(int argc, char** argv) { synod::UsePlugins(argc, argv); }
