// Three nodes with the library's defaults, each in a process of its own: what scenarios work with.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "bench/directory.h"
#include "bench/load.h"
#include "bench/process.h"

namespace bench {

class Cluster {
 public:
  static constexpr std::size_t kNodes = 3;

  // For each node, the groups that it leads.
  using Masters = std::vector<std::vector<std::uint64_t>>;

  Cluster(const std::filesystem::path& parent, std::uint64_t groups);

  // Waits until every group has a master and none has moved for a moment.
  Masters AwaitMasters();

  // Runs one load on each node, all at once.
  Tally Run(const std::vector<Load>& loads);

  // Throws unless every node has executed these values, in their positions, and no others.
  void Verify(const Ledgers& acknowledged);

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

  std::uint64_t groups_;
  ScratchDirectory directory_;
  std::vector<Port> ports_{kNodes};
  std::vector<std::unique_ptr<Child>> nodes_;
};

}  // namespace bench
