// What is replicated: the queue, the cluster's state and what became of the messages. It only
// stores. The decisions are the worker's, which is why they need not be deterministic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "overseer/cluster_state.h"
#include "web/event_count.h"
#include "web/json_machine.h"

namespace overseer {

constexpr synod::GroupId kGroup{0};
constexpr synod::Smid kSmid{1};

// Messages are numbered from 1 in the order of the queue.
using MessageId = std::uint64_t;

// An enqueue's context may point to one. It gets the outcome of the last message, or null if this
// node catches up past that by a snapshot, or replaces the machine.
using Waiter = std::shared_ptr<std::promise<Json>>;

class Machine final : public web::JsonMachine {
 public:
  static constexpr std::size_t kMaxQueueMessages = 100'000;
  static constexpr std::size_t kMaxQueueBytes = std::size_t{64} << 20;
  static constexpr std::size_t kMaxFinishedTasks = 10'000;

  // `arrivals` advances when the queue grows, and `outcomes` when a waiter has been served.
  Machine(web::EventCount& arrivals, web::EventCount& outcomes)
      : arrivals_(arrivals), outcomes_(outcomes) {}
  ~Machine() override { AbandonWaiters(std::numeric_limits<MessageId>::max()); }

  const Records& records() const { return records_; }
  const std::deque<SharedJson>& queue() const { return queue_; }
  MessageId head() const { return head_; }  // The first in the queue, or the next to come.
  const Json& statistics() const { return statistics_; }

  // Its "state", and once it is finished its "response" or "error".
  Json DescribeTask(const std::string& request_id) const;

 private:
  struct Task {
    MessageId message = 0;
    SharedJson outcome;  // Null until it is finished.
  };

  Json Apply(const Json& request, const synod::Command& command) override;
  std::vector<web::Line> Freeze() const override;
  void Load(const std::vector<web::Line>& lines) override;

  Json Enqueue(const Json& messages, void* context);
  void Commit(const Json& request);
  Json Forget(const Json& request);
  void Push(SharedJson message);
  void Finish(const Json& outcome);
  void AbandonWaiters(MessageId before);
  void Count(const std::string& operation, const Json& outcome);

  Records records_;
  std::deque<SharedJson> queue_;
  std::size_t queue_bytes_ = 0;
  MessageId head_ = 1;
  MessageId started_ = 0;              // The worker has taken the messages through this one.
  std::map<std::string, Task> tasks_;  // By request id.
  std::map<MessageId, std::string> finished_;  // The request ids of those with an outcome.
  Json statistics_ = Json::object();           // By operation.

  // Not replicated.
  web::EventCount& arrivals_;
  web::EventCount& outcomes_;
  std::map<MessageId, Waiter> waiters_;
};

}  // namespace overseer
