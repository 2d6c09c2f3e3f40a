#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "group/env/services.h"
#include "node/groups/group_table.h"
#include "node/loop/loop_inbox.h"
#include "storage/log.h"
#include "synod/options.h"

namespace synod {

// Reads the whole log and then every checkpoint, slowly and now and then, so that damage is
// repaired while there are still good copies. Loop only.
class Scrubber {
 public:
  // The references must outlive the scrubber.
  Scrubber(const Options& options, const Services& services, Log& log, const GroupTable& groups,
           LoopInbox& inbox)
      : options_(options), services_(services), log_(log), groups_(groups), inbox_(inbox) {}

  // Returns when it next has something to do.
  Time Advance(Time now);
  std::uint64_t passes() const { return passes_; }

 private:
  enum class Phase : std::uint8_t { kResting, kLog, kCheckpoints };

  void ScrubLog();
  void ScrubCheckpoints(Time now);
  void OnStep(std::uint64_t bytes);

  const Options& options_;
  const Services& services_;
  Log& log_;
  const GroupTable& groups_;
  LoopInbox& inbox_;

  Phase phase_ = Phase::kResting;
  Time next_step_{};  // kNever while a step is under way.
  Time began_{};
  std::uint64_t passes_ = 0;

  // The checkpoints that this pass has yet to read, the present one last. One that has been
  // replaced meanwhile is skipped.
  std::vector<std::pair<GroupId, std::weak_ptr<const Checkpoint>>> checkpoints_;
  std::uint64_t next_block_ = 0;
};

}  // namespace synod
