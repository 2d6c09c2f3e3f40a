#include "sim/host.h"

#include <string>
#include <utility>

#include "base/check.h"

namespace synod::sim {
namespace {

constexpr std::uint64_t kTasksPerInspection = 32;

class TraceLogger final : public Logger {
 public:
  TraceLogger(World& world, std::vector<std::string>* kept) : world_(world), kept_(kept) {}
  void Log(LogLevel /*level*/, std::string_view message) override {
    world_.Print("log: ", message);
    if (kept_ != nullptr) kept_->emplace_back(message);
  }

 private:
  World& world_;
  std::vector<std::string>* const kept_;
};

}  // namespace

Host::Host(NodeId id, const Config& config, World& world, Network& network, Checker& checker,
           Function<void(Host&)> after_task)
    : id_(id),
      config_(config),
      world_(world),
      network_(network),
      checker_(checker),
      after_task_(std::move(after_task)),
      files_(std::make_unique<test::SimFileSystem>(world.random().Next())) {
  setup_.join = id.value() > config.founders();
  if (setup_.join) setup_.members = {NodeId{1 + id.value() % config.founders()}, id};
  for (std::uint64_t founder = 1; !setup_.join && founder <= config.founders(); ++founder) {
    setup_.members.emplace_back(founder);
  }
  for (std::uint64_t group = 0; group < config.groups; ++group) {
    if (!config.large) checker_.OnStatus(id_, GroupId{group}, {}, world_.now());
    if (!config.HasSnapshots(GroupId{group})) checker_.NoteMachineWithoutSnapshots(GroupId{group});
  }
}

Host::~Host() {
  if (up()) Exit(/*crashed=*/true);
}

void Host::Bury() {
  world_.Print("node ", id_, " is gone for good");
  StopTwin();
  Crash();
  buried_ = true;
}

void Host::Start() {
  if (up() || stray_ || buried_) return;
  world_.Print("node ", id_, " starts");
  deeds_.rotten.clear();
  if (std::exchange(directory_removed_, false)) {
    checker_.OnWipe(id_);
    set_aside_ = 0;
    for (const GroupId group : checker_.groups()) checker_.OnStateDamage(id_, group);
  }
  process_ = std::make_shared<Process>(world_, hardware_, [this] { AfterTask(); });
  disk_troubled_ = disk_filled_;
  trimming_paused_ = false;
  files_->SetHook([this](Operation operation, const std::string& path) {
    return BeforeFileOperation(operation, path);
  });
  started_old_ = setup_.old_release;
  if (started_old_) {
    checker_.releases().OnOldRelease(id_);
    for (const GroupId group : checker_.groups()) checker_.AllowRebuild(id_, group);
  }
  members_ = ConfiguredMembers();
  transport_ = std::make_unique<SimTransport>(network_, id_, members_, process_->network,
                                              [this] { return files_->powered(); });
  const std::uint64_t seed = world_.random().Next();
  Result<std::unique_ptr<Node>> opened =
      Node::Open(MakeOptions(), process_->MakeRuntime(*files_, *transport_, seed, config_.tuning));
  start_error_ = opened.status();
  if (opened.ok()) {
    node_ = std::move(opened).value();
    api_ = &node_->api();
    api_->Subscribe([this](const Event& event) { OnEvent(event); });
    NoteStanding();
    Inspect();
    if (files_->powered()) return;
  } else if (files_->powered()) {
    const bool may_refuse = damaged() && (!setup_.auto_readmit || members_.size() == 1) &&
                            start_error_.code() == StatusCode::kCorruption;
    checker_.Require(disk_troubled_ || may_refuse, "node ", id_,
                     " cannot start: ", opened.status());
    world_.Print("node ", id_, " cannot start: ", opened.status());
    world_.Count("fault: disk failure during a start");
    return Exit(/*crashed=*/true);
  }
  world_.Count("fault: power cut during a start");
  Exit(/*crashed=*/true);
  CutPower();
}

void Host::Stop() {
  if (!up()) return;
  world_.Print("node ", id_, " stops");
  process_->Resume();
  Inspect();
  const Status closed = process_->StopCleanly(*node_, *transport_);
  checker_.Require(closed.ok() || !DiskIsSound() || damaged(), "node ", id_,
                   " cannot stop: ", closed);
  Exit(/*crashed=*/false);
  if (!files_->powered()) CutPower();
}

void Host::Crash() {
  if (!up()) return;
  world_.Print("node ", id_, " crashes");
  Exit(/*crashed=*/true);
  files_->ProcessCrash();
}

void Host::CutPower() {
  world_.Print("node ", id_, " loses power");
  if (up()) Exit(/*crashed=*/true);
  files_->PowerCut();
}

void Host::Wipe() {
  Crash();
  world_.Print("node ", id_, " gets an empty disk");
  checker_.OnWipe(id_);
  stray_.reset();
  own_machine_file_.reset();
  ClearForeignFiles();
  directory_removed_ = false;
  ReplaceDisk(std::make_unique<test::SimFileSystem>(world_.random().Next()));
}

void Host::ReplaceDisk(std::unique_ptr<test::SimFileSystem> files) {
  SYNOD_CHECK(!up());
  disk_filled_ = false;
  files_ = std::move(files);
  set_aside_ = SetAside().size();
}

std::vector<Member> Host::ConfiguredMembers() const {
  std::vector<Member> members;
  members.reserve(setup_.members.size());
  for (const NodeId id : setup_.members) members.push_back({id, network_.AddressOf(id)});
  return members;
}

void Host::Pause() {
  if (!running()) return;
  world_.Print("node ", id_, " pauses");
  process_->Pause();
}

void Host::Resume() {
  if (!up() || running()) return;
  world_.Print("node ", id_, " resumes");
  process_->Resume();
}

void Host::SetDiskHangs(bool hangs) {
  if (up()) process_->SetDiskHangs(hangs);
}

void Host::SetTrap(test::SimFileSystem::Hook trap) {
  trap_ = trap ? std::make_shared<test::SimFileSystem::Hook>(std::move(trap)) : nullptr;
}

Status Host::BeforeFileOperation(Operation operation, const std::string& path) {
  if (process_ == nullptr) return Status::Ok();
  if (operation >= Operation::kCreate) last_changed_ = path;
  if (operation == Operation::kSync) process_->BlockOnSync();
  const auto trap = trap_;  // It may replace itself.
  if (trap == nullptr || !files_->powered()) return Status::Ok();
  Status verdict = (*trap)(operation, path);
  if (!verdict.ok()) {
    world_.Print("node ", id_, " fails operation ", static_cast<int>(operation), " on ", path);
    NoteDiskFault();
  }
  return verdict;
}

void Host::DropSync(const std::string& path, test::SimFileSystem::DroppedPages pages) {
  world_.Print("node ", id_, " drops the unsynced pages of ", path);
  NoteDiskFault();
  files_->DropNextSync(path, pages);
}

void Host::ShortenWrite(const std::string& path, StatusCode code) {
  world_.Print("node ", id_, " cuts short a write to ", path);
  NoteDiskFault();
  files_->ShortenNextWrite(path, code);
}

void Host::FillDisk(std::uint64_t free_bytes) {
  world_.Print("node ", id_, " has ", free_bytes, " bytes free");
  NoteDiskFault();
  disk_filled_ = true;
  files_->SetCapacity(files_->UsedBytes() + free_bytes);
}

void Host::FreeDisk() {
  if (!std::exchange(disk_filled_, false)) return;
  world_.Print("node ", id_, " has space again");
  files_->SetCapacity(test::SimFileSystem::kUnlimited);
}

void Host::NoteDiskFault() {
  disk_troubled_ = true;
  checker_.ExcuseDiskFailures();
}

// A request may be as old as the slowest frame and this node's own delays, and is remembered.
void Host::OnDiskSnapshot(GroupId group) {
  if (!Holds(group) || !api_->GetGroupStatus(group).ok()) return;
  Inspect(group);
  const Duration age = network_.longest_delay() + process_->lost_time() +
                       config_.checkpoints.transfer_timeout + 2 * config_.lease;
  checker_.OnSnapshotForPeer(id_, group, world_.now() - age);
}

std::uint64_t Host::BytesUnder(const std::string& path) {
  const Result<std::vector<std::string>> names = files_->List(path);
  if (!names.ok()) {
    const Result<std::unique_ptr<File>> file = files_->Open(path, OpenMode::kRead);
    return file.ok() ? file.value()->Size().value() : 0;
  }
  std::uint64_t bytes = 0;
  for (const std::string& name : names.value()) bytes += BytesUnder(Text(path, "/", name));
  return bytes;
}

Options Host::MakeOptions() {
  Options options;
  options.node_id = id_;
  options.members = ConfiguredMembers();  // No socket is opened.
  options.join = setup_.join;
  options.auto_readmit = setup_.auto_readmit;
  options.data_dir = "data";
  options.group_count = config_.groups;
  options.lease = setup_.lease.value_or(config_.lease);
  options.balance_masters = config_.balance_masters;
  options.limits = config_.limits;
  options.checkpoints = config_.checkpoints;
  options.disk_reserve_bytes = config_.disk_reserve_bytes;
  options.memory_budget_bytes = config_.memory_budget_bytes;
  options.scrub_bytes_per_second = config_.scrub_bytes_per_second;
  options.scrub_interval = config_.scrub_interval;
  options.digest_interval = config_.digest_interval;
  options.application_version = kApplicationVersion - (setup_.old_release ? 1 : 0);
  options.segment_bytes = config_.segment_bytes;
  options.replicas = config_.replicas;
  options.zone = config_.ZoneOf(id_);
  options.replace_after = config_.replace_after;
  options.max_moves = config_.max_moves;
  options.request_ids = config_.request_ids;
  options.logger =
      std::make_shared<TraceLogger>(world_, setup_.keeps_log_lines ? &log_lines_ : nullptr);
  options.log_level =
      world_.printing() || setup_.keeps_log_lines ? LogLevel::kDebug : LogLevel::kError;
  if (process_ == nullptr) return options;  // It is for a stray.
  const Surroundings around{id_,
                            config_,
                            world_,
                            checker_,
                            temper_,
                            deeds_,
                            *process_,
                            *files_,
                            [this](GroupId group) { OnDiskSnapshot(group); },
                            options.application_version};
  const bool lacks_last = setup_.old_release && !setup_.old_release_has_smids;
  for (std::uint64_t smid = 1; smid <= kSmids - (lacks_last ? 1 : 0); ++smid) {
    options.RegisterStateMachine(Smid{smid}, [this, around, smid](GroupId group) {
      if (up() && !Holds(group) && smid == 1) checker_.OnBlankReplica(id_, group);
      return NewMachine(around, group, Smid{smid});
    });
  }
  return options;
}

void Host::AfterTask() {
  if (unreadable_ && up()) NoteSetAside();
  if (up() && checker_.places()) InspectRoster();
  if (!config_.large && (trimming_paused_ || ++tasks_ % kTasksPerInspection == 0)) Inspect();
  if (files_->powered()) return after_task_(*this);
  world_.ScheduleAlone({}, [this] {
    if (files_->powered()) return;
    world_.Count("fault: power cut between file operations");
    CutPower();
  });
}

void Host::Exit(bool crashed) {
  checker_.OnExit(id_, crashed);
  leaving_ = handed_over_ = false;
  process_->Kill();
  transport_->Stop();
  api_ = nullptr;
  node_.reset();
  transport_.reset();
  process_.reset();
}

}  // namespace synod::sim
