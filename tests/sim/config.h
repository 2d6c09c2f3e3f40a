#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "node/runtime.h"
#include "synod/options.h"

namespace synod::sim {

// Every group has the state machines 1 to kSmids.
inline constexpr std::uint64_t kSmids = 3;

// Of the simulated program. The one before misreads kNewForm, has other digests, and as a rule
// lacks the last SMID.
inline constexpr std::uint64_t kApplicationVersion = 2;

enum class MachineKind : std::uint8_t {
  kInMemory,
  kNoSnapshots,  // In even groups. The odd ones get kInMemory, so that both share a log.
  kWritesEachCommand,
  kWritesEachBatch,
};

// The same on every node.
struct Config {
  std::uint64_t nodes = 3;
  std::uint64_t joiners = 0;  // The last of the nodes. The others are the founders.
  std::uint64_t groups = 1;
  std::chrono::milliseconds lease{200};
  bool balance_masters = true;
  Limits limits{};
  Checkpoints checkpoints{};
  Tuning tuning{};
  std::size_t segment_bytes = std::size_t{1} << 20;
  std::size_t memory_budget_bytes = Options().memory_budget_bytes;
  std::uint64_t disk_reserve_bytes = std::uint64_t{64} << 10;
  std::array<MachineKind, kSmids> machines{};
  std::size_t state_bytes = 100;      // About how large each machine's snapshot is.
  bool machines_use_scratch = true;   // The on-disk ones may pass a snapshot through a file.
  bool machines_name_cluster = true;  // The on-disk ones implement StoreCluster.
  std::uint64_t scrub_bytes_per_second = 0;
  std::chrono::milliseconds scrub_interval = std::chrono::hours(1);
  std::chrono::milliseconds digest_interval = Options().digest_interval;

  // One command in so many makes its machine ask for a wake-up, within two leases. Zero: none does.
  std::uint64_t commands_per_wake_up = 0;

  std::uint32_t replicas = 0;
  std::uint64_t zones = 0;  // The nodes take them in turn. Zero names none.
  std::chrono::milliseconds replace_after = Options().replace_after;
  int max_moves = Options().max_moves;
  RequestIds request_ids{};
  bool machines_delete_files = true;  // The on-disk ones implement DeleteFiles.

  // So many nodes and groups that the checker hears only of events and calls, and not of each step.
  bool large = false;

  std::string ZoneOf(NodeId node) const {
    return zones == 0 ? "" : "zone-" + std::to_string((node.value() - 1) % zones + 1);
  }

  std::uint64_t founders() const { return nodes - joiners; }

  MachineKind KindOf(GroupId group, Smid smid) const {
    const MachineKind kind = machines.at(smid.value() - 1);
    const bool odd = group.value() % 2 == 1;
    return kind == MachineKind::kNoSnapshots && odd ? MachineKind::kInMemory : kind;
  }

  bool HasSnapshots(GroupId group) const {
    for (std::uint64_t smid = 1; smid <= kSmids; ++smid) {
      if (KindOf(group, Smid{smid}) == MachineKind::kNoSnapshots) return false;
    }
    return true;
  }
};

}  // namespace synod::sim
