// A program written for release 1.0, which uses its whole API. Every later release must compile
// and run it as it is.
#include <synod/log_storage.h>
#include <synod/synod.h>
#include <synod/testing/memory_log.h>
#include <synod/testing/memory_network.h>
#include <synod/transport.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <thread>
#include <unordered_set>

#define EXPECT(...) Expect((__VA_ARGS__), #__VA_ARGS__)

namespace synod {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr seconds kTimeout{60};
constexpr NodeId kOne{1};
constexpr NodeId kTwo{2};
constexpr GroupId kGroup{0};
constexpr Smid kText{1};
constexpr Smid kFile{2};

void Expect(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "failed: " << what << '\n';
  std::abort();
}

void Must(const Status& status) { Expect(status.ok(), status.ToString()); }

// For names that only have to exist, and their types.
template <typename T, typename... Same>
void Have(const Same&... /*values*/) {
  static_assert((std::is_same_v<T, Same> && ...));
}

// Gives `start` a callback that can only be moved, and waits for its result.
template <typename T>
T Await(const auto& start) {
  std::promise<Result<T>> promise;
  std::future<Result<T>> future = promise.get_future();
  start([promise = std::move(promise)](Result<T> result) mutable {
    promise.set_value(std::move(result));
  });
  return future.get().value();
}

void Eventually(const auto& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  while (!holds()) {
    EXPECT(std::chrono::steady_clock::now() < deadline);
    std::this_thread::sleep_for(milliseconds(5));
  }
}

class TextMachine : public StateMachine {
 public:
  Result<std::string> Execute(const Command& command) override {
    Have<GroupId>(command.group);
    Have<Term>(command.term);
    Have<NodeId>(command.proposer);
    Have<std::chrono::system_clock::time_point>(command.time);
    if (command.context != nullptr) *static_cast<Position*>(command.context) = command.position;
    return text += command.value;
  }
  Result<std::string> Query(std::string_view /*query*/) const override { return text; }
  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([copy = text](SnapshotWriter& out) { return out.Append("text", copy); });
  }
  Status Restore(SnapshotReader& in) override {
    EXPECT(in.Names() == std::vector<std::string>{"text"});
    text = in.ReadAll("text").value();
    EXPECT(in.Read("text", 0, 1).value() == text.substr(0, 1));
    return Status::Ok();
  }
  void OnNote(const Note& note) override {
    noted = note.value == "note" && note.group == kGroup && note.sender == kOne;
  }

  std::string text;
  bool noted = false;
};

// Its whole state is a position. No node here restarts, so it never reads its file.
class FileMachine : public OnDiskStateMachine {
 public:
  explicit FileMachine(std::string path) : path_(std::move(path)) {}

  Result<Position> StoredPosition() override { return position_; }
  Result<std::string> Execute(const Command& command) override {
    position_ = command.position;
    return "";
  }
  Status EndBatch() override { return Status::Ok(); }
  Status MakeDurable() override { return Status::Ok(); }
  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([path = path_, position = position_](SnapshotWriter& out) {
      std::filesystem::remove(path);
      std::ofstream(path) << position.instance << ' ' << position.index;
      return out.AddFile("file", path);
    });
  }
  Status Restore(SnapshotReader& in) override {
    position_ = in.position();
    return in.SaveAs("file", path_ + ".restored");
  }

 private:
  std::string path_;
  Position position_;
};

struct Observer : Logger, Metrics {
  void Log(LogLevel level, std::string_view message) override {
    if (level >= LogLevel::kWarning) std::cerr << message << '\n';
    ++messages;
  }
  void Record(const Metric& metric, double /*value*/) override {
    EXPECT(ListMetrics()[metric.index].name == metric.name);
    Have<std::string_view>(metric.help, metric.label, metric.label_value);
    Have<MetricKind>(metric.kind, MetricKind::kCounter, MetricKind::kGauge,
                     MetricKind::kDistribution);
    Have<MetricUnit>(metric.unit, MetricUnit::kCount, MetricUnit::kSeconds, MetricUnit::kBytes);
    ++samples;
  }

  std::atomic<int> messages = 0;
  std::atomic<int> samples = 0;
};

