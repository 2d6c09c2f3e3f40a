// The fixture of the scripted tests.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>

#include "sim/cluster.h"
#include "sim/idleness.h"
#include "sim/operator.h"
#include "sim/progress.h"

namespace synod::sim {

inline constexpr GroupId kGroup{0};
inline constexpr std::size_t kKiB = 1024;

// The parameter is the seed. After Found, A is master and B and C are two other founders.
class Scenario : public ::testing::TestWithParam<int> {
 protected:
  void TearDown() override { EXPECT_EQ(cluster_->checker().violation(), ""); }

  // With SYNOD_SIM_TRACE in the environment, it prints each step.
  void Create(const Config& config) {
    const bool trace = std::getenv("SYNOD_SIM_TRACE") != nullptr;  // NOLINT(concurrency-mt-unsafe)
    cluster_ = std::make_unique<Cluster>(config, GetParam(), trace);
  }

  void Found(const Config& config = {}) {
    Create(config);
    Recover();
    a_ = cluster().MasterOf(kGroup);
    ASSERT_NE(a_, NodeId{});
    const std::uint64_t turn = config.founders() > 2 ? GetParam() % 2 : 0;
    b_ = NodeId{1 + (a_.value() + turn) % config.founders()};
    c_ = NodeId{1 + (a_.value() + 1 - turn) % config.founders()};
  }

  void Recover() {
    Heal(cluster(), cluster().nodes());
    DemandService(cluster(), cluster().nodes());
    DemandConvergence(cluster());
  }

  // How many values a linearizable read finds.
  std::uint64_t CountOn(Host& host) {
    const Call& read = host.Read({});
    EXPECT_TRUE(cluster().Await(read)) << read.status.ToString();
    return read.count;
  }

  Cluster& cluster() { return *cluster_; }
  Network& network() { return cluster_->network(); }
  Duration lease() { return cluster_->lease(); }
  Host& A() { return cluster()[a_]; }
  Host& B() { return cluster()[b_]; }
  Host& C() { return cluster()[c_]; }

  std::unique_ptr<Cluster> cluster_;
  NodeId a_, b_, c_;
};

}  // namespace synod::sim
