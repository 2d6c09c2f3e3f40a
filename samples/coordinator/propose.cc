#include <algorithm>
#include <utility>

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
  while (!held_.empty() && held_.front().kind == Call::Kind::kWrite && bytes < kBatchBytes) {
    batch.frames.emplace_back(next_.Process(std::move(held_.front())).frame);
    bytes += batch.frames.back().size();
    held_.pop_front();
  }

  // The replies come from Execute. After a failure the client cannot be told what became of its
  // writes, which ZooKeeper's protocol expresses as a lost connection.
  auto done = [&host = link_.host, outbox = link_.outbox,
               bytes](const synod::Result<synod::Receipt>& receipt) {
    if (!receipt.ok()) outbox->End();
    host.proposed_bytes -= bytes;
    if (host.proposed_bytes >= kMaxProposedBytes) return;
    for (const auto& waiting : std::exchange(host.waiting_to_propose, {})) waiting->Wake();
  };
  link_.host.proposed_bytes += bytes;
  link_.host.proposals.push_back(
      {Encode(std::move(batch)), {.timeout = link_.timeout}, std::move(done)});
}

}  // namespace coordinator