class OwnTransport : public Transport {
 public:
  explicit OwnTransport(std::unique_ptr<Transport> inner) : inner_(std::move(inner)) {}

  void Start(Receiver receiver) override { inner_->Start(std::move(receiver)); }
  void SetAddress(NodeId peer, std::string address) override {
    inner_->SetAddress(peer, std::move(address));
  }
  bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) override {
    return inner_->Send(to, lane, std::move(pieces));
  }
  std::size_t Backlog(NodeId to) const override { return inner_->Backlog(to); }
  void Stop() override { inner_->Stop(); }
  bool UsesTls() const override { return inner_->UsesTls(); }
  Status ReloadTls() override { return inner_->ReloadTls(); }

 private:
  std::unique_ptr<Transport> inner_;
};

class OwnStorage : public LogStorage {
 public:
  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions& options) override {
    std::vector<LogRecord> copies;
    for (const LogRecord& record : records) {
      EXPECT(record.kind == LogRecord::Kind::kEntry || record.kind == LogRecord::Kind::kState);
      copies.push_back({record.kind, record.group, record.key, record.value});
    }
    return inner_->Write(copies, {.sync = options.sync});
  }
  Result<std::vector<Bytes>> ReadEntries(const LogRange& range,
                                         const ReadEntriesOptions& options) override {
    return inner_->ReadEntries({range.group, range.first, range.last},
                               {.max_bytes = options.max_bytes});
  }
  Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) override {
    return inner_->ReadState(group, key);
  }
  Status Trim(const LogRange& range) override { return inner_->Trim(range); }
  Result<std::uint64_t> Size(const LogRange& range) override { return inner_->Size(range); }

 private:
  testing::MemoryLog log_;
  std::unique_ptr<LogStorage> inner_ = log_.Open();
};

Options OptionsOf(NodeId id, const std::string& home, const testing::MemoryNetwork& network) {
  Options options;
  options.node_id = id;
  options.members = {Member{.id = kOne, .address = "one"}};
  options.join = id == kTwo;
  if (options.join) options.members.push_back({kTwo, "two"});
  options.auto_readmit = true;
  options.listen_address = "";
  options.data_dir = home + "/" + std::to_string(id.value());
  options.group_count = 1;
  options.cluster_name = "api";
  options.lease = milliseconds(1000);
  options.master_priority = 1;
  options.balance_masters = false;
  options.limits = Limits{.max_value_bytes = 1 << 20,
                          .max_in_flight_bytes = 1 << 20,
                          .max_waiters = 100,
                          .max_wait = kTimeout};
  options.checkpoints = Checkpoints{.every_commands = 1000,
                                    .every_bytes = 1 << 20,
                                    .retain_bytes = 0,
                                    .log_budget_bytes = 1 << 30,
                                    .max_concurrent = 1,
                                    .transfer_bytes_per_second = 1 << 30,
                                    .transfer_timeout = kTimeout,
                                    .max_pinned_bytes = 1 << 30};
  options.memory_budget_bytes = 64 << 20;
  options.worker_threads = 2;
  options.segment_bytes = 1 << 20;
  options.disk_reserve_bytes = 0;
  options.slow_sync_warning = kTimeout;
  options.unsafe_disable_sync = false;
  options.log_level = LogLevel::kInfo;
  options.tls = Tls{.certificate_file = "", .key_file = "", .ca_file = ""};
  options.RegisterStateMachine(kText, [](GroupId) { return std::make_unique<TextMachine>(); });
  const StateMachineFactory files = [prefix = options.data_dir](GroupId group) {
    return std::make_unique<FileMachine>(prefix + "-" + std::to_string(group.value()));
  };
  options.state_machines.push_back(StateMachineEntry{.smid = kFile, .factory = files});
  options.transport = TransportFactory([network](const TransportOptions& own) {
    return std::make_unique<OwnTransport>(network.NewTransport(own).value());
  });
  options.log_storage = LogStorageFactory([id](const LogStorageOptions& own) {
    EXPECT(own.node_id == id && own.is_new && !own.directory.empty());
    return std::make_unique<OwnStorage>();
  });
  return options;
}

