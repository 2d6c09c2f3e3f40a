// A Node on real threads, sockets and files.
#include "synod/pnode.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <random>
#include <system_error>
#include <thread>

#include "base/check.h"
#include "base/text.h"
#include "group/env/notifier.h"
#include "node/api/blocking.h"
#include "node/api/check_options.h"
#include "node/api/node.h"
#include "node/api/node_logger.h"
#include "node/api/open_transport.h"
#include "node/api/reaper.h"
#include "node/threads.h"

namespace synod {

class PNode::Impl {
 public:
  explicit Impl(const Options& options)
      : id_(options.node_id), group_count_(options.group_count), threads_(options, this) {}

  // The node is destroyed only once no thread can run its tasks.
  ~Impl() { static_cast<void>(Stop()); }

  Status Start(Options options) {
    SYNOD_ASSIGN_OR_RETURN(logger_, NodeLogger::Start(options));
    options.logger = logger_;
    Status opened = Open(std::move(options));
    logger_->Flush();
    return opened;
  }

  Status Open(Options options) {
    const Reporter reporter = ReporterFor(options);
    SYNOD_ASSIGN_OR_RETURN(transport_, OpenTransport(options, reporter));
    const Tuning tuning = TuningFor(options.memory_budget_bytes);
    std::random_device entropy;
    const std::uint64_t seed = std::uint64_t{entropy()} << 32 | entropy();
    SYNOD_ASSIGN_OR_RETURN(
        node_, Node::Open(std::move(options),
                          {clock_, *files_, *transport_, threads_.loop, threads_.writer,
                           threads_.background, threads_.workers, threads_.notifier,
                           threads_.events, threads_.snapshots, threads_.transfers, LevelDbOpener(),
                           seed, tuning, reporter}));
    // So the program finds its groups there, as it does at every later start.
    const auto founded = std::make_shared<std::promise<void>>();
    const std::future<void> future = founded->get_future();
    if (node_->FoundsAlone([founded] { founded->set_value(); })) future.wait();
    return Status::Ok();
  }

  Status Stop(const StopOptions& options = {}) {
    const std::lock_guard lock(stop_mutex_);
    if (!node_ || std::exchange(stopped_, true)) return stop_status_;
    stopper_ = std::this_thread::get_id();
    std::promise<void> handed_over;
    const std::future<void> future = handed_over.get_future();
    node_->HandOverAll([&handed_over] { handed_over.set_value(); });
    future.wait_for(std::min<Duration>(options.hand_over_timeout, std::chrono::hours(24)));
    node_->Halt();
    transport_->Stop();
    threads_.Stop();
    Notifier::RunUnnested([this] { stop_status_ = node_->Close(); });
    stopper_ = std::thread::id();
    logger_->Flush();
    return stop_status_;
  }

  // Whether Stop would wait for the calling thread.
  bool InsideCallback() const {
    return ThreadPool::CurrentOwner() == this || stopper_ == std::this_thread::get_id();
  }

  Status ReloadTls() const {
    if (!transport_->UsesTls()) {
      return {StatusCode::kInvalidArgument, "the node was started without TLS or a cluster key"};
    }
    return transport_->ReloadTls();
  }

  Result<NodeStatus> GetNodeStatus() const {
    SYNOD_ASSIGN_OR_RETURN(NodeStatus status, node_->GetNodeStatus());
    status.dropped_log_lines = logger_->dropped_lines();
    status.security = transport_->Security();
    return status;
  }

  NodeId id() const { return id_; }
  std::uint64_t group_count() const { return group_count_; }
  Node& node() const { return *node_; }
  Reaper& reaper() { return reaper_; }

 private:
  const NodeId id_;
  const std::uint64_t group_count_;
  Reaper reaper_;
  std::shared_ptr<NodeLogger> logger_;
  SystemClock clock_;
  const std::unique_ptr<FileSystem> files_ = NewPosixFileSystem();
  Threads threads_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Node> node_;

