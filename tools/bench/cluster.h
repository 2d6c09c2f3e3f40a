// Three nodes, each in a process of its own: what scenarios work with.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "bench/directory.h"
#include "bench/load.h"
#include "bench/machines.h"
#include "bench/process.h"

namespace bench {

class Cluster {
 public:
  static constexpr std::size_t kNodes = 3;

  // For each node, the groups that it leads.
  using Masters = std::vector<std::vector<std::uint64_t>>;

  // Starts all three. It fills in the ids, addresses and directories of `options`.
  Cluster(const std::filesystem::path& parent, std::uint64_t groups,
          MachineKind machine = MachineKind::kInMemory, synod::Options options = {});

  // Nodes count from 0. Kill sends SIGKILL, and Start does not wait.
  void Kill(std::size_t node) { nodes_.at(node).reset(); }
  void Start(std::size_t node);

  // Makes one of the requests that replica.h lists.
  nlohmann::json Ask(std::size_t node, const std::string& verb);
  nlohmann::json Ask(std::size_t node, const std::string& verb, nlohmann::json arguments);

  // Waits until every group has a master and none has moved for a moment.
  Masters AwaitMasters();

  // Runs one load on each node, all at once.
  Tally Run(const std::vector<Load>& loads);

  // Throws unless every node has executed these values, in their positions, and no others.
  // Returns the audits by node and group.
  std::vector<std::vector<Audit>> Verify(const Ledgers& acknowledged);

 private:
  // Keeps a loopback port from others without listening on it, so that a node still can.
  class Port {
   public:
    Port();
    Port(const Port&) = delete;
    Port& operator=(const Port&) = delete;
    ~Port();
    int number() const { return number_; }

   private:
    int socket_;
    int number_ = 0;
  };

  MachineKind machine_;
  synod::Options options_;
  ScratchDirectory directory_;
  std::vector<Port> ports_{kNodes};
  std::vector<std::unique_ptr<Child>> nodes_{kNodes};
};

}  // namespace bench
