#include "node/backup/chosen_chain.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod::offline {
namespace {

// How many combinations of disputed values are tried between two marks.
constexpr std::size_t kMaxPaths = 1024;

// One way to pick values: the first candidate at each instance but for the `exceptions`.
struct Path {
  std::uint64_t checksum = 0;
  std::vector<Pick> exceptions{};
};

// Keeps the `width` paths with the fewest exceptions.
void Extend(std::vector<Path>& paths, const std::vector<Pick>& candidates, std::size_t width) {
  const std::size_t before = paths.size();
  for (auto pick = candidates.begin() + 1; width > 1 && pick != candidates.end(); ++pick) {
    const std::uint64_t digest = pick->entry->digest;
    const auto same = [&](const Pick& earlier) { return earlier.entry->digest == digest; };
    if (std::any_of(candidates.begin(), pick, same)) continue;
    for (std::size_t i = 0; i < before; ++i) {
      Path other{HashNumber(digest, paths[i].checksum), paths[i].exceptions};
      other.exceptions.push_back(*pick);
      paths.push_back(std::move(other));
    }
  }
  for (std::size_t i = 0; i < before; ++i) {
    paths[i].checksum = HashNumber(candidates.front().entry->digest, paths[i].checksum);
  }
  if (paths.size() == before) return;
  std::ranges::stable_sort(paths, {}, [](const Path& path) { return path.exceptions.size(); });
  paths.resize(std::min(paths.size(), width));
}

}  // namespace

std::vector<Pick> CandidatesAt(const std::vector<Holding>& holdings, InstanceId instance) {
  std::vector<Pick> chosen;
  std::vector<Pick> votes;
  for (const auto& [survivor, group] : holdings) {
    const EntryPlace* const entry = group->Find(instance);
    if (entry == nullptr) continue;
    // A value that was fetched as chosen has no ballot.
    const bool known = instance <= group->chosen() || entry->ballot == Ballot{};
    (known ? chosen : votes).push_back({survivor, entry});
  }
  std::ranges::stable_sort(votes, std::greater(),
                           [](const Pick& vote) { return vote.entry->ballot; });
  chosen.insert(chosen.end(), votes.begin(), votes.end());
  return chosen;
}

Result<ChosenChain> ChosenChain::Build(GroupId group, const std::vector<Holding>& holdings) {
  ChosenChain chain(group, holdings);
  chain.anchors_[0] = {Mark{}, &holdings.front()};
  for (const Holding& holding : holdings) SYNOD_RETURN_IF_ERROR(chain.AddMarks(holding));
  for (auto to = std::next(chain.anchors_.begin()); to != chain.anchors_.end(); ++to) {
    chain.Link(std::prev(to)->second.mark, to->second.mark);
  }
  for (auto one = holdings.begin(); one != holdings.end(); ++one) {
    for (auto other = one + 1; other != holdings.end(); ++other) {
      SYNOD_RETURN_IF_ERROR(chain.CompareValues(*one, *other));
    }
  }
  for (const Holding& holding : holdings) SYNOD_RETURN_IF_ERROR(chain.CompareMarks(holding));
  return chain;
}

Status ChosenChain::AddMarks(const Holding& holding) {
  std::vector<Mark> marks{holding.group->mark, holding.group->base};
  if (const auto& checkpoint = holding.group->stored.checkpoint) {
    for (const ApplyState& apply_state : checkpoint->manifest().apply_states)
      marks.push_back(apply_state.mark);
  }
  for (const Mark& mark : marks) {
    const Anchor& known = anchors_.try_emplace(mark.instance, Anchor{mark, &holding}).first->second;
    if (known.mark != mark) return Conflict(*known.holding, holding, mark.instance);
  }
  return Status::Ok();
}

// The first candidates are nearly always right. But where the chosen value is damaged, the vote
// that has it need not be the highest one that is left.
void ChosenChain::Link(const Mark& from, const Mark& to) {
  for (const std::size_t width : {std::size_t{1}, kMaxPaths}) {
    std::vector<Path> paths{{from.checksum}};
    std::vector<Pick> values;
    for (InstanceId instance = from.instance + 1; instance <= to.instance; ++instance) {
      const std::vector<Pick> candidates = CandidatesAt(*holdings_, instance);
      if (candidates.empty()) return;
      values.push_back(candidates.front());
      Extend(paths, candidates, width);
    }
    const auto right = std::ranges::find(paths, to.checksum, &Path::checksum);
    if (right == paths.end()) continue;
    for (const Pick& pick : right->exceptions) {
      values[pick.entry->instance - from.instance - 1] = pick;
    }
    links_[from.instance] = std::move(values);
    return;
  }
  misleading_.insert(from.instance);
}

// Damage can hide an entry and so bring back the vote that it had replaced. That is no conflict, as
// verified values that lead through the marks of both survivors show.
Status ChosenChain::CompareValues(const Holding& one, const Holding& other) const {
  const auto [both, either] = std::minmax({one.group->chosen(), other.group->chosen()});
  for (const EntryPlace& entry : one.group->entries) {
    if (entry.instance > both) break;
    const EntryPlace* const rival = other.group->Find(entry.instance);
    if (rival == nullptr || rival->digest == entry.digest) continue;
    const InstanceId before = std::prev(anchors_.lower_bound(entry.instance))->first;
    if (Reach(before).instance < either) return Conflict(one, other, entry.instance);
  }
  return Status::Ok();
}

// This finds a conflict with a survivor that has trimmed the values in question. The `holding`
// counts as a witness only if its values lead to its own mark.
Status ChosenChain::CompareMarks(const Holding& holding) const {
  const std::optional<ApplyState> first = holding.group->FirstApplyState();
  if (!first) return Status::Ok();
  Status conflict;
  Mark mark = first->mark;
  for (const EntryPlace& entry : holding.group->entries) {
    if (mark.instance >= holding.group->mark.instance || entry.instance != mark.instance + 1) break;
    mark = {entry.instance, HashNumber(entry.digest, mark.checksum)};
    const auto anchor = anchors_.find(mark.instance);
    if (conflict.ok() && anchor != anchors_.end() && anchor->second.mark != mark) {
      conflict = Conflict(holding, *anchor->second.holding, mark.instance);
    }
  }
  return mark == holding.group->mark ? conflict : Status::Ok();
}

Status ChosenChain::Conflict(const Holding& one, const Holding& other, InstanceId instance) const {
  return Error(StatusCode::kCorruption, one.directory(), " and ", other.directory(),
               " hold different chosen values in group ", group_, ", by instance ", instance,
               ". Two histories cannot be merged: compare them with `synodctl dump`, and leave "
               "one out");
}

Mark ChosenChain::Reach(InstanceId from) const {
  for (auto link = links_.find(from); link != links_.end(); link = links_.find(from)) {
    from += link->second.size();
  }
  return anchors_.at(from).mark;
}

std::vector<Pick> ChosenChain::ValuesAfter(InstanceId from) const {
  std::vector<Pick> values;
  for (auto link = links_.find(from); link != links_.end();
       link = links_.find(from + values.size())) {
    values.insert(values.end(), link->second.begin(), link->second.end());
  }
  return values;
}

}  // namespace synod::offline