void UseValues() {
  using enum StatusCode;
  const auto numbered_from = [](int number, std::initializer_list<StatusCode> codes) {
    for (const StatusCode code : codes) EXPECT(static_cast<int>(code) == number++);
  };
  numbered_from(0, {kOk, kInvalidArgument, kUnknownGroup, kUnknownStateMachine, kValueTooLarge,
                    kWouldDeadlock, kUnsupported, kNotFound});
  numbered_from(20, {kTooManyWaiters, kWaitTooLong, kOverBudget, kDeadlineUnreachable});
  numbered_from(40, {kDeadlineExceeded, kTermChanged, kStopped, kGroupStopped, kStateMachineError,
                     kTrimmed, kNotMember, kVersionChanged, kNoMajority, kNotReady});
  numbered_from(60, {kIoError, kNoSpace, kCorruption, kDirectoryLocked, kForeignDirectory,
                     kAddressUnavailable});
  const Status unknown = Status::OutcomeUnknown(kStopped, "why");
  EXPECT(unknown.outcome_unknown() && unknown.message() == "why" && !unknown.overloaded());
  const Result<int> failed(kNotFound, "why");
  EXPECT(!failed.ok() && ToString(failed.status().code()) == "NotFound");

  using enum MemberChange::Kind;
  int number = 1;
  for (const auto kind :
       {kAddObserver, kAddVoter, kPromote, kDemote, kRemove, kReplace, kReadmit}) {
    EXPECT(static_cast<int>(kind) == number++);
  }
  const MemberChange change = MemberChange::Replace(kOne, kTwo);
  EXPECT(change.kind == kReplace && change.node == kOne && change.replacement == kTwo);
  EXPECT(MemberChange::Readmit(kOne).kind == kReadmit);
  EXPECT(std::unordered_set<NodeId>{kOne}.contains(kOne) && kOne < kTwo);
  EXPECT(GroupOf("", ~std::uint64_t{0}) == GroupId{0xef46db3751d8e999});

  const Bytes bytes = Bytes::CopyOf("bytes");
  EXPECT(bytes.Slice(bytes.view().substr(1)).size() == Bytes(std::string("four")).size());
  EXPECT(Bytes(nullptr, "static").view() == "static" && Bytes().view().empty());
  Function<int(int)> twice = [](int value) { return 2 * value; };
  EXPECT(twice && twice(2) == 4 && !Function<void()>(nullptr));
  Have<std::size_t>(kMaxNoteBytes, kMaxNodes, kMaxControlFrameBytes, kMaxDataFrameBytes,
                    MaxFrameBytes(Lane::kControl), MaxFrameBytes(Lane::kData));
  EXPECT(!NewTcpTransport({.node_id = kOne,
                           .cluster_name = "api",
                           .members = {{kOne, "malformed"}},
                           .max_queue_bytes = 1,
                           .listen_address = "",
                           .tls = {},
                           .logger = nullptr})
              .ok());
}

