#include "instance/learner.h"

#include <algorithm>
#include <tuple>

#include "base/check.h"

namespace synod {

Learner::Learner(const ProtocolSettings& settings, const Membership& membership,
                 const MemberView& peers, Mark chosen, Acceptor& acceptor, Outbox& outbox)
    : settings_(settings),
      membership_(membership),
      peers_(peers),
      acceptor_(acceptor),
      outbox_(outbox),
      chosen_(chosen) {}

void Learner::LearnOwnVotes(InstanceId instance) {
  while (chosen_.instance < instance && !diverged_) {
    const Vote* vote = acceptor_.VoteAt(chosen_.instance + 1);
    if (vote == nullptr || vote->lost) return;
    if (vote->ballot != acceptor_.promised()) {
      // Rare: the vote is from another ballot, so it may not be the chosen value.
      return;
    }
    Choose(vote->value);
  }
}

// The deciding ballot got all that it proposed chosen, so any later one has proposed the same. This
// is how the values reach the new members if the old master dies with only the news sent.
void Learner::LearnDecidedVotes() {
  while (chosen_.instance < membership_.since && !diverged_) {
    const Vote* vote = acceptor_.VoteAt(chosen_.instance + 1);
    if (vote == nullptr || vote->lost || vote->ballot < membership_.decided) break;
    // Rare: the news of a change shows a vote to be chosen.
    Choose(vote->value);
  }
}

// A source whose values are damaged still gives its mark. If this replica's votes have that running
// checksum, they hold the chosen values, whatever their ballots, and may be the only copies.
void Learner::LearnVotesLeadingTo(const Mark& mark) {
  Mark reached = chosen_;
  while (reached.instance < mark.instance) {
    const Vote* vote = acceptor_.VoteAt(reached.instance + 1);
    if (vote == nullptr || vote->lost) return;
    reached = reached.Next(vote->value);
  }
  while (reached == mark && chosen_.instance < mark.instance && !diverged_) {
    // Rare: a peer's mark shows a vote of an earlier ballot to be chosen.
    const Value value = acceptor_.VoteAt(chosen_.instance + 1)->value;
    // As if it were fetched: the mark must be synced before it counts as accepted.
    outbox_.SaveVote({chosen_.instance + 1, Ballot{}, value});
    Choose(value);
  }
}

void Learner::NoteMark(NodeId source, const Mark& mark) {
  if (mark.instance < chosen_.instance) return;
  if (!expected_ || mark.instance < expected_->instance) expected_ = mark;
  Compare();
  if (mark.instance == chosen_.instance) return;
  if (target_ <= chosen_.instance && checkpoint_source_ == NodeId{} && !(fetching() && behind())) {
    source_ = source;
    failures_ = 0;
  }
  target_ = std::max(target_, mark.instance);
}

void Learner::OnFetched(NodeId source, const Fetched& page) {
  NoteMark(source, page.chosen);
  const InstanceId before = chosen_.instance;
  InstanceId instance = page.from;
  for (const Value& value : page.values) {
    if (instance++ != chosen_.instance + 1 || diverged_) continue;
    outbox_.SaveVote({chosen_.instance + 1, Ballot{}, value});
    Choose(value);
  }
  if (page.values.empty()) LearnVotesLeadingTo(page.chosen);
  NoteMark(source, page.chosen);  // Above, an earlier mark may have been next to be compared.
  // A repeat of an earlier page answers nothing. If it did, each would start another stream.
  if (chosen_.instance > before) {
    fetch_expires_ = kNever;
    failures_ = 0;
  } else if (fetching() && source == source_ && page.from == fetch_from_) {
    if (page.from == before + 1 && !page.trimmed && HasTriedAll()) {
      fetch_expires_ = fetch_sent_ + settings_.retry;  // Nobody has it yet, so it slows down.
      return;
    }
    fetch_expires_ = kNever;
    if (page.from == before + 1) page.trimmed ? OnTrimmed() : TryAnotherSource();
  }
}

// A checkpoint costs far more than pages, so every source is asked before one is asked twice.
void Learner::OnTrimmed() {
  if (std::ranges::count(trimmed_at_, source_) == 0) {
    trimmed_at_.push_back(source_);
    return RotateSource();
  }
  // Rare: every source has trimmed the values, so one is asked for a checkpoint. The same choice
  // each time lets an interrupted transfer resume. Those that have failed come last, and take
  // turns. The master is busy enough.
  source_ = checkpoint_source_ = std::ranges::min(trimmed_at_, {}, [&](NodeId node) {
    const auto failed = std::ranges::find(failed_sources_, node);
    const auto turn = failed == failed_sources_.end() ? -1 : failed - failed_sources_.begin();
    return std::tuple(!peers_.IsUp(node), turn, node == acceptor_.promised().member, node);
  });
}

void Learner::SkipTo(const Mark& mark) {
  if (mark.instance <= chosen_.instance) return;
  chosen_ = mark;
  failed_sources_.clear();
  failures_ = 0;
  fetch_expires_ = kNever;
  OnMarkMoved();
}

void Learner::AbandonCheckpoint(bool blame_source) {
  if (blame_source && checkpoint_source_ != NodeId{}) {
    std::erase(failed_sources_, checkpoint_source_);
    failed_sources_.push_back(checkpoint_source_);
  }
  ForgetTrimmed();
}

void Learner::ForgetTrimmed() {
  trimmed_at_.clear();
  checkpoint_source_ = {};
}

void Learner::StopFetching() {
  target_ = 0;
  fetch_expires_ = kNever;
  ForgetTrimmed();
}

void Learner::ForgetFetch() {
  fetch_expires_ = kNever;
  failures_ = 0;
}

void Learner::FetchNextPage(Time now) {
  // A page can hold a large value, so a source that keeps failing to deliver is given longer.
  fetch_expires_ = now + settings_.retry * (5 << std::min<std::size_t>(failures_, 4));
  fetch_from_ = chosen_.instance + 1;
  fetch_sent_ = now;
  if (source_ == NodeId{}) RotateSource();
  if (source_ != NodeId{}) outbox_.Send(source_, Fetch{fetch_from_});
}

void Learner::Tick(Time now) {
  if (!fetching() || (now < fetch_expires_ && peers_.IsUp(source_))) return;
  fetch_expires_ = kNever;
  TryAnotherSource();
}

void Learner::Choose(const Value& value) {
  SYNOD_CHECK(!diverged_);
  chosen_ = chosen_.Next(value);
  outbox_.output().chosen.push_back({chosen_.instance, value});
  OnMarkMoved();
}

void Learner::OnMarkMoved() {
  ForgetTrimmed();
  outbox_.SaveMark(chosen_);
  acceptor_.Forget(chosen_.instance);
  Compare();
}

void Learner::Compare() {
  if (!expected_ || expected_->instance > chosen_.instance) return;
  diverged_ |= expected_->instance == chosen_.instance && expected_ != chosen_;
  expected_.reset();
}

bool Learner::HasTriedAll() const {
  return failures_ > membership_.seats.size() + membership_.former.size();
}

void Learner::TryAnotherSource() {
  // Whoever knew the mark may be gone. If it matters, a master or voter will tell it again.
  ++failures_;
  if (HasTriedAll()) {
    // Rare: no replica can supply a value that was said to be chosen.
    target_ = 0;
  }
  RotateSource();
}

void Learner::RotateSource() {
  const std::vector<NodeId> sources = membership_.Concerned();
  auto next = std::ranges::upper_bound(sources, source_);
  for (std::size_t tried = 0; tried < sources.size(); ++tried, ++next) {
    if (next == sources.end()) next = sources.begin();
    if (*next != settings_.self && peers_.IsUp(*next)) {
      source_ = *next;
      return;
    }
  }
}

}  // namespace synod
