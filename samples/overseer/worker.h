// The overseer itself. Every node has one, and only the master's works.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <vector>

#include "overseer/machine.h"
#include "synod/pnode.h"

namespace overseer {

struct WorkerOptions {
  std::size_t batch_size;
  std::chrono::milliseconds batch_wait;  // For more messages, once there is one.
  std::chrono::milliseconds timeout;
};

class Worker {
 public:
  Worker(synod::PNode& node, web::EventCount& arrivals, WorkerOptions options)
      : node_(node), arrivals_(arrivals), options_(options) {}

  // Returns once `arrivals` is closed.
  void Run();

 private:
  using Batch = std::vector<SharedJson>;

  bool Step();
  void Reload(synod::Term term);
  Batch Gather();
  Batch Peek(std::size_t count);
  void Work(const Batch& batch);
  Json Carry(const Json& message);
  synod::Result<synod::Receipt> Commit(const Json& outcomes);
  synod::Result<synod::Receipt> Propose(Json request);

  synod::PNode& node_;
  web::EventCount& arrivals_;
  const WorkerOptions options_;

  // The draft has the effects of all messages before `head_`. It is void without a term.
  std::optional<synod::Term> term_;
  Draft draft_;
  MessageId head_ = 0;

  MessageId singly_before_ = 0;  // The end of a batch that has failed.
};

}  // namespace overseer
