// Removes the expired keys and lapsed watches that nobody touches.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "kv/agenda.h"
#include "synod/pnode.h"

namespace kv {

// A thread that proposes kSweep to the groups that this node leads, one command at a time and only
// where something is due. Destroy it before the node.
class Sweeper {
 public:
  Sweeper(synod::PNode& node, std::shared_ptr<const Agenda> agenda);
  Sweeper(const Sweeper&) = delete;
  Sweeper& operator=(const Sweeper&) = delete;
  ~Sweeper();

 private:
  void Run();

  // True if it was swept and had more to remove than one command takes.
  bool Sweep(synod::GroupId group, Millis now);

  // False once it is to stop.
  bool Pause(std::chrono::milliseconds time);

  synod::PNode& node_;
  const std::shared_ptr<const Agenda> agenda_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace kv
