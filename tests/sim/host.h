#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "node/node.h"
#include "sim/checker.h"
#include "sim/network.h"
#include "sim/process.h"
#include "support/sim_file_system.h"

namespace synod::sim {

// Every group has the state machines 1 to kSmids.
inline constexpr std::uint64_t kSmids = 3;

// The same on every node.
struct Config {
  std::uint64_t nodes = 3;
  std::uint64_t groups = 1;
  std::chrono::milliseconds lease{200};
  Limits limits{};
  Tuning tuning{};
  std::size_t segment_bytes = std::size_t{1} << 20;
  std::size_t memory_budget_bytes = Options().memory_budget_bytes;
};

// How a node's state machines behave. It may be changed at any time.
struct Temper {
  double error_chance = 0;
  Duration execute_cost{};               // Other threads run meanwhile.
  std::optional<GroupId> quick_group{};  // It is spared that cost.
};

// One machine: its disk, and the production Node that runs on it while it is up. Everything that
// the node shows its user goes to the checker.
class Host {
 public:
  using Then = Function<void(const Call&)>;

  // `after_task` follows each step of the node.
  Host(NodeId id, const Config& config, World& world, Network& network, Checker& checker,
       Function<void(Host&)> after_task);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  NodeId id() const { return id_; }
  bool up() const { return node_ != nullptr; }
  bool running() const { return up() && !process_->paused(); }
  Hardware& hardware() { return hardware_; }
  Temper& temper() { return temper_; }
  test::SimFileSystem& files() { return *files_; }

  // The sizes of all the files at or below `path`.
  std::uint64_t BytesUnder(const std::string& path);

  // None of these may be called from a callback. Each does nothing where it makes no sense.
  void Start();  // The node stays down if the power goes meanwhile.
  void Stop();
  void Crash();
  void CutPower();
  void Wipe();
  void Pause();
  void Resume();
  void SetDiskHangs(bool hangs);

  // The node must be running. `then` runs inside the node's callback.
  const Call& Propose(Call request, Then then = nullptr);
  const Call& Read(Call request, Then then = nullptr);

  // These answer while it is paused too, as they would for its first thread to wake.
  bool IsMaster(GroupId group) const { return up() && node_->IsMaster(group); }
  GroupStatus StatusOf(GroupId group) const { return node_->GetGroupStatus(group).value(); }

 private:
  // A call under way.
  struct Watch {
    Call& call;
    Duration due;  // In running time.
    Then then;
  };

  Options MakeOptions();
  void AfterTask();
  void Exit(bool crashed);
  void OnEvent(const Event& event);
  Duration RunningTime() const { return world_.now() - process_->lost_time(); }
  Watch StartWatch(Call& call, Then then) const;
  void Finish(Watch& watch);

  const NodeId id_;
  const Config& config_;
  World& world_;
  Network& network_;
  Checker& checker_;
  Function<void(Host&)> after_task_;

  Hardware hardware_;
  Temper temper_;
  std::unique_ptr<test::SimFileSystem> files_;
  std::shared_ptr<Process> process_;
  std::unique_ptr<SimTransport> transport_;
  std::unique_ptr<Node> node_;
};

}  // namespace synod::sim
