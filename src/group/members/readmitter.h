#pragma once

#include <cstdint>

#include "group/env/host.h"
#include "instance/instance.h"

namespace synod {

// While this node is master, readmits the members that are back with a new data directory, though
// nobody has asked for it. Loop only.
class Readmitter {
 public:
  Readmitter(GroupId group, GroupContext& context, Instance& instance)
      : group_(group),
        context_(context),
        instance_(instance),
        pass_(context.limiters.readmissions, group) {}

  void Advance(Time now, bool tick);
  bool NeedsTicks() const { return readmission_waits_ || readmitting_until_ != Time{}; }
  void Stop() { pass_.Renew(false); }

  // After Advance: whether every readmission must wait, even one that a caller has asked for.
  bool TooEarly(Time now) const { return now < readmit_from_; }

 private:
  NodeId FindReturned() const;
  void Propose(Time now, bool tick);

  const GroupId group_;
  GroupContext& context_;
  Instance& instance_;
  ConcurrencyLimiter::Permit pass_;
  bool readmission_due_ = true;
  bool readmission_waits_ = false;
  Time readmitting_until_{};          // The pass is kept until the next term opens, or this long.
  std::uint64_t readmitting_in_ = 0;  // That version.

  // For a lease after a version arrives, a seat in it may be newer than what this node believes.
  std::uint64_t version_ = 0;
  Time readmit_from_{};
};

}  // namespace synod
