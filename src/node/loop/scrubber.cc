#include "node/loop/scrubber.h"

#include <algorithm>
#include <chrono>

namespace synod {
namespace {

constexpr std::size_t kScrubStepBytes = std::size_t{256} << 10;
constexpr std::uint64_t kLeastStepCost = std::uint64_t{16} << 10;  // For opening a file.

}  // namespace

Time Scrubber::Advance(Time now) {
  if (options_.scrub_bytes_per_second == 0) return kNever;
  if (now < next_step_) return next_step_;
  next_step_ = kNever;
  if (phase_ == Phase::kResting) {
    phase_ = Phase::kLog;
    began_ = now;
  }
  phase_ == Phase::kLog ? ScrubLog() : ScrubCheckpoints(now);
  return next_step_;
}

void Scrubber::ScrubLog() {
  log_.Scrub(kScrubStepBytes, [this](ScrubStep step) {
    inbox_.PostChore([this, step] {
      OnStep(step.bytes);
      if (!step.ended) return;
      phase_ = Phase::kCheckpoints;
      for (const auto& group : groups_.All()) {
        if (group->checkpoint()) checkpoints_.emplace_back(group->id(), group->checkpoint());
      }
    });
  });
}

// The manifest comes after the blocks.
void Scrubber::ScrubCheckpoints(Time now) {
  std::shared_ptr<const Checkpoint> checkpoint;
  while (!checkpoints_.empty()) {
    checkpoint = checkpoints_.back().second.lock();
    if (checkpoint && next_block_ <= checkpoint->block_count()) break;
    checkpoints_.pop_back();
    next_block_ = 0;
  }
  if (checkpoints_.empty()) {
    phase_ = Phase::kResting;
    next_step_ = std::max(now, After(began_, options_.scrub_interval));
    ++passes_;
    return services_.meter.Record(Series::kScrubs);
  }
  services_.transfers.Post([this, id = checkpoints_.back().first, block = next_block_++,
                            checkpoint = std::move(checkpoint)] {
    if (services_.halted) return;
    const bool is_data = block < checkpoint->block_count();
    const Status found =
        is_data ? checkpoint->ReadBlock(services_.files, block, /*uncached=*/true).status()
                : checkpoint->CheckManifest(services_.files);
    const std::uint64_t bytes =
        is_data ? checkpoint->Locate(block).size : checkpoint->encoded().size();
    inbox_.PostChore([this, id, checkpoint, found, bytes] {
      OnStep(bytes);
      const auto group = groups_.Find(id);
      if (found.ok() || group == nullptr) return;
      // Rare: the scrub finds a damaged checkpoint.
      group->OnDamaged(*checkpoint, found);
      inbox_.Wake(id);
      next_block_ = checkpoint->block_count() + 1;
    });
  });
}

void Scrubber::OnStep(std::uint64_t bytes) {
  const std::chrono::duration<double> pause(static_cast<double>(std::max(bytes, kLeastStepCost)) /
                                            static_cast<double>(options_.scrub_bytes_per_second));
  next_step_ = services_.clock.Now() + std::chrono::duration_cast<Duration>(pause);
}

}  // namespace synod
