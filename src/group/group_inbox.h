#pragma once

#include <cstdint>
#include <utility>

#include "base/fifo.h"
#include "base/runtime.h"
#include "group/format/messages.h"

namespace synod {

// What a round has brought one group, until that group's turn. Loop only.
class GroupInbox {
 public:
  struct Incoming {
    NodeId from;
    std::uint64_t version;  // Of the sender's membership.
    GroupMessage message;
  };

  void Push(Incoming&& incoming) { messages_.Push(std::move(incoming)); }
  void DrainMessages(const auto& handle) {
    for (; !messages_.empty(); messages_.DropFront()) handle(messages_.front());
  }

  // Tasks carry on from work that other threads have finished.
  void Push(Task task) { tasks_.Push(std::move(task)); }
  void RunTasks() {
    while (!tasks_.empty()) tasks_.Pop()();
  }

  // The latest Output::sync that is done, which covers the earlier ones. Zero if there is no news.
  void SetSync(std::uint64_t sync) { sync_ = sync; }
  std::uint64_t TakeSync() { return std::exchange(sync_, 0); }

 private:
  Fifo<Incoming> messages_;
  Fifo<Task> tasks_;
  std::uint64_t sync_ = 0;
};

}  // namespace synod
