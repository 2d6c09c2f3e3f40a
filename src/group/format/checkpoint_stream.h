#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/mutex.h"
#include "base/runtime.h"
#include "group/format/checkpoint.h"

namespace synod {

// A checkpoint that goes to one peer as it is written, for a source whose disk has no room for a
// copy of its on-disk state machines. It holds a few blocks, and makes the writer wait for the
// peer. Thread-safe.
class CheckpointStream {
 public:
  using Written = Result<std::shared_ptr<const Checkpoint>>;

  struct State {
    bool begun = false;
    std::optional<InstanceId> instance{};  // Once the state is frozen.
    std::uint64_t blocks = 0;              // Written so far.
    std::uint64_t stored = 0;              // Blocks that the peer has stored.
    std::uint64_t bytes = 0;               // In the stored blocks.
    std::optional<Written> end{};          // The outcome: a checkpoint without files.
  };

  // `on_change` is called from the writer's thread, with no lock held.
  CheckpointStream(std::uint64_t id, const Clock& clock, Task on_change)
      : id_(id), clock_(clock), on_change_(std::move(on_change)) {}

  std::uint64_t id() const { return id_; }
  State state() const;

  // The writer's side. Write blocks while the peer is a window behind.
  void Begin();
  void SetInstance(InstanceId instance);
  Status Write(Value block, const std::atomic<bool>& halted);
  void End(Written written);

  // The peer's side. A block is null until it is written, and once it is stored.
  std::optional<Value> Block(std::uint64_t block) const;
  void OnStored(std::uint64_t blocks);
  void Cancel();

 private:
  const std::uint64_t id_;
  const Clock& clock_;
  Task on_change_;
  mutable Mutex mutex_;
  State state_ SYNOD_GUARDED_BY(mutex_);
  std::deque<Value> window_ SYNOD_GUARDED_BY(mutex_);  // The blocks from State::stored on.
  bool cancelled_ SYNOD_GUARDED_BY(mutex_) = false;
};

}  // namespace synod
