#include "overseer/worker.h"

#include <glog/logging.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "instance_jump.h"
#include "overseer/operations.h"

namespace overseer {
namespace {

using web::Clock;

constexpr std::chrono::milliseconds kIdleCheck{50};
constexpr std::size_t kBatchBytes = std::size_t{4} << 20;

bool IsQuit(const Json& message) { return message.value("operation", "") == "quit"; }

}  // namespace

void Worker::Run() {
  while (!arrivals_.closed()) {
    const std::uint64_t seen = arrivals_.count();
    try {
      if (Step()) continue;
    } catch (const std::exception& error) {
      // A commit may or may not have happened. The replicated state knows.
      LOG(WARNING) << "the overseer stands still, and will reload: " << error.what();
      term_.reset();
    }
    arrivals_.WaitPast(seen, Clock::now() + kIdleCheck);
  }
}

// False if there was nothing to do. Being master only permits the work: it may end at any moment,
// so each commit is fenced by the term.
bool Worker::Step() {
  const std::optional<synod::Term> term = node_.MasterTerm(kGroup);
  if (!term) return false;
  if (term != term_) Reload(*term);
  const Batch batch = Gather();
  if (!batch.empty()) Work(batch);
  return !batch.empty();
}

void Worker::Reload(synod::Term term) {
  const auto copy = [](const Machine& machine) {
    return std::tuple(machine.records(), machine.head(), machine.queue().size());
  };
  auto [records, head, queued] =
      web::Must(node_.ReadWith<Machine>(kGroup, kSmid, copy, {.timeout = options_.timeout}));
  // After a restore, a search node may still run a core whose number the counters have yet to
  // reach.
  const std::uint64_t floor = samples::HasJumped(term.value()) ? term.value() : 0;
  draft_ = Draft(std::move(records), static_cast<std::int64_t>(floor));
  head_ = head;
  term_ = term;
  LOG(INFO) << "overseer in term " << term << ", from message " << head << " with " << queued
            << " queued";
}

Worker::Batch Worker::Gather() {
  const std::size_t count = head_ < singly_before_ ? 1 : options_.batch_size;
  const Clock::time_point deadline = Clock::now() + options_.batch_wait;
  while (true) {
    const std::uint64_t seen = arrivals_.count();
    Batch batch = Peek(count);
    if (batch.empty() || batch.size() == count || !arrivals_.WaitPast(seen, deadline)) return batch;
    if (Clock::now() >= deadline) return Peek(count);
  }
}

Worker::Batch Worker::Peek(std::size_t count) {
  const auto copy = [count](const Machine& machine) {
    const auto& queue = machine.queue();
    const auto size = static_cast<std::ptrdiff_t>(std::min(count, queue.size()));
    return std::pair(machine.head(), Batch(queue.begin(), queue.begin() + size));
  };
  auto [head, batch] = web::Must(node_.ReadWith<Machine>(
      kGroup, kSmid, copy,
      {.timeout = options_.timeout, .consistency = synod::Consistency::kLocal}));
  if (head != head_) throw Refusal("the queue has moved on");
  return std::move(batch);
}

void Worker::Work(const Batch& batch) {
  if (std::ranges::any_of(batch, [](const SharedJson& m) { return m->contains("async"); })) {
    web::DecodeResult(Propose({{"do", "start"}, {"through", head_ + batch.size() - 1}}));
  }
  Json outcomes = Json::array();
  bool quits = false;
  for (const SharedJson& message : batch) {
    outcomes.push_back(Carry(*message));
    quits = IsQuit(*message);
    if (quits || draft_.changed_bytes() >= kBatchBytes) break;
  }

  synod::Result<synod::Receipt> receipt = Commit(outcomes);
  if (receipt.status().code() == synod::StatusCode::kValueTooLarge && outcomes.size() == 1) {
    draft_.UndoTo(0);
    outcomes[0] = {{"error", "its changes are too large for one value"}};
    receipt = Commit(outcomes);
  }
  if (!receipt.ok() && receipt.status().code() != synod::StatusCode::kTermChanged) {
    singly_before_ = std::max(singly_before_, head_ + outcomes.size());
  }
  web::DecodeResult(std::move(receipt));
  draft_.OnCommitted();
  head_ += outcomes.size();

  if (!quits) return;
  const synod::Result<synod::Term> resigned = node_.Resign(kGroup, {.timeout = options_.timeout});
  if (!resigned.ok()) LOG(WARNING) << "nobody has taken over: " << resigned.status().ToString();
}

// A bad message leaves no trace but its outcome.
Json Worker::Carry(const Json& message) {
  const Clock::time_point start = Clock::now();
  const std::size_t steps = draft_.steps();
  Json outcome;
  try {
    const Parameters given(message);
    outcome = {{"response", FindOperation(given.Text("operation")).plan(given)(draft_)}};
  } catch (const std::exception& error) {
    draft_.UndoTo(steps);
    outcome = {{"error", error.what()}};
  }
  outcome["micros"] = (Clock::now() - start) / std::chrono::microseconds(1);
  return outcome;
}

synod::Result<synod::Receipt> Worker::Commit(const Json& outcomes) {
  return Propose(
      {{"do", "commit"}, {"head", head_}, {"outcomes", outcomes}, {"changes", draft_.Changes()}});
}

synod::Result<synod::Receipt> Worker::Propose(Json request) {
  return node_.Propose(kGroup, kSmid, web::EncodeCommand(std::move(request)),
                       {.timeout = options_.timeout, .if_term = term_});
}

}  // namespace overseer
