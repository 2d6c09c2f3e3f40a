#pragma once

#include <functional>
#include <memory>

namespace synod {

// Runs tasks that may block for long and cannot be interrupted. Each gets a thread of its own, so
// that none holds up another. If the system refuses one, the task waits for a spare thread that was
// made in advance. Nothing ever waits for a task, not even the destructor.
class LookupThreads {
 public:
  // Throws std::system_error if the system refuses the spare thread.
  LookupThreads();
  ~LookupThreads();

  LookupThreads(const LookupThreads&) = delete;
  LookupThreads& operator=(const LookupThreads&) = delete;

  void Run(std::function<void()> task);

 private:
  struct Spare;
  const std::shared_ptr<Spare> spare_;
};

}  // namespace synod
