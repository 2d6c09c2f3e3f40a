#pragma once

#include <cstdint>
#include <utility>
#include <vector>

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

  void Push(Incoming incoming) { messages_.push_back(std::move(incoming)); }
  void DrainMessages(const auto& handle) {
    for (Incoming& incoming : messages_) handle(incoming);
    messages_.clear();
  }

  // Tasks carry on from work that other threads have finished.
  void Push(Task task) { tasks_.push_back(std::move(task)); }
  void RunTasks() {
    for (Task& task : tasks_) task();
    tasks_.clear();
  }

  // The latest Output::sync that is done, which covers the earlier ones. Zero if there is no news.
  void SetSync(std::uint64_t sync) { sync_ = sync; }
  std::uint64_t TakeSync() { return std::exchange(sync_, 0); }

 private:
  std::vector<Incoming> messages_;
  std::vector<Task> tasks_;
  std::uint64_t sync_ = 0;
};

}  // namespace synod
