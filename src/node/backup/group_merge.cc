#include "node/backup/group_merge.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod::offline {
namespace {

class GroupMerger {
 public:
  GroupMerger(GroupId id, const std::vector<Holding>& holdings, const Survivor& first)
      : holdings_(holdings), first_(first), merged_{id} {}

  Result<MergedGroup> Run() && {
    for (const auto& [survivor, group] : holdings_) {
      if (merged_.membership.destroyed()) break;
      if (group->membership.destroyed() || group->membership.version > merged_.membership.version) {
        merged_.membership = group->membership;
      }
    }
    if (merged_.membership.destroyed()) return std::move(merged_);
    SYNOD_ASSIGN_OR_RETURN(const ChosenChain chain, ChosenChain::Build(merged_.id, holdings_));
    SYNOD_RETURN_IF_ERROR(ChooseBase(chain));
    KeepState();
    KeepChosen(chain);
    if (!chain.Misleads(merged_.chosen)) KeepVotes();
    SYNOD_RETURN_IF_ERROR(CheckFirstLosesNothing());
    merged_.version = std::max(merged_.version, merged_.membership.version);
    merged_.held = std::ranges::any_of(holdings_, [&](const Holding& one) { return Held(one); });
    merged_.cut_short =
        std::ranges::any_of(holdings_, [&](const Holding& one) { return HadMore(*one.group); });
    return std::move(merged_);
  }

 private:
  // Takes the undamaged checkpoint from which verified values lead furthest, or none if they lead
  // as far from the group's beginning. The first directory's own need not be copied.
  Status ChooseBase(const ChosenChain& chain) {
    const auto rank = [&](const Holding& holding) {
      const InstanceId instance = holding.group->checkpoint_instance();
      return std::tuple(chain.Reach(instance).instance, holding.group->state.quarantine.empty(),
                        holding.survivor == &first_, holding.survivor->local, instance);
    };
    std::vector<Holding> bases = holdings_;
    std::erase_if(bases, [](const Holding& holding) { return !holding.group->stored.checkpoint; });
    std::ranges::stable_sort(bases, std::greater(), rank);
    InstanceId reached = chain.Reach(0).instance;
    std::optional<Holding> needed;  // But of no use to the first directory's state machines.
    for (const Holding& base : bases) {
      const InstanceId reach = std::get<0>(rank(base));
      if (reach < reached || (reach == reached && !base.survivor->local)) continue;
      if (!IsWhole(base)) continue;
      if (Suits(base)) {
        merged_.base = base;
        reached = reach;
        break;
      }
      if (!needed) needed = base;
    }
    if (!needed || std::get<0>(rank(*needed)) <= reached) return Status::Ok();
    return Error(StatusCode::kInvalidArgument, "group ", merged_.id, " needs the checkpoint of ",
                 needed->directory(), ", which leaves the data of on-disk state machines in their ",
                 "own files, and those of ", first_.data_dir, " may be behind it. Name ",
                 needed->survivor->data_dir, " first and run its node, or leave it out and lose ",
                 "what only it holds");
  }

  bool IsWhole(const Holding& holding) {
    const Checkpoint& checkpoint = *holding.group->stored.checkpoint;
    for (std::uint64_t block = 0; block < checkpoint.block_count(); ++block) {
      Status read = checkpoint.ReadBlock(holding.survivor->log.files(), block).status();
      if (read.ok()) continue;
      if (holding.survivor == &first_) own_checkpoint_ = std::move(read);
      return false;
    }
    return true;
  }

  // A checkpoint may only say how far an on-disk machine had come in its own files. The first
  // directory's machines are known to have come as far as its own checkpoints.
  bool Suits(const Holding& base) const {
    if (base.survivor->local) return true;
    InstanceId durable = 0;
    for (const auto& [survivor, group] : holdings_) {
      const StoredCheckpoint& stored = group->stored;
      // A checkpoint that holds their data may have come from a peer, and not been restored yet.
      if (!survivor->local ||
          (stored.checkpoint && stored.checkpoint->copies_disk() && stored.record.received > 0)) {
        continue;
      }
      durable = std::max({durable, stored.trimmed, group->checkpoint_instance()});
    }
    return std::ranges::all_of(
        base.group->stored.checkpoint->manifest().machines, [&](const auto& entry) {
          return entry.second.saved || entry.second.position.instance <= durable;
        });
  }

  // The state comes from the first directory's on-disk machines and from the checkpoint. A doubt
  // about either one holds for the whole.
  void KeepState() {
    StateRecord& state = merged_.state;
    state.honored_skips = merged_.membership.skipped.size();
    for (const auto& [survivor, group] : holdings_) {
      if (survivor != &first_ && (!merged_.base || merged_.base->survivor != survivor)) continue;
      state.honored_skips = std::min(state.honored_skips, group->state.honored_skips);
      if (!group->state.quarantine.empty()) state.quarantine = group->state.quarantine;
    }
  }

