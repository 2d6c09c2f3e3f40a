#pragma once

#include <pthread.h>

#include <future>
#include <memory>
#include <thread>
#include <utility>

namespace synod {

// A thread that destroys an object for a caller which that object's destructor would wait for. It
// is made in advance, since by then the system may refuse one.
class Reaper {
 public:
  // Throws std::system_error if the system refuses the thread.
  Reaper()
      : thread_([doomed = doomed_.get_future()]() mutable {
          pthread_setname_np(pthread_self(), "synod-reaper");
          doomed.get().reset();
        }) {}

  ~Reaper() {
    if (!thread_.joinable()) return;
    doomed_.set_value(nullptr);
    thread_.join();
  }

  // At most once. `object` is the last reference, and may own this Reaper.
  void Destroy(std::shared_ptr<void> object) {
    thread_.detach();
    std::promise<std::shared_ptr<void>> doomed = std::move(doomed_);
    doomed.set_value(std::move(object));
  }

 private:
  std::promise<std::shared_ptr<void>> doomed_;
  std::thread thread_;
};

}  // namespace synod
