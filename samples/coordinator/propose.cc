#include <algorithm>
#include <utility>

#include "coordinator/cluster.h"
#include "coordinator/command.h"
#include "coordinator/processors.h"

namespace coordinator {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{256} << 10;
constexpr std::size_t kMaxProposedBytes = std::size_t{32} << 20;

}  // namespace

void ProposeProcessor::Flush() {
  next_.AnswerReads();
  while (!held_.empty() && !link_.outbox->ended()) {
    if (held_.front().kind != Call::Kind::kWrite) {
      next_.Process(std::move(held_.front()));
      held_.pop_front();
      next_.AnswerReads();
    } else if (next_.TakesWrite() && !WaitsForOthers()) {
      ProposeBatch();
    } else {
      return;
    }
  }
}

// Heavy writers take turns, so that they neither fill Synod's queue nor delay the light ones.
bool ProposeProcessor::WaitsForOthers() {
  Host& host = link_.host;
  if (host.proposed_bytes < kMaxProposedBytes || link_.pending_bytes < kAllowanceBytes)
    return false;
  if (std::ranges::count(host.waiting_to_propose, link_.outbox) == 0) {
    host.waiting_to_propose.push_back(link_.outbox);
  }
  return true;
}

void ProposeProcessor::ProposeBatch() {
  // An auth request parts the writes around it, so these have one identity.
  Batch batch{link_.session, link_.epoch, sequence_++, *held_.front().who};
  std::size_t bytes = 0;
  bool creates_expiring = false;
  while (!held_.empty() && held_.front().kind == Call::Kind::kWrite && bytes < kBatchBytes) {
    creates_expiring = creates_expiring || held_.front().creates_expiring;
    batch.frames.emplace_back(next_.Process(std::move(held_.front())).frame);
    bytes += batch.frames.back().size();
    held_.pop_front();
  }

  synod::ProposeOptions options{.timeout = link_.timeout};
  if (creates_expiring && MayCreateExpiringNodes()) {
    batch.container_grace_ms = link_.host.policy.container_grace_ms;
    // After the first, a member that has gone back to 1.0 stops at that command in any case.
    if (!link_.host.state.allows_expiring_nodes) {
      options.min_application_version = kVersionWithExpiringNodes;
    }
  }

  // The replies come from Execute. After a failure the client cannot be told what became of its
  // writes, which ZooKeeper's protocol expresses as a lost connection.
  const bool gated = options.min_application_version != 0;
  auto done = [&host = link_.host, outbox = link_.outbox, bytes,
               gated](const synod::Result<synod::Receipt>& receipt) {
    if (!receipt.ok()) outbox->End();
    if (!receipt.ok() && gated) {
      host.logger.Log(synod::LogLevel::kWarning, "cannot create the first container or TTL node: " +
                                                     receipt.status().ToString());
    }
    host.proposed_bytes -= bytes;
    if (host.proposed_bytes >= kMaxProposedBytes) return;
    for (const auto& waiting : std::exchange(host.waiting_to_propose, {})) waiting->Wake();
  };
  link_.host.proposed_bytes += bytes;
  link_.host.proposals.push_back({Encode(std::move(batch)), options, std::move(done)});
}

// Synod would refuse the proposal too, but that would cost the client its connection.
bool ProposeProcessor::MayCreateExpiringNodes() {
  Host& host = link_.host;
  if (host.state.allows_expiring_nodes) return true;
  const std::optional<synod::NodeId> old = host.cluster.MemberBelow(kVersionWithExpiringNodes);
  if (old && host.reported_unsupported.insert(OpCode::kCreateContainer).second) {
    host.logger.Log(synod::LogLevel::kWarning,
                    link_.who->address + " asked for a container or a TTL node, which must wait " +
                        "until all servers are upgraded. Node " + std::to_string(old->value()) +
                        " is not.");
  }
  return !old;
}

}  // namespace coordinator