  // The values before the checkpoint stay where they can, as a group without snapshots needs them
  // for new members.
  void KeepChosen(const ChosenChain& chain) {
    if (merged_.base) {
      const Checkpoint& checkpoint = *merged_.base->group->stored.checkpoint;
      merged_.trimmed = checkpoint.instance();
      for (const ApplyState& apply_state : merged_.base->group->stored.ReplayPoints()) {
        if (chain.Reach(apply_state.mark.instance).instance < checkpoint.instance()) continue;
        merged_.trimmed = std::min(merged_.trimmed, apply_state.mark.instance);
      }
    }
    merged_.values = chain.ValuesAfter(merged_.trimmed);
    merged_.kept = chain.Reach(merged_.trimmed);
    merged_.chosen = merged_.kept.instance;
    for (const Pick& pick : merged_.values) NoteVersion(*pick.entry);
  }

  // As a new master would, it takes the highest ballot at each instance. It stops at a gap, since a
  // later command may rely on the one that is missing.
  void KeepVotes() {
    for (;;) {
      const std::vector<Pick> votes = CandidatesAt(holdings_, merged_.kept.instance + 1);
      const auto best =
          std::ranges::find_if(votes, [&](const Pick& vote) { return MayBeChosen(*vote.entry); });
      if (best == votes.end()) return;
      merged_.values.push_back(*best);
      merged_.kept = {best->entry->instance,
                      HashNumber(best->entry->digest, merged_.kept.checksum)};
      NoteVersion(*best->entry);
    }
  }

  void NoteVersion(const EntryPlace& entry) {
    merged_.version =
        std::max({merged_.version, entry.ballot.membership_version, entry.changes_to});
  }

  // A version of the members decides nothing after the change that ends it. And a stored membership
  // tells at which instance its change was chosen.
  bool MayBeChosen(const EntryPlace& vote) const {
    if (vote.ballot == Ballot{}) return true;
    const std::uint64_t version = vote.ballot.membership_version;
    return version >= merged_.version &&
           std::ranges::all_of(holdings_, [&](const Holding& holding) {
             const Membership& known = holding.group->membership;
             if (vote.instance > known.since) return version >= known.version;
             return known.imposed() ||
                    (vote.instance == known.since) == (vote.changes_to == known.version);
           });
  }

  // The first directory's log is replaced, while the other survivors keep whatever is left out.
  Status CheckFirstLosesNothing() const {
    const auto own = std::ranges::find(holdings_, &first_, &Holding::survivor);
    if (own == holdings_.end()) return Status::Ok();
    const InstanceId chosen = std::max(own->group->chosen(), own->group->stored.trimmed);
    if (chosen <= merged_.kept.instance) return Status::Ok();
    return Error(StatusCode::kCorruption, first_.data_dir, " knew group ", merged_.id,
                 " to be chosen through instance ", chosen, ", but what follows instance ",
                 merged_.kept.instance, " is damaged or missing in every survivor",
                 own_checkpoint_.ok() ? "" : Text(" (", own_checkpoint_.message(), ")"),
                 ". Add a survivor that has it, or name another directory first to go on without");
  }

  // A directory that took a new id may have kept its log. A wiped one has none.
  bool Held(const Holding& holding) const {
    const Identity& identity = *holding.survivor->survey.identity;
    const Membership& members = merged_.membership;
    return merged_.kept.instance >= members.since &&
           (members.Seats(identity.node, identity.directory) ||
            (members.seats.contains(identity.node) && holding.group->accepted() > 0));
  }

  bool HadMore(const GroupSurvey& group) const {
    const InstanceId next = merged_.kept.instance + 1;
    return std::max(group.chosen(), group.stored.trimmed) >= next || group.lost.contains(next) ||
           (group.accepted() > next && group.Find(next) == nullptr);
  }

  const std::vector<Holding>& holdings_;
  const Survivor& first_;
  MergedGroup merged_;
  Status own_checkpoint_;  // Why the first directory's checkpoint could not be read.
};

}  // namespace

Result<std::vector<MergedGroup>> MergeGroups(const Survivors& survivors,
                                             const ForceNewClusterOptions& options) {
  std::map<GroupId, std::vector<Holding>> holdings;
  for (Survivor* const survivor : survivors.usable()) {
    for (const auto& [id, group] : survivor->survey.groups) {
      holdings[id].push_back({survivor, &group});
    }
  }
  std::vector<MergedGroup> groups;
  for (const auto& [id, held] : holdings) {
    SYNOD_ASSIGN_OR_RETURN(MergedGroup group, GroupMerger(id, held, survivors.first()).Run());
    groups.push_back(std::move(group));
    if (options.on_progress) options.on_progress("checking", groups.size(), holdings.size());
  }
  return groups;
}

}  // namespace synod::offline
