#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "base/mutex.h"
#include "node/cluster/census.h"
#include "synod/pnode.h"

namespace synod {

// Work that waits between its steps. Unlike a timer's task, it runs even if the node stops first,
// and so can end its call. Thread-safe.
class Pauses {
 public:
  explicit Pauses(Executor& executor) : executor_(executor) {}

  // `resume` gets OK after `delay`, or else why the node has stopped.
  void Add(Duration delay, Function<void(const Status&)> resume);
  void Close(const Status& why);

 private:
  void Resume(std::uint64_t id, const Status& why);

  Executor& executor_;
  Mutex mutex_;
  std::map<std::uint64_t, Function<void(const Status&)>> waiting_ SYNOD_GUARDED_BY(mutex_);
  std::uint64_t last_id_ SYNOD_GUARDED_BY(mutex_) = 0;
  Status closed_ SYNOD_GUARDED_BY(mutex_);
};

// A caller's call on the whole cluster, which takes several steps. One step runs at a time, on any
// thread, and each holds the operation by a shared pointer.
class Operation : public std::enable_shared_from_this<Operation> {
 public:
  using OnProgress = std::function<void(const ChangeProgress&)>;

  // The references must outlive it.
  Operation(const ClusterEnv& env, Pauses& pauses, Duration timeout, OnProgress on_progress,
            ChangeAllCallback done)
      : env_(env),
        pauses_(pauses),
        deadline_(After(env.Now(), timeout)),
        on_progress_(std::move(on_progress)),
        done_(std::move(done)) {}

  const ClusterEnv& env() const { return env_; }
  Duration time_left() const { return deadline_ - env_.Now(); }

  // These end the call if it times out or the node stops. `waiting` says what it has waited for.
  void Pause(const Status& waiting, Task next);
  void WithCensus(Function<void(const Census&)> next);  // It waits until the cluster is known.

  void Report(const ChangeProgress& progress);
  void End(Result<ChangeProgress> result);

  // From now on, a failure leaves open what has been done.
  void NoteEffect() { has_effect_ = true; }

 private:
  bool EndIfLate();

  const ClusterEnv& env_;
  Pauses& pauses_;
  const Time deadline_;
  const OnProgress on_progress_;
  ChangeAllCallback done_;
  Status waiting_{StatusCode::kNotReady, "some nodes have not listed their groups"};
  bool has_effect_ = false;
};

}  // namespace synod
