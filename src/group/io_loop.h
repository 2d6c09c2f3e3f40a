#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "group/env/host.h"

namespace synod {

// A group's queues of messages. It is no thread: the node's loop drains them. Whatever does not fit
// is dropped, since every sender tries again.
class IOLoop {
 public:
  struct Incoming {
    NodeId from;
    std::uint64_t version;  // Of the sender's membership.
    GroupMessage message;
  };

  explicit IOLoop(GroupContext& context) : context_(context) {}

  // The message queue, which holds one round's worth.
  void Push(Incoming incoming) { messages_.push_back(std::move(incoming)); }
  void Drain(const auto& handle) {
    for (Incoming& incoming : messages_) handle(incoming);
    messages_.clear();
  }

  // Work that other threads have finished.
  void Push(Task task) { tasks_.push_back(std::move(task)); }
  void RunTasks() {
    for (Task& task : tasks_) task();
    tasks_.clear();
  }

  // The retry queue: Accepts that came before an earlier one. The newest are kept, so that a
  // replica that has fetched up to them is back in step with the master.
  void Defer(const Accept& accept);
  std::optional<Accept> TakeDeferred(InstanceId through);

  // Runs that other nodes have forwarded to this master.
  void AddRun(const Value& value);
  bool has_runs() const { return !runs_.empty(); }
  void MoveRunsTo(std::string& batch, std::size_t limit);  // While it is shorter than `limit`.
  void DropRuns();

  void DropDeferred();

 private:
  Accept PopDeferred();

  GroupContext& context_;
  std::vector<Incoming> messages_;
  std::vector<Task> tasks_;
  std::map<InstanceId, Accept> deferred_;
  std::size_t deferred_bytes_ = 0;
  // By origin, start count and first sequence number.
  std::map<std::tuple<NodeId, std::uint64_t, std::uint64_t>, Bytes> runs_;
  NodeId last_origin_;
};

}  // namespace synod
