#include "node/api/node_host.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <future>
#include <random>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "node/api/open_transport.h"

namespace synod {

Result<std::unique_ptr<NodeHost>> NodeHost::Start(Options options) {
  std::unique_ptr<NodeHost> host(new NodeHost(options));
  SYNOD_ASSIGN_OR_RETURN(host->logger_, NodeLogger::Install(options));
  const Status opened = host->Open(std::move(options));
  host->logger_->Flush();
  if (!opened.ok()) return opened;
  return host;
}

Status NodeHost::Open(Options options) {
  const Reporter reporter = ReporterFor(options);
  SYNOD_ASSIGN_OR_RETURN(transport_, OpenTransport(options, reporter));
  const Tuning tuning = TuningFor(options.memory_budget_bytes);
  std::random_device entropy;
  const std::uint64_t seed = std::uint64_t{entropy()} << 32 | entropy();
  SYNOD_ASSIGN_OR_RETURN(
      node_,
      Node::Open(std::move(options),
                 {clock_, *files_, *transport_, threads_.loop, threads_.writer, threads_.background,
                  threads_.workers, threads_.notifier, threads_.events, threads_.snapshots,
                  threads_.transfers, threads_.sender, LevelDbOpener(), seed, tuning, reporter}));
  // A lone founder waits here, so that its groups have members when Start returns, as they do at
  // every later start.
  const auto founded = std::make_shared<std::promise<void>>();
  const std::future<void> future = founded->get_future();
  if (node_->FoundsAlone([founded] { founded->set_value(); })) future.wait();
  return Status::Ok();
}

void NodeHost::DestroyLater(std::shared_ptr<void> owner) {
  node_->resources().events.Halt();  // Listeners would find their PNode gone.
  reaper_.Destroy(std::move(owner));
}

Status NodeHost::Stop(const StopOptions& options) {
  const MutexLock lock(stop_mutex_);
  if (!node_) return Status::Ok();
  if (stop_status_) return *stop_status_;
  stopper_ = std::this_thread::get_id();
  std::promise<void> handed_over;
  const std::future<void> future = handed_over.get_future();
  node_->HandOverAll([&handed_over] { handed_over.set_value(); });
  future.wait_for(std::min<Duration>(options.hand_over_timeout, std::chrono::hours(24)));
  node_->Halt();
  transport_->Stop();
  threads_.Stop();
  Status closed;
  Notifier::RunUnnested([&] { closed = node_->Close(); });
  stop_status_ = closed;
  stopper_ = std::thread::id();
  logger_->Flush();
  return closed;
}

Status NodeHost::ReloadTls() const {
  if (!transport_->UsesTls()) {
    return {StatusCode::kInvalidArgument, "the node was started without TLS or a cluster key"};
  }
  return transport_->ReloadTls();
}

bool NodeHost::InsideCallback() const {
  return ThreadPool::CurrentOwner() == this || stopper_ == std::this_thread::get_id();
}

void NodeHost::Describe(NodeStatus& status) const {
  status.dropped_log_lines = logger_->dropped_lines();
  status.security = transport_->Security();
  for (PeerStatus& peer : status.peers) {
    if (!peer.up) peer.connection_error = transport_->ConnectionError(peer.id);
  }
  // A node without a cluster shows nothing but its readiness, so that has to name a refusal.
  const auto refused =
      std::ranges::find(status.peers, StatusCode::kInvalidArgument,
                        [](const auto& peer) { return peer.connection_error.code(); });
  if (status.cluster_id == 0 && refused != status.peers.end()) {
    status.ready =
        Error(status.ready.code(), status.ready.message(), "; it cannot connect to node ",
              refused->id, ": ", refused->connection_error.message());
  }
}

}  // namespace synod
