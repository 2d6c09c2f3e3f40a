#include "coordinator/service.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace coordinator {

// A silent session ends at most five periods after its timeout: one until it is reported, one
// until the master looks, two of grace and one until the master looks again.
Service::Service(Cluster& cluster, synod::Logger& logger, Timeouts timeouts, milliseconds tick,
                 ClientPolicy policy)
    : cluster_(cluster),
      period_(std::max(std::min(tick, timeouts.min / 2) / 4, milliseconds(1))),
      host_{.cluster = cluster, .logger = logger, .policy = std::move(policy)},
      clients_(host_, renewer_, timeouts) {}

ClientId Service::Open(std::string address, std::function<void()> wake) {
  const auto lock = Lock();
  return clients_.Open(std::move(address), std::move(wake));
}

Turn Service::Exchange(ClientId id, std::string_view input, bool can_send) {
  auto lock = Lock();
  Turn turn = clients_.Exchange(id, input, can_send);
  UnlockAndCall(std::move(lock));
  return turn;
}

void Service::Close(ClientId id) {
  const auto lock = Lock();
  clients_.Close(id);
}

void Service::Tick() {
  auto lock = Lock();
  clients_.Tick(period_);
  renewer_.Tick();
  reaper_.Tick(cluster_.LedTerm());
  UnlockAndCall(std::move(lock));
}

synod::Result<std::string> Service::Execute(std::string_view command, Stamp stamp) {
  if (IsOfLaterVersion(command)) {
    return synod::Status(synod::StatusCode::kUnsupported,
                         "the log holds a command of a later release; upgrade this server");
  }
  const auto lock = Lock();
  std::string result = Apply(host_.state, command, stamp, clients_);
  clients_.ShedHogs();
  return result;
}

// Deadlines that lie close together share one wake-up.
std::optional<std::int64_t> Service::NextWakeUp() {
  constexpr std::int64_t kStepMs = 100;
  const auto lock = Lock();
  const std::optional<std::int64_t> deadline = host_.state.tree.NextDeadline();
  if (!deadline) return std::nullopt;
  return (*deadline + kStepMs - 1) / kStepMs * kStepMs;
}

void Service::WakeUp(std::int64_t time_ms) {
  const auto lock = Lock();
  DeleteExpiredNodes(host_.state, time_ms, clients_);
}

synod::Snapshot Service::TakeSnapshot() {
  const auto lock = Lock();
  return Freeze(host_.state);
}

synod::Digest Service::TakeDigest() {
  const auto lock = Lock();
  return FreezeDigest(host_.state);
}

synod::Status Service::Restore(synod::SnapshotReader& in) {
  synod::Result<State> state = LoadState(in);
  if (!state.ok()) return state.status();
  Reset(std::move(state).value());
  return synod::Status::Ok();
}

// The swap leaves the old tree to be freed after the lock has been released.
void Service::Reset(State state) {
  const auto lock = Lock();
  std::swap(host_.state, state);
  clients_.EndAll();
}

void Service::HangUp() {
  const auto lock = Lock();
  clients_.EndAll();
}

void Service::HoldHandshakes(bool held) {
  const auto lock = Lock();
  clients_.HoldHandshakes(held);
}

std::uint64_t Service::RecordedCluster() {
  const auto lock = Lock();
  return host_.state.cluster;
}

std::unique_lock<std::mutex> Service::Lock() {
  std::unique_lock lock(mutex_);
  host_.now = cluster_.Now();
  return lock;
}

// A refusal may call back inside the call. One thread proposes, so the order holds without the
// lock.
void Service::UnlockAndCall(std::unique_lock<std::mutex> lock) {
  std::vector<Proposal> proposals = std::exchange(host_.proposals, {});
  Refresh& refresh = host_.refresh;
  const bool refreshes = !refresh.waiting.empty() && refresh.started == refresh.finished;
  if (refreshes) ++refresh.started;
  lock.unlock();
  if (refreshes) cluster_.CatchUp([this] { OnRefreshed(); });
  for (Proposal& proposal : proposals) {
    auto done = [this, then = std::move(proposal.done)](synod::Result<synod::Receipt> receipt) {
      const auto relocked = Lock();
      then(receipt);
    };
    cluster_.Propose(proposal.value, std::move(done), proposal.options);
  }
}

// Those whose reads came too late for this round ask for the next.
void Service::OnRefreshed() {
  const auto lock = Lock();
  ++host_.refresh.finished;
  for (const auto& outbox : std::exchange(host_.refresh.waiting, {})) outbox->Wake();
}

}  // namespace coordinator
