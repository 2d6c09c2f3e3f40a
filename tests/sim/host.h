#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "node/api/node.h"
#include "sim/checker.h"
#include "sim/config.h"
#include "sim/disk_view.h"
#include "sim/machine.h"
#include "sim/network.h"
#include "sim/process.h"
#include "sim/stray.h"
#include "support/sim_file_system.h"

namespace synod::sim {

// How a node is configured for its next start.
struct Setup {
  std::vector<NodeId> members;  // Each at the address that it has then.
  bool join = false;
  bool auto_readmit = true;
  bool keeps_log_lines = false;        // For Host::HasLogged.
  bool old_release = false;            // Of the simulated program: see kApplicationVersion.
  bool old_release_has_smids = false;  // It then differs only in its version.
  bool drained = false;                // Some node has been told to drain it.
  std::optional<std::chrono::milliseconds> lease{};  // If it is not the cluster's.
};

// One machine: its disk, and the production Node that runs on it while it is up. Everything that
// the node shows its user goes to the checker.
class Host {
 public:
  using Then = Function<void(const Call&)>;
  using Operation = test::SimFileSystem::Operation;

  // `after_task` follows each step of the node.
  Host(NodeId id, const Config& config, World& world, Network& network, Checker& checker,
       Function<void(Host&)> after_task);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  NodeId id() const { return id_; }
  bool up() const { return node_ != nullptr; }
  bool running() const { return up() && !process_->paused(); }
  Setup& setup() { return setup_; }
  Hardware& hardware() { return hardware_; }
  Temper& temper() { return temper_; }
  const Deeds& deeds() const { return deeds_; }
  test::SimFileSystem& files() { return *files_; }

  // `trap` runs before each file operation, through restarts, and fails it by returning an error.
  void SetTrap(test::SimFileSystem::Hook trap);

  // For a trap to call: the sync of `path` that is about to run fails and drops its pages.
  void DropSync(const std::string& path, test::SimFileSystem::DroppedPages pages);

  // Likewise: the write to `path` stores only a prefix, and fails with `code`.
  void ShortenWrite(const std::string& path, StatusCode code);

  // Leaves only this much space free, until FreeDisk.
  void FillDisk(std::uint64_t free_bytes);
  void FreeDisk();

  // Each flips one bit of synced data. False if there is no such place.
  void FlipBit(const std::string& path, std::uint64_t from, std::uint64_t size);
  bool DamageValue(std::string_view value);  // In the log.
  std::optional<GroupId> DamageCheckpoint(std::string_view file_suffix = "");

  // An on-disk machine's file is damaged or lost. Null if there is none.
  enum class Harm : std::uint8_t { kDamaged, kLost };
  std::optional<GroupId> HarmMachine(Harm harm);

  // These cost it its log.
  void RuinLog();  // Both files of the manifest.
  void RemoveDataDirectory();
  bool runs_old_release() const { return up() && started_old_; }
  bool damaged() const { return checker_.IsDamaged(id_); }

  // While it is down. The first puts another cluster's files in the place of a machine's, and the
  // second undoes that.
  bool SwapInForeignFiles(std::optional<GroupId> group = std::nullopt);
  void SwapBackOwnFiles();
  bool WasSwappedBack(const std::string& path) const { return swapped_back_.contains(path); }

  // While it is down. A copy of the files has new fingerprints, and an image of the disk has not.
  using CopyKind = test::SimFileSystem::CopyKind;
  std::unique_ptr<test::SimFileSystem> CopyDisk(CopyKind kind);
  void MoveToNewDisk();
  void PutBack(std::unique_ptr<test::SimFileSystem> copy);
  bool moved() const { return moved_; }  // To a new disk, and no old copy.

  // Whether this node's disk durably knows that `copy`, of another node's disk, is an old one.
  bool CanTellOld(NodeId node, test::SimFileSystem& copy);

  // Another process under this node's id, at another address: an empty one, or a clone.
  void StartTwin(bool clone);
  void StopTwin();

  // Wipes the node and starts it alone, without `join`. If it hears of `cluster_id` in time, it
  // goes on as usual. If not, it is a stray until Wipe, and Start does nothing.
  void WipeAndStartAlone(std::uint64_t cluster_id);
  PNode* stray() { return stray_ ? stray_->node() : nullptr; }

  // The directories into which it has moved damaged files.
  std::vector<std::string> SetAside();

  // What an operator would restart it for: damage that it has found, or a member's new address.
  bool HasFoundDamage() const;
  bool HasOldAddresses() const;

  bool HasLogged(std::string_view words) const;
  const std::string& last_changed() const { return last_changed_; }  // The path.
  const Status& start_error() const { return start_error_; }         // Of the last start.

  // The sizes of all the files at or below `path`.
  std::uint64_t BytesUnder(const std::string& path);

  // None of these may be called from a callback. Each does nothing where it makes no sense.
  void Bury();   // It is switched off, and never starts again.
  void Start();  // The node stays down if its power or its disk fails meanwhile.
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
  const Call& ReadLog(Call request, Then then = nullptr);
  const Call& WaitFor(Call request, Then then = nullptr);
  const Call& Checkpoint(Call request, Then then = nullptr);
  const Call& ChangeMembers(Call request);
  const Call& ChangeAllGroups(Call request);
  const Call& CreateGroup(Call request);
  const Call& DestroyGroup(Call request);
  void PauseTrimming(bool paused);

