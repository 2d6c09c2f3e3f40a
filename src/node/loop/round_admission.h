#pragma once

#include <cstddef>
#include <optional>

#include "base/budget.h"
#include "group/env/proposal_admission.h"
#include "node/loop/group_list.h"
#include "node/loop/proposal_hold.h"
#include "node/loop/run_queue.h"

namespace synod {

// Decides which rounds take new values, and shares each such round fairly among the groups. New
// values wait while the last ones are being synced, so batches grow with the load. Loop only.
class RoundAdmission final : public ProposalAdmission {
 public:
  // `unchosen` is Budgets::unchosen. The references must outlive it.
  RoundAdmission(std::size_t fixed_groups, ProposalHold& hold, const Budget& unchosen,
                 RunQueue& run_queue)
      : hold_(hold), unchosen_(unchosen), run_queue_(run_queue), starved_(fixed_groups) {}

  // A round calls these in this order.

  // An open round takes values, and gives a turn to the groups that were turned away before.
  void BeginRound(bool open);

  bool MayPropose(GroupId group) override;
  void CountProposed(GroupId group, std::size_t bytes) override;
  bool any_proposed() const { return last_proposer_.has_value(); }

  // `sync` is the ticket of the round's append, if that is to be synced.
  void OnAppend(std::optional<Ticket> sync);

  struct Disk {
    Ticket synced;
    bool slow;
    bool has_room;  // The log's backlog is small enough to take more before this sync is done.
  };

  // True if new values need not wait for the sync after all.
  bool EndRound(const Disk& disk);

  bool any_starved() const { return !starved_.empty(); }

 private:
  ProposalHold& hold_;
  const Budget& unchosen_;
  RunQueue& run_queue_;

  // Of the present round.
  std::size_t allowance_ = 0;  // The bytes of proposals that it still takes.
  std::optional<GroupId> last_proposer_;
  std::optional<GroupId> unsated_;  // It has used up the allowance, and has more.

  GroupList starved_;                // The groups that wait for an open round.
  bool proposed_as_master_ = false;  // In the append that the hold waits for.
};

}  // namespace synod
