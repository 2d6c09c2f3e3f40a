#pragma once

#include <algorithm>

#include "base/flat_map.h"
#include "instance/types.h"

namespace synod {

// What a replica has seen of masters: the last ballot that acted as one, and the ballots that their
// owners have given up.
class MasterTracker {
 public:
  const Ballot& last_master() const { return master_; }

  // `ballot` acts as master, and says that everything through `chosen` is chosen. True if the
  // ballot is new.
  bool OnMaster(const Ballot& ballot, InstanceId chosen) {
    const bool is_new = ballot != master_;
    announced_ = is_new ? chosen : std::max(announced_, chosen);
    master_ = ballot;
    return is_new;
  }

  // The highest mark that `ballot` has sent, or zero unless it is the last master. A mark vouches
  // only for votes under the ballot that sent it.
  InstanceId AnnouncedBy(const Ballot& ballot) const { return ballot == master_ ? announced_ : 0; }

  // The owner of `ballot` has given it up, along with its earlier ones. False if that was known.
  bool OnRelease(const Ballot& ballot) {
    if (IsReleased(ballot)) return false;
    released_[ballot.member] = ballot;
    return true;
  }

  // Of two starts of a node, the later one has the higher count but may have the lower round.
  bool IsReleased(const Ballot& ballot) const {
    const auto found = released_.find(ballot.member);
    if (found == released_.end()) return false;
    const Ballot& last = found->second;
    if (last.membership_version != ballot.membership_version) {
      return last.membership_version > ballot.membership_version;
    }
    return last.SameOwner(ballot) ? last >= ballot : last.start_count > ballot.start_count;
  }

 private:
  Ballot master_;
  InstanceId announced_ = 0;
  FlatMap<NodeId, Ballot> released_;  // The last of each node.
};

}  // namespace synod
