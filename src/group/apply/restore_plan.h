#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "group/apply/provenance.h"
#include "group/format/checkpoint.h"

namespace synod {

// What becomes of the data that on-disk state machines hold when they are prepared.
enum class OwnFiles : std::uint8_t {
  kKeep,     // Unless the checkpoint is ahead of it.
  kReplace,  // By the checkpoint's snapshot, even an older one.
  kRefuse,   // With no checkpoint to replace it, any data stops the group.
};

// What must be done to a group's state machines before they execute: they are opened at the start,
// and restored from each checkpoint that is ordered. Orders are numbered from 1, and the start's is
// 0. A later order replaces an earlier one, even while that is being carried out. Not thread-safe.
class RestorePlan {
 public:
  // One try at carrying out an order.
  struct Attempt {
    std::uint64_t order;
    std::shared_ptr<const Checkpoint> checkpoint;  // Null to start from an empty state.
    Provenance provenance;
    OwnFiles files;
  };

  // `checkpoint` may be null. `prepared` says that the machines can execute as they are.
  RestorePlan(std::shared_ptr<const Checkpoint> checkpoint, bool prepared)
      : checkpoint_(std::move(checkpoint)), prepared_(prepared) {}

  // No attempt can begin without a provenance. Only the first counts.
  void SetProvenance(const Provenance& provenance);
  bool has_provenance() const { return provenance_.has_value(); }
  const Provenance& provenance() const;

  bool ready() const { return prepared_ && !has_checkpoint(); }
  bool has_checkpoint() const { return checkpoint_ != nullptr; }  // That is yet to be restored.
  InstanceId checkpoint_instance() const { return checkpoint_ ? checkpoint_->instance() : 0; }
  std::uint64_t next_order() const { return last_order_ + 1; }
  std::uint64_t last_begun() const { return last_begun_; }

  // Both return the order's number. A reload is for new state machine objects, and its
  // `checkpoint` may be null.
  std::uint64_t OrderRestore(std::shared_ptr<const Checkpoint> checkpoint, bool distrust);
  std::uint64_t OrderReload(std::shared_ptr<const Checkpoint> checkpoint, OwnFiles files);

  // For the latest order. After a failure another attempt is begun.
  Attempt Begin();

  // Whether an order has come since the last attempt began.
  bool overtaken() const { return last_begun_ != last_order_; }

  // The last attempt has succeeded.
  void Finish();

  void DropCheckpoint() { checkpoint_.reset(); }

 private:
  std::optional<Provenance> provenance_;
  std::shared_ptr<const Checkpoint> checkpoint_;
  std::uint64_t last_order_ = 0;
  std::uint64_t last_begun_ = 0;
  OwnFiles files_ = OwnFiles::kKeep;
  bool prepared_;  // The present state machine objects have been opened.
};

}  // namespace synod
