#pragma once

#include <optional>
#include <string>

#include "group/apply/applier.h"
#include "group/env/event_sink.h"
#include "group/env/group_counts.h"
#include "group/env/services.h"
#include "group/status_board.h"
#include "instance/instance.h"

namespace synod {

// Keeps a replica's StatusBoard and its share of the node's GroupCounts up to date, and tells
// listeners and the log of what changes. A method that is given no news does nothing. Loop only.
class StatusPublisher {
 public:
  struct LogExtent {
    InstanceId checkpoint;
    InstanceId trimmed;
    LogPin pin;
    std::string pin_detail;
  };

  StatusPublisher(GroupId group, NodeId self, const Instance& instance, StatusBoard& board,
                  GroupCounts& counts, EventSink& events, const Services& services)
      : group_(group),
        self_(self),
        instance_(instance),
        board_(board),
        counts_(counts),
        events_(events),
        services_(services) {}

  // What has been published so far.
  const StatusBoard::Details& details() const { return board_.details.own(); }
  bool refusing() const { return board_.refusing(); }
  bool leaving() const { return board_.leaving; }
  bool recovering() const { return recovering_; }

  // Which voters follow this node as master. Lease reads on other threads go by this, so it must
  // come before the turn's messages leave: a master stops its lease before it tells anyone so.
  void PublishFollowers();

  // Ends this node's lease for good. For a loop that has halted.
  void Abdicate();

  // `master` is the ballot that this replica follows or is. It is announced only once its term
  // record has been executed, since only then may it act as master.
  void PublishMaster(const std::optional<Ballot>& master, const Applier::Progress& progress);

  // Whether this replica is behind, and at a master how far the others are.
  void PublishLag(bool behind);

  // The instance's membership, which is new. `refusal` says why this node is no member, if so.
  void PublishMembers(Status refusal);

  // As in GroupCounts.
  void PublishStanding(bool recovering, bool leaving);

  void PublishRestore(InstanceId restored);  // As in Applier::Progress.
  void PublishLog(LogExtent extent);
  void PublishDamage(Status damage);
  void PublishQuarantine(bool quarantined);
  void PublishComparison(Comparison comparison);
  void PublishStop(const Status& why);

  // The replica is being dropped, and publishes no members again.
  void PublishDeparture();

  // Any thread. The state machines of the destroyed group are gone.
  void PublishDestruction() const;

 private:
  using Details = StatusBoard::Details;

  void Count(int sign);

  const GroupId group_;
  const NodeId self_;
  const Instance& instance_;
  StatusBoard& board_;
  GroupCounts& counts_;
  EventSink& events_;
  const Services& services_;

  InstanceId restored_ = 0;
  bool recovering_ = false;  // Whether GroupCounts counts this group as such.
  bool damaged_ = false;     // Likewise.
};

}  // namespace synod
