#include "group/repair/value_repairer.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kMaxDamagedValues = 4096;  // The log reports the others again.

}  // namespace

ValueRepairer::ValueRepairer(GroupId group, const GroupSettings& settings, const Services& services,
                             GroupLog& log, const Messenger& messenger, const PeerView& peers,
                             ConcurrencyLimiter& limiter, RepairCounter& repairs,
                             const Instance& instance, const CheckpointStore& store,
                             const ReplayPoints& replay_points)
    : group_(group),
      settings_(settings),
      services_(services),
      log_(log),
      messenger_(messenger),
      peers_(peers),
      repairs_(repairs),
      instance_(instance),
      store_(store),
      replay_points_(replay_points),
      permit_(limiter, group) {}

// A damaged vote needs no repair here: it is in memory or known to be lost, and is soon written
// again or chosen.
void ValueRepairer::OnDamaged(InstanceId instance, const Status& why) {
  if (instance <= store_.trimmed() || instance > instance_.chosen().instance) return;
  if (damaged_.empty()) {
    services_.reporter.Warning("group ", group_, ": instance ", instance,
                               " is damaged, and will be repaired: ", why.message());
  }
  damaged_.insert(instance);
  if (damaged_.size() > kMaxDamagedValues) damaged_.erase(std::prev(damaged_.end()));
}

bool ValueRepairer::Advance(Time now) {
  const InstanceId trimmed = store_.trimmed();
  if (const auto kept = damaged_.upper_bound(trimmed); kept != damaged_.begin()) {
    repairs_.AddValues(std::distance(damaged_.begin(), kept),
                       Text("group ", group_, ": a checkpoint has replaced the damaged instance ",
                            *damaged_.begin()));
    damaged_.erase(damaged_.begin(), kept);
  }
  if (damaged_.empty()) {
    Stop();
    return false;
  }
  if (walk_ && walk_->cursor.instance < trimmed) walk_.reset();
  if (!walk_) {
    // A node that is no member tries once, and again when it is one.
    const bool rests = !instance_.seated() && unobtainable() != 0;
    const bool can_begin = !rests && now >= retry_at_ && store_.knows_trim_point();
    if (!permit_.Renew(can_begin)) return !rests && !permit_.in_line();
    // The damaged instances take turns, so that one which nobody can supply holds up no other.
    const auto next = damaged_.upper_bound(last_tried_);
    Begin(next != damaged_.end() ? *next : *damaged_.begin());
  }
  Walk& walk = *walk_;
  if (walk.step == Walk::Step::kRead) {
    walk.cursor.instance < walk.goal.instance ? Read(walk) : Finish(walk, now);
  } else if (walk.step == Walk::Step::kFetch &&
             (now >= walk.search.expires || !peers_.IsUp(walk.search.awaited))) {
    AskNext(walk, now);
  }
  return true;
}

void ValueRepairer::Stop() {
  walk_.reset();
  damaged_.clear();
  verified_.clear();
  obstacle_.clear();
  permit_.Renew(false);
}

void ValueRepairer::Begin(InstanceId instance) {
  SYNOD_CHECK(!walk_ && instance > store_.trimmed());
  last_tried_ = instance;
  // So that what follows the checkpoint can be repaired, whatever becomes of the log before it.
  if (store_.current()) verified_[store_.instance()] = store_.current()->apply_state().mark;
  verified_.erase(verified_.begin(), verified_.lower_bound(store_.trimmed()));
  Mark from = replay_points_.LastBefore(instance).mark;
  Mark goal = replay_points_.MarkFrom(instance).value_or(instance_.chosen());
  if (goal.instance > instance_.chosen().instance) goal = instance_.chosen();
  const auto after = verified_.lower_bound(instance);
  if (after != verified_.end() && after->first < goal.instance) goal = after->second;
  if (after != verified_.begin() && std::prev(after)->first > from.instance) {
    from = std::prev(after)->second;
  }
  walk_ = std::make_shared<Walk>(Walk{from.instance, from, goal});
}

void ValueRepairer::Read(Walk& walk) {
  SYNOD_CHECK(walk.step == Walk::Step::kRead);
  walk.step = Walk::Step::kWait;
  log_.ReadPage(group_, walk.cursor.instance + 1, walk.goal.instance,
                [this, begun = walk_](const Result<std::vector<Value>>& page) {
                  if (begun != walk_) return;
                  if (page.ok()) return Pass(*walk_, page.value());
                  if (page.status().code() == StatusCode::kCorruption) {
                    return BeginSearch(*walk_);
                  }
                  GiveUp(page.status().ToString(), services_.clock.Now());
                });
}

