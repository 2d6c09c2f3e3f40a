#include "cluster_host.h"

#include <atomic>
#include <filesystem>
#include <iostream>
#include <utility>

#include "wording.h"

namespace synod::testing {

// What a crash takes from one start of a node. It is also that start's logger, since a node that
// has lost its power should not complain of it.
struct ClusterHost::Power final : Logger {
  void Log(LogLevel level, std::string_view message) override {
    if (cut) return;
    if (logger) return logger->Log(level, message);
    std::cerr << Words("synod: ", message, '\n');
  }

  std::shared_ptr<Logger> logger;
  Transport* transport = nullptr;  // The node's.
  std::mutex mutex;                // Held to cut it, and to open the storage.
  std::atomic<bool> cut = false;
};

ClusterHost::ClusterHost(Options base, std::string directory, MemoryNetwork network)
    : base_(std::move(base)), directory_(std::move(directory)), network_(std::move(network)) {}

std::shared_ptr<PNode> ClusterHost::node() const {
  const std::lock_guard lock(mutex_);
  return node_;
}

std::shared_ptr<PNode> ClusterHost::TakeNode() {
  const std::lock_guard lock(mutex_);
  return std::exchange(node_, nullptr);
}

Options ClusterHost::OptionsFor(const TestClusterOptions& cluster) const {
  Options options = base_;
  options.data_dir = directory_ + "/data";
  options.group_count = cluster.group_count;
  options.lease = std::chrono::milliseconds(300);
  options.checkpoints.retain_bytes = 0;
  options.checkpoints.transfer_timeout = std::chrono::seconds(2);
  options.worker_threads = 2;
  options.segment_bytes = std::size_t{1} << 20;
  options.disk_reserve_bytes = 0;
  options.log_level = LogLevel::kError;
  options.log_storage = [log = log_](const LogStorageOptions&) { return log.Open(); };
  options.transport = [network = network_](const TransportOptions& transport) {
    return network.NewTransport(transport);
  };
  if (cluster.configure) cluster.configure(options, directory_ + "/machines");
  return options;
}

Status ClusterHost::Start(const TestClusterOptions& cluster) {
  if (Status released = AwaitRelease(); !released.ok()) return released;
  std::error_code error;
  std::filesystem::create_directories(directory_ + "/machines", error);
  if (error) {
    return {StatusCode::kIoError, Words("cannot create ", directory_, ": ", error.message())};
  }
  Options options = OptionsFor(cluster);
  if (!options.transport || options.node_id != base_.node_id) {
    return {StatusCode::kInvalidArgument, "`configure` must keep the node's id, and a transport"};
  }
  smids_.clear();
  for (const auto& [smid, factory] : options.state_machines) smids_.push_back(smid);

  power_ = std::make_shared<Power>();
  power_->logger = std::exchange(options.logger, power_);
  options.transport = [power = power_, make = options.transport](const TransportOptions& given) {
    Result<std::unique_ptr<Transport>> made = make(given);
    if (made.ok()) power->transport = made.value().get();
    return made;
  };
  if (options.log_storage) {
    options.log_storage =
        [power = power_, open = options.log_storage](
            const LogStorageOptions& given) -> Result<std::unique_ptr<LogStorage>> {
      const std::lock_guard lock(power->mutex);
      if (power->cut) return Status(StatusCode::kIoError, "the power is cut");
      return open(given);
    };
  }
  Result<std::unique_ptr<PNode>> started = PNode::Start(std::move(options));
  if (!started.ok()) return started.status();

  auto release = std::make_shared<std::promise<void>>();
  released_ = release->get_future();
  const std::lock_guard lock(mutex_);
  node_.reset(started.value().release(), [release](PNode* node) {
    delete node;
    release->set_value();
  });
  return Status::Ok();
}

Status ClusterHost::Stop() {
  const std::shared_ptr<PNode> node = TakeNode();
  return node ? node->Stop() : Status::Ok();
}

void ClusterHost::Crash() {
  const std::shared_ptr<PNode> node = TakeNode();
  if (!node) return;
  power_->transport->Stop();
  {
    const std::lock_guard lock(power_->mutex);
    power_->cut = true;
    log_.Crash();
  }
  // It fails to close its log, as it should.
  static_cast<void>(node->Stop({.hand_over_timeout = std::chrono::seconds(0)}));
}

Status ClusterHost::Wipe() {
  Crash();
  if (Status released = AwaitRelease(); !released.ok()) return released;
  log_ = MemoryLog();
  std::error_code error;
  std::filesystem::remove_all(directory_, error);
  if (!error) return Status::Ok();
  return {StatusCode::kIoError, Words("cannot remove ", directory_, ": ", error.message())};
}

Status ClusterHost::AwaitRelease() const {
  constexpr std::chrono::seconds kPatience{30};
  if (!released_.valid() || released_.wait_for(kPatience) == std::future_status::ready) {
    return Status::Ok();
  }
  return {StatusCode::kWouldDeadlock,
          Words("node ", base_.node_id, " is still held through a pointer from TestCluster::node")};
}

}  // namespace synod::testing