void UseCalls(PNode& node) {
  EXPECT(node.id() == kOne && node.group_count() == 1 && node.GroupOf("key") == kGroup);
  Position seen;
  const Receipt receipt =
      node.Propose(kGroup, kText, "a", ProposeOptions{.timeout = kTimeout, .context = &seen})
          .value();
  EXPECT(receipt.result == "a" && receipt.position == seen);
  Eventually([&] { return node.IsMaster(kGroup, StatusOptions{}); });
  EXPECT(node.MasterTerm(kGroup) >= receipt.term);
  EXPECT(node.Propose(kGroup, kText, "x", {.if_term = Term{999}}).status().code() ==
         StatusCode::kTermChanged);
  Await<Receipt>(
      [&](ProposeCallback done) { node.ProposeAsync(kGroup, kFile, "", std::move(done)); });

  for (const auto how : {Consistency::kLinearizable, Consistency::kLease, Consistency::kLocal}) {
    const ReadOptions options{.timeout = kTimeout, .consistency = how, .at_least = seen};
    EXPECT(node.Read(kGroup, kText, "", options).value() == "a");
    EXPECT(node.WaitFor(kGroup, seen, WaitOptions{.timeout = kTimeout, .consistency = how}).ok());
  }
  Await<std::string>(
      [&](ReadCallback done) { node.ReadAsync(kGroup, kText, "", std::move(done)); });
  Await<Position>([&](PositionCallback done) { node.WaitForAsync(kGroup, seen, std::move(done)); });
  const auto noted = [](TextMachine& machine) { return machine.noted; };
  Eventually([&] {
    Must(node.TellMaster(kGroup, kText, "note", TellOptions{}));
    return node.ReadWith<TextMachine>(kGroup, kText, noted).value();
  });
  EXPECT(Await<bool>(
      [&](auto done) { node.ReadWithAsync<TextMachine>(kGroup, kText, noted, std::move(done)); }));

  const LogPage page =
      node.ReadLog(kGroup, seen, ReadLogOptions{.timeout = kTimeout, .max_bytes = 1}).value();
  const LoggedCommand& command = page.commands.at(0);
  EXPECT(command.smid == kText && command.value == "a" && command.position == seen);
  EXPECT(command.term == receipt.term && command.proposer == kOne && page.next > seen);
  Have<std::chrono::system_clock::time_point>(command.time);
  Await<LogPage>([&](ReadLogCallback done) { node.ReadLogAsync(kGroup, {}, std::move(done)); });
}

void UseUpkeep(PNode& node, const std::string& home) {
  node.PauseTrimming(TrimOptions{});
  EXPECT(node.Checkpoint(kGroup, CheckpointOptions{.timeout = kTimeout}).ok());
  node.ResumeTrimming();
  Await<Position>([&](PositionCallback done) { node.CheckpointAsync(kGroup, std::move(done)); });
  Eventually([&] { return node.GetGroupStatus(kGroup).value().trimmed_instance > 0; });

  const BackupOptions options{.timeout = kTimeout, .on_progress = [](const BackupProgress&) {}};
  const BackupProgress backup = node.Backup(home + "/backup", options).value();
  EXPECT(backup.groups_done == backup.groups && backup.bytes > 0);
  Await<BackupProgress>(
      [&](BackupCallback done) { node.BackupAsync(home + "/another", std::move(done)); });

  const Settings old = node.GetSettings(SettingsOptions{});
  Must(node.SetSettings(
      {.limits = old.limits, .retain_bytes = old.retain_bytes, .log_level = LogLevel::kError}));
  Have<LogLevel>(old.log_level, LogLevel::kDebug);
  EXPECT(node.ReloadTls(ReloadOptions{}).code() == StatusCode::kInvalidArgument);

  const GroupMembers alone{.voters = {kOne}, .observers = {}, .version = 0};
  const GroupId first = node.CreateGroup(alone, CreateOptions{.timeout = kTimeout}).value();
  const auto second =
      Await<GroupId>([&](GroupCallback done) { node.CreateGroupAsync(alone, std::move(done)); });
  EXPECT(node.ListGroups().size() == 3);
  EXPECT(node.DestroyGroup(first, DestroyOptions{.timeout = kTimeout}).value() == first);
  Await<GroupId>([&](GroupCallback done) { node.DestroyGroupAsync(second, std::move(done)); });
}

void UseStatus(const PNode& node) {
  const GroupStatus group = node.GetGroupStatus(kGroup).value();
  Have<NodeId>(group.master);
  Have<Term>(group.term);
  Have<std::uint64_t>(group.chosen_instance, group.executed_instance, group.checkpoint_instance,
                      group.durable_instance);
  Have<std::chrono::system_clock::time_point>(group.last_error_time);
  Have<LogPin>(group.pin, LogPin::kCheckpoint, LogPin::kRetention, LogPin::kPaused, LogPin::kPeer,
               LogPin::kCheckpointFailed, LogPin::kStopped);
  EXPECT(ToString(LogPin::kNoSnapshots) == "no_snapshots" && group.members != GroupMembers{});
  for (const ReplicaStatus& replica : group.replicas) {
    Have<NodeId>(replica.node);
    Have<std::uint64_t>(replica.durable_instance, replica.lag_instances);
  }
  const NodeStatus status = node.GetNodeStatus().value();
  EXPECT(status.cluster_name == "api" && status.cluster_id != 0);
  Have<Status>(group.error, group.last_error, status.disk, status.live, status.ready,
               status.safe_to_stop);
  Have<std::uint64_t>(status.log_bytes, status.queued_bytes);
  Have<std::vector<GroupId>>(status.pinning_groups);
  const PeerStatus& peer = status.peers.at(0);
  EXPECT(peer.id == kTwo && peer.address == "two" && status.address == "one");
  Have<bool>(status.trimming_paused, status.restart_heals, peer.up, peer.can_vote, peer.disk_full);
  Have<std::uint32_t>(status.master_priority, peer.master_priority);
  Have<std::string>(group.pin_detail);
}

