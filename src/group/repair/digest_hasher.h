#pragma once

#include <map>
#include <vector>

#include "base/serial_executor.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/format/messages.h"
#include "synod/digest.h"

namespace synod {

// Hashes the digests of a group's state machines in the background. Loop only, except for Hash.
class DigestHasher {
 public:
  using Hashed = Function<void(std::vector<MachineDigest>)>;

  DigestHasher(GroupId group, const Services& services, Scheduler& scheduler,
               SerialExecutor& executor)
      : group_(group), services_(services), scheduler_(scheduler), executor_(executor) {}

  // Any thread that holds a pin of the group. `done` runs in a later turn, with a hash for each
  // digest that has not failed.
  void Hash(Result<std::map<Smid, Digest>> digests, Hashed done);

  // Whether it has turned out that no state machine has digests.
  bool unsupported() const { return unsupported_; }

  Duration last_duration() const { return last_duration_; }

 private:
  std::vector<MachineDigest> HashEach(std::map<Smid, Digest>& digests) const;

  const GroupId group_;
  const Services& services_;
  Scheduler& scheduler_;
  SerialExecutor& executor_;
  bool unsupported_ = false;
  Duration last_duration_{};
};

}  // namespace synod
