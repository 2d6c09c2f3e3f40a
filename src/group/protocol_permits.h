#pragma once

#include "base/meter.h"
#include "group/env/limiters.h"
#include "instance/instance.h"

namespace synod {

// Starts the elections and fetches that a group's Instance wants, when the node's limiters have a
// permit for them. Loop only.
class ProtocolPermits {
 public:
  ProtocolPermits(GroupId group, Limiters& limiters, Meter meter, Instance& instance)
      : meter_(meter),
        instance_(instance),
        election_(limiters.elections, group),
        fetch_(limiters.fetches, group) {}

  void Advance(Time now) {
    if (!instance_.standing() && election_.Renew(instance_.WantsToStand(now))) {
      meter_.Record(Series::kElections);
      instance_.Stand(now);
    }
    if (!instance_.fetching() && fetch_.Renew(instance_.WantsToFetch())) {
      instance_.FetchNextPage(now);
    }
  }

  // A group that is in line for a permit is run again without ticks.
  bool NeedsTicks() const { return instance_.WantsToFetch() && !fetch_.in_line(); }

  // Whether the Instance has nothing to do until its turn to stand comes.
  bool AwaitsElection(Time now) const {
    return election_.in_line() && instance_.WantsToStand(now) && !instance_.fetching();
  }

  void Release() {
    election_.Renew(false);
    fetch_.Renew(false);
  }

 private:
  const Meter meter_;
  Instance& instance_;
  ConcurrencyLimiter::Permit election_;
  ConcurrencyLimiter::Permit fetch_;
};

}  // namespace synod
