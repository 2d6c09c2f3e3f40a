#include "node/harness.h"

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "support/free_port.h"
#include "support/sees_peers.h"

namespace synod::test {

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

std::vector<NodeId> Nodes(const std::vector<int>& ids) { return {ids.begin(), ids.end()}; }

bool Joins(const PNode& node, GroupId group) {
  return Eventually([&] {
    const Result<GroupStatus> status = node.GetGroupStatus(group);
    return status.ok() && status.value().members.version > 0 && status.value().error.ok();
  });
}

bool Leaves(const PNode& node, GroupId group) {
  return Eventually(
      [&] { return Must(node.GetGroupStatus(group)).error.code() == StatusCode::kNotMember; });
}

Result<std::string> Journal::Execute(const Command& command) {
  if (Status status = hook_ ? hook_(command) : Status::Ok(); !status.ok()) return status;
  text_ += command.value;
  return std::to_string(text_.size());
}

Result<Snapshot> Journal::TakeSnapshot() {
  return Snapshot([text = text_](SnapshotWriter& out) { return out.Append("text", text); });
}

Status Journal::Restore(SnapshotReader& in) {
  Result<std::string> text = in.ReadAll("text");
  if (!text.ok()) return text.status();
  text_ = std::move(text).value();
  return Status::Ok();
}

void RecordingLogger::Log(LogLevel /*level*/, std::string_view message) {
  const std::lock_guard lock(mutex_);
  lines_.append(message).push_back('\n');
}

std::string RecordingLogger::text() const {
  const std::lock_guard lock(mutex_);
  return lines_;
}

Events::Events(PNode& node) {
  node.Subscribe([shared = shared_](const Event& event) {
    const std::lock_guard lock(shared->mutex);
    shared->events.push_back(event);
  });
}

std::vector<Event> Events::Of(EventKind kind, GroupId group) const {
  const std::lock_guard lock(shared_->mutex);
  std::vector<Event> events = shared_->events;
  std::erase_if(events, [&](const Event& e) { return e.kind != kind || e.group != group; });
  return events;
}

Event Events::Await(EventKind kind, GroupId group,
                    const std::function<bool(const Event&)>& matches) const {
  Event first;
  const bool came = Eventually([&] {
    return std::ranges::any_of(Of(kind, group), [&](const Event& event) {
      first = event;
      return !matches || matches(event);
    });
  });
  if (!came) throw std::runtime_error("the event did not come");
  return first;
}

Cluster::Cluster(int size, const Journal::Hook& hook)
    : directory_(testing::TempDir() + "synod-node-XXXXXX"), options_(size), nodes_(size) {
  if (mkdtemp(directory_.data()) == nullptr) throw std::runtime_error("no temporary directory");
  std::vector<Member> members;
  for (const int port : FreePorts(size)) {
    members.push_back({NodeId{members.size() + 1}, "127.0.0.1:" + std::to_string(port)});
  }
  for (int id = 1; id <= size; ++id) {
    Options& node = options(id);
    node.node_id = NodeId{id};
    node.members = members;
    node.data_dir = directory_ + "/data/" + std::to_string(id);
    node.segment_bytes = 1 << 20;
    node.limits.max_wait = std::chrono::minutes(1);  // The machine may be very busy.
    node.disk_reserve_bytes = 1 << 20;
    node.logger = logger_;
    node.RegisterStateMachine(kJournal,
                              [hook](GroupId) { return std::make_unique<Journal>(hook); });
  }
}

Cluster::~Cluster() {
  nodes_.clear();
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) std::cerr << logger_->text();
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

void Cluster::Configure(const std::function<void(Options&)>& change) {
  for (Options& options : options_) change(options);
}

int Cluster::AddJoiner(int contact) {
  const int id = static_cast<int>(options_.size()) + 1;
  Options joiner = options(contact);
  std::erase_if(joiner.members, [&](const Member& member) { return member.id != joiner.node_id; });
  joiner.node_id = NodeId{id};
  joiner.members.push_back({joiner.node_id, "127.0.0.1:" + std::to_string(FreePorts(1)[0])});
  joiner.join = true;
  joiner.data_dir = directory_ + "/data/" + std::to_string(id);
  options_.push_back(std::move(joiner));
  nodes_.emplace_back();
  return id;
}

void Cluster::Wipe(int id) {
  Stop(id);
  std::filesystem::remove_all(options(id).data_dir);
}

PNode& Cluster::Start(int id) {
  Result<std::unique_ptr<PNode>> started = PNode::Start(options(id));
  if (!started.ok()) throw std::runtime_error(started.status().ToString());
  nodes_.at(id - 1) = std::move(started).value();
  return node(id);
}

void Cluster::StartAll() {
  for (const Options& options : options_) Start(static_cast<int>(options.node_id.value()));
}

void Cluster::AwaitPeers() {
  for (const std::unique_ptr<PNode>& node : nodes_) {
    if (!SeesPeers(*node, nodes_.size() - 1)) throw std::runtime_error("a peer did not come up");
  }
}

int Cluster::AwaitMaster(GroupId group) {
  int master = 0;
  const bool found = Eventually([&] {
    for (const std::unique_ptr<PNode>& node : nodes_) {
      if (node && node->IsMaster(group)) master = static_cast<int>(node->id().value());
    }
    return master != 0;
  });
  if (!found) throw std::runtime_error("no master");
  return master;
}

}  // namespace synod::test
