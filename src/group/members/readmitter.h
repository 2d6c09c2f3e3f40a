#pragma once

#include <cstdint>

#include "base/reporter.h"
#include "group/env/concurrency_limiter.h"
#include "group/env/node_view.h"
#include "instance/instance.h"

namespace synod {

// While this node is master, readmits the members that are back with a new data directory, though
// nobody has asked for it. Loop only.
class Readmitter {
 public:
  Readmitter(GroupId group, const ProtocolSettings& settings, const Reporter& reporter,
             const NodeView& peers, ConcurrencyLimiter& limiter, Instance& instance)
      : group_(group),
        settings_(settings),
        reporter_(reporter),
        peers_(peers),
        instance_(instance),
        permit_(limiter, group) {}

  void Advance(Time now, bool tick);
  bool NeedsTicks() const { return waits_ || readmitting_until_ != Time{}; }
  void Stop() { permit_.Renew(false); }

  // After Advance: whether every readmission must wait, even one that a caller has asked for.
  bool TooEarly(Time now) const { return now < readmit_from_; }

 private:
  NodeId FindReturned() const;
  void Propose(Time now, bool tick);

  const GroupId group_;
  const ProtocolSettings& settings_;
  const Reporter& reporter_;
  const NodeView& peers_;
  Instance& instance_;
  ConcurrencyLimiter::Permit permit_;
  bool must_search_ = true;  // For a returned member, in the next turn that can change the members.
  bool waits_ = false;       // A member has returned, but it is too early to readmit it.

  // After a readmission is proposed, the permit is kept until a term opens in the new version, or
  // until this time.
  Time readmitting_until_{};
  std::uint64_t readmitting_in_ = 0;  // That version.

  // For a lease after a version arrives, a seat in it may be newer than what this node believes.
  std::uint64_t version_ = 0;
  Time readmit_from_{};
};

}  // namespace synod
