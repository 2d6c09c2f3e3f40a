#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "group/env/host.h"
#include "node/groups/group_table.h"
#include "storage/log.h"
#include "synod/options.h"

namespace synod {

// Reads the whole log and then every checkpoint, slowly and now and then, so that damage is
// repaired while there are still good copies. Loop only.
class Scrubber {
 public:
  // `post` runs a task in a round, from any thread. The references must outlive the scrubber.
  Scrubber(const Options& options, Log& log, const GroupTable& groups, GroupContext& context,
           Function<void(Task)> post)
      : options_(options), log_(log), groups_(groups), context_(context), post_(std::move(post)) {}

  // Returns when it next has something to do.
  Time Advance(Time now);
  std::uint64_t passes() const { return passes_; }

 private:
  enum class Phase : std::uint8_t { kResting, kLog, kCheckpoints };

  void ScrubLog();
  void ScrubCheckpoints(Time now);
  void OnStep(std::uint64_t bytes);

  const Options& options_;
  Log& log_;
  const GroupTable& groups_;
  GroupContext& context_;
  Function<void(Task)> post_;

  Phase phase_ = Phase::kResting;
  Time next_step_{};  // kNever while one is under way.
  Time began_{};
  std::uint64_t passes_ = 0;

  // Those of the pass that are left, the present one last. One that has been replaced is skipped.
  std::vector<std::pair<GroupId, std::weak_ptr<const Checkpoint>>> checkpoints_;
  std::uint64_t next_block_ = 0;
};

}  // namespace synod
