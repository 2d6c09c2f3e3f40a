// The simulator's state machines. Each counts and hashes its values, and shows every call to the
// checker.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sim/checker.h"
#include "sim/config.h"
#include "sim/process.h"

namespace synod::sim {

// How a node's state machines behave. It may be changed at any time. Other threads run during each
// of the costs.
struct Temper {
  double error_chance = 0;           // Of Execute and EndBatch.
  double snapshot_error_chance = 0;  // Of each step of a snapshot or restore, and of MakeDurable.
  Duration execute_cost{};
  std::optional<GroupId> quick_group{};  // It is spared that cost.
  Duration snapshot_cost{};
  Duration restore_cost{};

  // The next command of the first machine in this group leaves a wrong state.
  std::optional<GroupId> buggy_group{};
  bool executes_poison = false;  // That leaves a wrong state too, once the others skip it.
};

// What a node's state machines have done, over all its runs.
struct Deeds {
  std::map<Smid, std::uint64_t> executed;
  std::uint64_t snapshots = 0;
  std::uint64_t made_durable = 0;
  std::uint64_t restores_begun = 0;
  std::uint64_t own_restores = 0;
  std::uint64_t peer_restores = 0;
  std::map<GroupId, int> unwritten_snapshots;          // No entry is zero.
  std::map<GroupId, std::weak_ptr<const void>> lives;  // Each lasts while the group has a machine.
  std::set<std::string> rotten;  // The files that running machines find damaged, until a restore.
};

struct Surroundings {
  NodeId node;
  const Config& config;
  World& world;
  Checker& checker;
  Temper& temper;
  Deeds& deeds;
  Process& process;
  FileSystem& files;
  std::function<void(GroupId)> on_disk_snapshot;  // An on-disk machine is asked for one.
  std::uint64_t version = kApplicationVersion;
};

// The on-disk machines keep their files here.
inline constexpr const char* kMachineDirectory = "machines";

// The file of an on-disk machine that some other cluster has left, with that cluster's id or
// without.
std::string ForeignMachineFile(bool named);

// Whether the file of an on-disk machine has nothing in it but, perhaps, its cluster.
bool IsUnusedMachineFile(std::string_view bytes);

std::unique_ptr<StateMachine> NewMachine(const Surroundings& around, GroupId group, Smid smid);

}  // namespace synod::sim