  // Likewise. A zero `to` resigns. The answer is empty until the call has ended.
  std::shared_ptr<const std::optional<Result<Term>>> MoveMaster(GroupId group, NodeId to,
                                                                Duration timeout);
  std::shared_ptr<const std::optional<Result<Position>>> Rebuild(GroupId group, Duration timeout);
  std::shared_ptr<const std::optional<Result<Position>>> Skip(GroupId group, Position position,
                                                              const SkipOptions& options);
  std::shared_ptr<const std::optional<Result<Comparison>>> Compare(GroupId group, Duration timeout);
  bool has_operator_calls() const { return operator_calls_.use_count() > 1; }  // Those three.

  // The calls on the whole cluster. Each answer is empty until the call has ended.
  template <typename T>
  using Pending = std::shared_ptr<const std::optional<Result<T>>>;
  Pending<ChangeProgress> Decommission(NodeId node, Duration timeout);
  Pending<ChangeProgress> DropLeftGroups(NodeId node, Duration timeout);
  Pending<ChangeProgress> Drain(NodeId node, Duration timeout);
  Pending<ChangeProgress> SetPlacementPaused(bool paused, Duration timeout);
  Pending<ClusterStatus> GetClusterStatus();
  Pending<GroupLocation> Locate(GroupId group, Duration timeout);

  // If it succeeds, it must restore, with all that callers had been told of before it began.
  Pending<BackupProgress> Backup(Duration timeout);

  bool Holds(GroupId group) const { return up() && node_->groups().PinLiving(group) != nullptr; }
  bool Serves(GroupId group) const {
    return Holds(group) && node_->groups().PinLiving(group)->serves();
  }
  bool HasLeft(GroupId group) const { return up() && node_->groups().Tombstone(group); }
  std::shared_ptr<const ClusterRoster> Roster() const { return node_->roster(); }
  WallTime TimeOf(GroupId group) const { return api_->GetGroupTime(group).value(); }
  Status TrustDirectory() { return api_->TrustDirectory(); }
  void SetPriority(std::uint32_t priority) { api_->SetMasterPriority(priority); }

  // The first step of a clean stop.
  void HandOverAll();
  bool leaving() const { return leaving_; }
  bool handed_over() const { return handed_over_; }

  // These answer while it is paused too, as they would for its first thread to wake.
  bool IsMaster(GroupId group) const { return up() && api_->IsMaster(group); }
  GroupStatus StatusOf(GroupId group) const;  // Holds only the error if there is no status.
  std::vector<GroupId> ListGroups() const { return api_->ListGroups(); }
  bool Lists(GroupId group) const;
  NodeStatus StatusOfNode() const { return api_->GetNodeStatus().value(); }

  // Shows the checker the status of every group.
  void Inspect();
  const GroupStatus& LastInspected(GroupId group) { return inspected_[group]; }

 private:
  // A call under way.
  struct Watch {
    Call& call;
    Duration due;  // In running time.
    Then then;
  };

  template <typename T>
  Pending<T> Track(const char* name, const auto& start);
  bool WasCreatedOutOfHearing(GroupId group);
  void CheckBackup(const std::string& directory, const std::map<GroupId, std::uint64_t>& owed);
  Options MakeOptions();
  Status BeforeFileOperation(Operation operation, const std::string& path);
  void NoteDiskFault();
  bool DiskIsSound() const { return files_->powered() && !disk_troubled_; }
  void Inspect(GroupId group);
  void InspectRoster();
  void OnDiskSnapshot(GroupId group);
  Call& BeginLogCall(Call request, Call::Kind kind);
  Call& BeginChange(Call request, Call::Kind kind);
  void BeforeAnswer(const Call& call, const Status& status);
  void ClearForeignFiles();
  void BeforeLogAnswer(const Call& call);
  void NoteStanding();
  void NoteSetAside();
  void ReplaceDisk(std::unique_ptr<test::SimFileSystem> files);
  std::vector<Member> ConfiguredMembers() const;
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

  Setup setup_;
  Hardware hardware_;
  Temper temper_;
  Deeds deeds_;
  std::shared_ptr<test::SimFileSystem::Hook> trap_;
  bool disk_filled_ = false;
  bool disk_troubled_ = false;  // Since the last start.
  bool started_old_ = false;
  std::shared_ptr<int> operator_calls_ = std::make_shared<int>();  // Each holds a copy.
  bool buried_ = false;
  std::uint64_t backups_ = 0;
  bool leaving_ = false;
  bool handed_over_ = false;
  bool trimming_paused_ = false;
  std::uint64_t tasks_ = 0;
  std::unique_ptr<test::SimFileSystem> files_;
  std::map<GroupId, GroupStatus> inspected_;
  std::uint64_t inspected_roster_ = 0;  // Its version.
  std::vector<Member> members_;         // As configured at the last start.
  std::vector<std::string> log_lines_;
  std::size_t set_aside_ = 0;
  bool unreadable_ = false;  // This start has found its log so, and has yet to set it aside.
  bool directory_removed_ = false;
  bool moved_ = false;
  std::optional<DirectoryId> put_back_;  // That of an old copy of the disk that it has got.
  std::string last_changed_;
  std::optional<std::pair<std::string, std::string>> own_machine_file_;  // With its path.
  std::set<std::string> swapped_back_;
  Status start_error_;
  std::shared_ptr<Process> process_;
  std::unique_ptr<SimTransport> transport_;
  std::unique_ptr<Node> node_;
  PNode* api_ = nullptr;  // Of `node_`.
  std::unique_ptr<Stray> stray_;
  std::unique_ptr<test::SimFileSystem> twin_files_;
  std::unique_ptr<Stray> twin_;
};

}  // namespace synod::sim