void ValueRepairer::BeginSearch(Walk& walk) {
  SYNOD_CHECK(walk.step == Walk::Step::kWait);
  std::vector<NodeId> sources = instance_.membership().Concerned();
  std::erase(sources, settings_.self);
  // Votes may differ, so the order changes from one search to the next.
  const std::uint64_t draw = HashNumber(++searches_, settings_.seed);
  std::ranges::sort(sources, {}, [&](NodeId node) { return HashNumber(node.value(), draw); });
  walk.step = Walk::Step::kFetch;
  walk.search = {std::move(sources)};
}

void ValueRepairer::AskNext(Walk& walk, Time now) {
  const InstanceId wanted = walk.cursor.instance + 1;
  Search& search = walk.search;
  while (search.asked < 2 * search.sources.size()) {
    const bool takes_vote = search.asked >= search.sources.size();
    search.awaited = search.sources[search.asked++ % search.sources.size()];
    if (!peers_.IsUp(search.awaited)) continue;
    search.expires = now + 5 * settings_.retry + settings_.Slack(settings_.page_bytes);
    return messenger_.Send(search.awaited, Message(Fetch{wanted, takes_vote}));
  }
  const auto lacks = [&](const auto& seat) {
    return seat.first == settings_.self || search.lacking.contains(seat.first);
  };
  const bool nobody_has_it = std::ranges::all_of(instance_.membership().seats, lacks);
  // Rare: no peer can supply a damaged value.
  if (search.trimmed || nobody_has_it || !instance_.seated()) {
    unobtainable_ = std::max(unobtainable(), wanted);
  }
  GiveUp(Text("no ", nobody_has_it ? "other member" : "member that can be reached",
              " has instance ", wanted, " in its log"),
         now);
}

// An answer that comes late is as good as any.
void ValueRepairer::OnFetched(NodeId from, const Fetched& page) {
  if (!walk_ || walk_->step != Walk::Step::kFetch || page.from != walk_->cursor.instance + 1)
    return;
  Walk& walk = *walk_;
  if (page.values.empty()) {
    walk.search.lacking.insert(from);
    walk.search.trimmed |= page.trimmed;
    if (from == walk.search.awaited) walk.search.expires = {};
    return;
  }
  std::vector<Value> values = page.values;
  values.resize(std::min<std::size_t>(values.size(), walk.goal.instance - walk.cursor.instance));
  Pass(walk, values);
  if (!walk.fetched.empty()) return;
  walk.fetched_from = page.from;
  walk.fetched = std::move(values);
}

void ValueRepairer::Pass(Walk& walk, const std::vector<Value>& values) {
  for (const Value& value : values) walk.cursor = walk.cursor.Next(value);
  walk.passed.push_back(walk.cursor);
  walk.step = Walk::Step::kRead;
}

void ValueRepairer::Finish(Walk& walk, Time now) {
  if (walk.cursor != walk.goal) {
    // Rare: a peer's vote was not the value that was chosen.
    return GiveUp("what the peers have offered fails the running checksum", now);
  }
  for (const Mark& mark : walk.passed) verified_[mark.instance] = mark;
  obstacle_.clear();
  if (walk.fetched.empty()) {  // The whole stretch can be read by now.
    damaged_.erase(damaged_.upper_bound(walk.start), damaged_.upper_bound(walk.goal.instance));
    repaired_ = true;
    return walk_.reset();
  }
  const InstanceId first = walk.fetched_from;
  const InstanceId last = first + walk.fetched.size() - 1;
  walk.step = Walk::Step::kWait;
  // Rare: a damaged value is stored again.
  log_.SaveChosen(group_, first, std::move(walk.fetched), [this, begun = walk_, first, last] {
    const std::size_t count = std::erase_if(
        damaged_, [&](InstanceId instance) { return instance >= first && instance <= last; });
    repairs_.AddValues(
        std::max<std::size_t>(count, 1),
        Text("group ", group_, ": the damaged instance ", first, " has been fetched from a peer"));
    repaired_ = true;
    last_tried_ = 0;  // Execution waits for the earliest damaged instance.
    if (begun == walk_) walk_.reset();
  });
}

void ValueRepairer::GiveUp(std::string why, Time now) {
  obstacle_ = std::move(why);
  retry_at_ = now + 2 * settings_.retry;
  walk_.reset();
}

Status ValueRepairer::Describe() const {
  if (damaged_.empty()) return Status::Ok();
  return Error(StatusCode::kCorruption, "instance ", *damaged_.begin(), " is damaged",
               obstacle_.empty() ? ", and is being fetched from a peer" : ": " + obstacle_);
}

}  // namespace synod
