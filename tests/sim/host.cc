#include "sim/host.h"

#include <string>
#include <utility>

#include "base/check.h"
#include "sim/machine.h"
#include "support/map_index_store.h"

namespace synod::sim {
namespace {

// How long after its deadline a call may end, besides a lease and the time its node did not run.
constexpr Duration kGrace = std::chrono::milliseconds(100);

class TraceLogger final : public Logger {
 public:
  explicit TraceLogger(World& world) : world_(world) {}
  void Log(LogLevel /*level*/, std::string_view message) override {
    world_.Print("log: ", message);
  }

 private:
  World& world_;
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
      files_(std::make_unique<test::SimFileSystem>(world.random().Next())) {}

Host::~Host() {
  if (up()) Exit(/*crashed=*/true);
}

void Host::Start() {
  if (up()) return;
  world_.Print("node ", id_, " starts");
  process_ = std::make_shared<Process>(world_, hardware_, [this] { AfterTask(); });
  files_->SetHook([this](test::SimFileSystem::Operation operation, const std::string& /*path*/) {
    if (operation == test::SimFileSystem::Operation::kSync) process_->BlockOnSync();
    return Status::Ok();
  });
  transport_ = std::make_unique<SimTransport>(network_, id_, process_->network,
                                              [this] { return files_->powered(); });
  Result<std::unique_ptr<Node>> opened =
      Node::Open(MakeOptions(), {.clock = *process_,
                                 .files = *files_,
                                 .transport = *transport_,
                                 .loop = process_->loop,
                                 .writer = process_->writer,
                                 .background = process_->background,
                                 .workers = process_->workers,
                                 .notifier = process_->notifier,
                                 .events = process_->events,
                                 .open_index = test::MapIndexOpener(*files_),
                                 .seed = world_.random().Next(),
                                 .tuning = config_.tuning});
  if (opened.ok()) {
    node_ = std::move(opened).value();
    node_->Subscribe([this](const Event& event) { OnEvent(event); });
    if (files_->powered()) return;
  } else {
    checker_.Require(!files_->powered(), "node ", id_, " cannot start: ", opened.status());
  }
  world_.Count("fault: power cut during a start");
  Exit(/*crashed=*/true);
  CutPower();
}

void Host::Stop() {
  if (!up()) return;
  world_.Print("node ", id_, " stops");
  process_->Resume();
  node_->Halt();
  transport_->Stop();
  for (SimExecutor* executor : {&process_->loop, &process_->workers, &process_->events,
                                &process_->writer, &process_->background, &process_->notifier}) {
    executor->Stop();
  }
  const Status closed = node_->Close();
  checker_.Require(closed.ok() || !files_->powered(), "node ", id_, " cannot stop: ", closed);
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
  files_ = std::make_unique<test::SimFileSystem>(world_.random().Next());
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

const Call& Host::Propose(Call request, Then then) {
  SYNOD_CHECK(running());
  request.node = id_;
  Call& call = checker_.BeginProposal(request);
  world_.Print("call ", call.id, ": node ", id_, " proposes ", call.value_bytes, " bytes to group ",
               call.group, " within ", Milliseconds(call.timeout), " ms");
  node_->Propose(
      call.group, call.smid, call.Value(),
      [this, watch = StartWatch(call, std::move(then))](const Result<Receipt>& outcome) mutable {
        checker_.EndProposal(watch.call, outcome);
        Finish(watch);
      },
      {call.timeout, call.with_context ? &call : nullptr, call.if_term});
  return call;
}

const Call& Host::Read(Call request, Then then) {
  SYNOD_CHECK(running());
  request.node = id_;
  Call& call = checker_.BeginRead(request);
  world_.Print("call ", call.id, ": node ", id_, " reads group ", call.group, " at consistency ",
               static_cast<int>(call.consistency), " within ", Milliseconds(call.timeout), " ms");
  node_->Read(
      call.group, call.smid, [](StateMachine& machine) { return machine.Query(""); },
      [this, watch = StartWatch(call, std::move(then))](const Result<std::string>& answer) mutable {
        checker_.EndRead(watch.call, answer.ok()
                                         ? Result<std::uint64_t>(std::stoull(answer.value()))
                                         : answer.status());
        Finish(watch);
      },
      {call.timeout, call.consistency, call.at_least});
  return call;
}

Options Host::MakeOptions() {
  Options options;
  options.node_id = id_;
  for (std::uint64_t id = 1; id <= config_.nodes; ++id) {
    options.members.push_back({NodeId{id}, Text("127.0.0.1:", 7000 + id)});  // Never dialled.
  }
  options.data_dir = "data";
  options.group_count = config_.groups;
  options.lease = config_.lease;
  options.limits = config_.limits;
  options.memory_budget_bytes = config_.memory_budget_bytes;
  options.segment_bytes = config_.segment_bytes;
  options.logger = std::make_shared<TraceLogger>(world_);
  options.log_level = world_.printing() ? LogLevel::kDebug : LogLevel::kError;
  const Machine::Surroundings around{id_, world_, checker_, temper_, *process_};
  for (std::uint64_t smid = 1; smid <= kSmids; ++smid) {
    options.RegisterStateMachine(Smid{smid}, [around, smid](GroupId group) {
      return std::make_unique<Machine>(around, group, Smid{smid});
    });
  }
  return options;
}

void Host::AfterTask() {
  if (files_->powered()) return after_task_(*this);
  world_.ScheduleAlone({}, [this] {
    if (files_->powered()) return;
    world_.Count("fault: power cut between file operations");
    CutPower();
  });
}

void Host::Exit(bool crashed) {
  checker_.OnExit(id_, crashed);
  process_->Kill();
  transport_->Stop();
  node_.reset();
  transport_.reset();
  process_.reset();
}

void Host::OnEvent(const Event& event) {
  checker_.Require(event.kind != EventKind::kGroupStopped || !files_->powered(), "group ",
                   event.group, " stopped on node ", id_, ": ", event.status);
  if (event.kind != EventKind::kMasterChanged || event.node == NodeId{}) return;
  checker_.OnTermOwner(event.node, event.group, event.term);
}

Host::Watch Host::StartWatch(Call& call, Then then) const {
  const Duration slow_clock = call.timeout / 20;
  return {call, RunningTime() + call.timeout + slow_clock + config_.lease + kGrace,
          std::move(then)};
}

void Host::Finish(Watch& watch) {
  const Call& call = watch.call;
  checker_.Require(RunningTime() <= watch.due, "call ", call.id,
                   " ended long after its deadline: ", call.status);
  world_.Mix(call.id);
  world_.Mix(static_cast<std::uint64_t>(call.status.code()));
  world_.Count(Text(call.is_read ? "read: " : "proposal: ", ToString(call.status.code()),
                    call.status.outcome_unknown() ? ", unknown" : ""));
  world_.Print("call ", call.id, " ends: ", call.status);
  if (watch.then) watch.then(call);
}

}  // namespace synod::sim
