#pragma once

#include <optional>

#include "group/apply/applier.h"
#include "instance/messages.h"

namespace synod {

// Notices that a master is in another history of the group although its chosen mark is behind this
// replica's, so that the two checksums cannot be compared. Loop only.
//
// A replica that has executed the instance of a master's term record must have met that master's
// ballot there. A later term record proves nothing, since it may be an older master's that was
// recovered.
class ForkDetector {
 public:
  // `chosen` is this replica's mark.
  void OnAnnounce(const Announce& announce, InstanceId chosen) {
    if (announce.proposed < chosen && announce.term != 0 &&
        announce.term <= announce.chosen.instance) {
      claim_ = {announce.term, announce.ballot};
    }
  }

  // Whether a master's claim waits to be checked.
  bool pending() const { return claim_.has_value(); }

  // Checks the claim, once the Applier has reached its instance. True if there are two histories.
  bool FindsFork(const Applier::Progress& progress) {
    if (!claim_ || progress.reached < claim_->instance) return false;
    if (progress.term_instance() <= claim_->instance && progress.term_ballot < claim_->ballot) {
      return true;
    }
    claim_.reset();
    return false;
  }

 private:
  // The term record of `ballot` has been chosen at `instance`.
  struct Claim {
    InstanceId instance;
    Ballot ballot;
  };

  std::optional<Claim> claim_;
};

}  // namespace synod
