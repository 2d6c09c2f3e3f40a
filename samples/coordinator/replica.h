// Joins the service to a Synod node: one group, one state machine.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "coordinator/cluster.h"
#include "coordinator/config.h"
#include "coordinator/restore_check.h"
#include "coordinator/service.h"
#include "synod/pnode.h"

namespace coordinator {

class Replica final : public Cluster {
 public:
  // `options` has a logger and insecure_network. The rest comes from `config`.
  Replica(Config config, synod::Options options);

  // Call it once, before any other method.
  synod::Status Start();

  synod::PNode& node() { return *node_; }
  Service& service() { return service_; }

  // Call it once in each of the service's periods, on the sockets' thread.
  void Tick();

  void Propose(std::string_view value, synod::ProposeCallback done,
               const synod::ProposeOptions& options) override;
  void CatchUp(synod::Function<void()> done) override;
  std::optional<synod::Term> LedTerm() const override;
  std::optional<synod::NodeId> MemberBelow(std::uint64_t version) const override;
  Mode mode() const override;
  Overview overview() const override;
  Clock::time_point Now() const override { return Clock::now(); }

 private:
  void AdmitObserver(const synod::GroupMembers& members);
  void CompareVoters(const synod::GroupMembers& members);

  const Config config_;
  synod::Options options_;
  const std::shared_ptr<synod::Logger> logger_;
  std::vector<synod::NodeId> voters_;  // As configured, sorted.
  std::uint64_t compared_version_ = 0;
  std::atomic<bool> admitting_ = false;
  Service service_;
  std::optional<RestoreCheck> restore_check_;
  std::unique_ptr<synod::PNode> node_;  // Last, because its threads use the rest.
};

}  // namespace coordinator