void UseMembers(PNode& node, PNode& two) {
  const ChangeOptions change{.timeout = kTimeout, .if_version = 1, .force = false};
  EXPECT(node.ChangeMembers(kGroup, MemberChange::AddObserver(kTwo), change).value().version == 2);
  Await<GroupMembers>([&](MembersCallback done) {
    node.ChangeMembersAsync(kGroup, MemberChange::Promote(kTwo), std::move(done));
  });
  EXPECT(two.Read(kGroup, kText, "").value() == "a");
  Await<ChangeProgress>([&](ChangeAllCallback done) {
    node.ChangeAllGroupsAsync(MemberChange::AddVoter(kTwo), std::move(done));
  });
  UseStatus(node);

  node.SetMasterPriority(1, PriorityOptions{});
  const Term term = node.Resign(kGroup, MasterOptions{.timeout = kTimeout}).value();
  Await<Term>([&](TermCallback done) { node.ResignAsync(kGroup, std::move(done)); });
  EXPECT(node.TransferMaster(kGroup, kOne).value() > term);
  Await<Term>([&](TermCallback done) { node.TransferMasterAsync(kGroup, kOne, std::move(done)); });

  const ChangeAllOptions all{
      .timeout = kTimeout, .force = false, .on_progress = [](const ChangeProgress&) {}};
  const ChangeProgress progress = node.ChangeAllGroups(MemberChange::Demote(kTwo), all).value();
  EXPECT(progress.groups_done == progress.groups);
  EXPECT(node.ChangeMembers(kGroup, MemberChange::Remove(kTwo)).value().observers.empty());
}

void UseNodes(const std::string& home) {
  const testing::MemoryNetwork network(1);
  const auto observer = std::make_shared<Observer>();
  Options options = OptionsOf(kOne, home, network);
  options.logger = observer;
  options.metrics = observer;
  std::atomic<bool> led = false;
  const std::unique_ptr<PNode> one = PNode::Start(std::move(options)).value();
  PNode& node = *one;
  EventListener listener = [&led](const Event& event) {
    Have<EventKind>(EventKind::kMembershipChanged, EventKind::kPeerUp, EventKind::kPeerDown,
                    EventKind::kGroupStopped, EventKind::kStateRestored,
                    EventKind::kGroupDestroyed);
    Have<GroupMembers>(event.members);
    Have<Status>(event.status);
    Have<std::uint64_t>(event.instance);
    if (event.kind == EventKind::kMasterChanged && event.group == kGroup && event.node == kOne) {
      led = event.term != Term{};
    }
  };
  const SubscriptionId subscription = node.Subscribe(std::move(listener), SubscribeOptions{});
  Eventually([&] { return led.load(); });
  node.Unsubscribe(subscription, UnsubscribeOptions{});

  UseCalls(node);
  UseUpkeep(node, home);
  UseMembers(node, *PNode::Start(OptionsOf(kTwo, home, network)).value());
  Must(node.Stop(StopOptions{.hand_over_timeout = seconds(1)}));
  EXPECT(observer->messages > 0 && observer->samples > 0);
}

}  // namespace
}  // namespace synod

int main() {
  std::string home = std::filesystem::temp_directory_path() / "synod-api-XXXXXX";
  if (mkdtemp(home.data()) == nullptr) return 1;
  synod::UseValues();
  synod::UseNodes(home);
  std::filesystem::remove_all(home);
}
