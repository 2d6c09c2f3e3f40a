#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "group/apply/applier.h"
#include "group/format/checkpoint.h"

namespace synod {

// What checkpoints need of a group's state machines. Each method is the Applier's of that name.
class CheckpointedState {
 public:
  virtual ~CheckpointedState() = default;

  virtual Applier::Progress progress() const = 0;
  virtual bool any_on_disk() const = 0;
  virtual std::vector<Smid> smids() const = 0;
  virtual bool CanReload() const = 0;
  virtual void Freeze(bool complete, Applier::Captured done) = 0;
  virtual void FreezeReloaded(std::shared_ptr<const Checkpoint> base, Applier::Captured done) = 0;
  virtual void Restore(std::shared_ptr<const Checkpoint> checkpoint) = 0;
  virtual void Stop(const Status& why) = 0;
};

class ApplierAsCheckpointedState final : public CheckpointedState {
 public:
  explicit ApplierAsCheckpointedState(Applier& applier) : applier_(applier) {}

  Applier::Progress progress() const override { return applier_.progress(); }
  bool any_on_disk() const override { return applier_.any_on_disk(); }
  std::vector<Smid> smids() const override { return applier_.smids(); }
  bool CanReload() const override { return applier_.CanReload(); }
  void Freeze(bool complete, Applier::Captured done) override {
    applier_.Freeze(complete, std::move(done));
  }
  void FreezeReloaded(std::shared_ptr<const Checkpoint> base, Applier::Captured done) override {
    applier_.FreezeReloaded(std::move(base), std::move(done));
  }
  void Restore(std::shared_ptr<const Checkpoint> checkpoint) override {
    applier_.Restore(std::move(checkpoint));
  }
  void Stop(const Status& why) override { applier_.Stop(why); }

 private:
  Applier& applier_;
};

}  // namespace synod