  std::mutex stop_mutex_;
  bool stopped_ = false;
  Status stop_status_;
  std::atomic<std::thread::id> stopper_;  // It runs the callbacks of the calls that it ends.
};

GroupId GroupOf(std::string_view key, std::uint64_t group_count) {
  return GroupId{group_count == 0 ? 0 : XXH64(key.data(), key.size(), 0) % group_count};
}

Result<std::unique_ptr<PNode>> PNode::Start(Options options) {
  SYNOD_RETURN_IF_ERROR(CheckOptions(options));
  try {
    auto impl = std::make_unique<Impl>(options);
    SYNOD_RETURN_IF_ERROR(impl->Start(std::move(options)));
    return std::unique_ptr<PNode>(new PNode(std::move(impl)));
  } catch (const std::system_error& error) {
    return Error(StatusCode::kIoError, "the system refused a thread or descriptor: ", error.what());
  }
}

PNode::PNode(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

PNode::~PNode() {
  if (impl_->InsideCallback()) {
    impl_->node().MuteListeners();  // They would find this object gone.
    Reaper& reaper = impl_->reaper();
    reaper.Destroy(std::move(impl_));
  } else {
    static_cast<void>(impl_->Stop());  // While callbacks can still use this object.
  }
}

NodeId PNode::id() const { return impl_->id(); }
std::uint64_t PNode::group_count() const { return impl_->group_count(); }
GroupId PNode::GroupOf(std::string_view key) const { return synod::GroupOf(key, group_count()); }

void PNode::ProposeAsync(GroupId group, Smid smid, std::string_view value, ProposeCallback done,
                         const ProposeOptions& options) {
  impl_->node().Propose(group, smid, value, std::move(done), options);
}

void PNode::ReadAsync(GroupId group, Smid smid, std::string_view query, ReadCallback done,
                      const ReadOptions& options) {
  impl_->node().Query(group, smid, query, std::move(done), options);
}

void PNode::VisitAsync(GroupId group, Smid smid, Visitor visitor, ReadCallback done,
                       const ReadOptions& options) {
  impl_->node().Read(group, smid, std::move(visitor), std::move(done), options);
}

Status PNode::TellMaster(GroupId group, Smid smid, std::string_view value,
                         const TellOptions& /*options*/) {
  return impl_->node().TellMaster(group, smid, value);
}

void PNode::ReadLogAsync(GroupId group, Position from, ReadLogCallback done,
                         const ReadLogOptions& options) {
  impl_->node().ReadLog(group, from, std::move(done), options);
}

void PNode::WaitForAsync(GroupId group, Position position, PositionCallback done,
                         const WaitOptions& options) {
  impl_->node().WaitFor(group, position, std::move(done), options);
}

void PNode::CheckpointAsync(GroupId group, PositionCallback done,
                            const CheckpointOptions& options) {
  impl_->node().Checkpoint(group, std::move(done), options);
}

void PNode::RebuildReplicaAsync(GroupId group, PositionCallback done,
                                const RebuildOptions& options) {
  impl_->node().Rebuild(group, std::move(done), options);
}

void PNode::SkipCommandAsync(GroupId group, Position position, PositionCallback done,
                             const SkipOptions& options) {
  impl_->node().Skip(group, position, std::move(done), options);
}

void PNode::CompareReplicasAsync(GroupId group, ComparisonCallback done,
                                 const CompareOptions& options) {
  impl_->node().Compare(group, std::move(done), options);
}

Result<WallTime> PNode::GetGroupTime(GroupId group, const StatusOptions& /*options*/) const {
  return impl_->node().GetGroupTime(group);
}

Status PNode::TrustDirectory(const TrustOptions& /*options*/) {
  return impl_->node().TrustDirectory();
}

void PNode::BackupAsync(std::string_view directory, BackupCallback done,
                        const BackupOptions& options) {
  impl_->node().Backup(directory, std::move(done), options);
}

void PNode::TransferMasterAsync(GroupId group, NodeId to, TermCallback done,
                                const MasterOptions& options) {
  impl_->node().TransferMaster(group, to, std::move(done), options);
}

void PNode::ResignAsync(GroupId group, TermCallback done, const MasterOptions& options) {
  impl_->node().Resign(group, std::move(done), options);
}

void PNode::ChangeMembersAsync(GroupId group, const MemberChange& change, MembersCallback done,
                               const ChangeOptions& options) {
  impl_->node().ChangeMembers(group, change, std::move(done), options);
}

void PNode::ChangeAllGroupsAsync(const MemberChange& change, ChangeAllCallback done,
                                 const ChangeAllOptions& options) {
  impl_->node().ChangeAllGroups(change, std::move(done), options);
}

void PNode::CreateGroupAsync(const GroupMembers& members, GroupCallback done,
                             const CreateOptions& options) {
  impl_->node().CreateGroup(members, std::move(done), options);
}

void PNode::DestroyGroupAsync(GroupId group, GroupCallback done, const DestroyOptions& options) {
  impl_->node().DestroyGroup(group, std::move(done), options);
}

std::vector<GroupId> PNode::ListGroups(const StatusOptions& /*options*/) const {
  return impl_->node().ListGroups();
}

void PNode::SetMasterPriority(std::uint32_t priority, const PriorityOptions& /*options*/) {
  impl_->node().SetMasterPriority(priority);
}

void PNode::PauseTrimming(const TrimOptions& /*options*/) { impl_->node().SetTrimmingPaused(true); }
void PNode::ResumeTrimming(const TrimOptions& /*options*/) {
  impl_->node().SetTrimmingPaused(false);
}

Result<NodeStatus> PNode::GetNodeStatus(const StatusOptions& /*options*/) const {
  return impl_->GetNodeStatus();
}

Status PNode::ReloadTls(const ReloadOptions& /*options*/) { return impl_->ReloadTls(); }

Settings PNode::GetSettings(const SettingsOptions& /*options*/) const {
  return impl_->node().GetSettings();
}

Status PNode::SetSettings(const Settings& settings, const SettingsOptions& /*options*/) {
  return impl_->node().SetSettings(settings);
}

std::optional<Term> PNode::MasterTerm(GroupId group, const StatusOptions& /*options*/) const {
  return impl_->node().MasterTerm(group);
}

bool PNode::IsMaster(GroupId group, const StatusOptions& /*options*/) const {
  return impl_->node().IsMaster(group);
}

Result<GroupStatus> PNode::GetGroupStatus(GroupId group, const StatusOptions& /*options*/) const {
  return impl_->node().GetGroupStatus(group);
}

SubscriptionId PNode::Subscribe(EventListener listener, const SubscribeOptions& /*options*/) {
  return impl_->node().Subscribe(std::move(listener));
}

void PNode::Unsubscribe(SubscriptionId subscription, const UnsubscribeOptions& /*options*/) {
  impl_->node().Unsubscribe(subscription, /*wait=*/!OnLibraryThread());
}

Status PNode::Stop(const StopOptions& options) {
  if (OnLibraryThread() || impl_->InsideCallback()) return WouldDeadlock();
  return impl_->Stop(options);
}

}  // namespace synod
