#include "node/routing/proposal_server.h"

#include <algorithm>
#include <utility>

#include "node/routing/own_location.h"

namespace synod {
namespace {

// Null if there is no such replica, or it has never kept an outcome.
RoutedOutcomes* OutcomesKeptBy(const Group* group) {
  ResultTable* const results = group != nullptr ? group->applier().results().Find() : nullptr;
  return results != nullptr ? &results->routed() : nullptr;
}

}  // namespace

void ProposalServer::OnProposals(NodeId from, StartId start, GroupId id,
                                 const routing::Proposals& proposals, const Value& run) {
  Watcher asking{from,
                 start,
                 DirectoryId{proposals.directory()},
                 proposals.start_count(),
                 proposals.first(),
                 proposals.end()};
  Group* const group = env_.loop.groups().Find(id);
  if (run.size() == 0) {
    RoutedOutcomes* const kept = OutcomesKeptBy(group);
    if (kept != nullptr) SendPage(id, *kept, asking);
    return;
  }
  if (group == nullptr || !group->leads() || !group->master() || !IsRouted(run.view()) ||
      proposals.members_version() != group->membership().version ||
      !RoutedProposalRefusal(env_, *group).ok()) {
    return Refuse(id, asking);
  }
  if (const auto old = watches_.find(id);
      old != watches_.end() && old->second.ballot != *group->master()) {
    OnReplicaNews(id);
  }
  env_.loop.dispatcher().Deliver(*group, from, group->membership().version, Forward{run});
  Watch& watch = watches_[id];
  watch.ballot = *group->master();
  const auto known = std::ranges::find(watch.watchers, from, &Watcher::node);
  if (known == watch.watchers.end()) {
    watch.watchers.push_back(asking);
  } else if (known->start != start || known->directory != asking.directory) {
    *known = asking;
  } else {
    known->next = std::min(known->next, asking.next);
    known->end = std::max(known->end, asking.end);
  }
  group->applier().results().Get().routed().set_watched(true);
}

// A run that has been chosen may not be executed yet when its master's reign ends. Its origin then
// sends it again, and gets the outcomes from the next master.
void ProposalServer::OnReplicaNews(GroupId id) {
  const auto watch = watches_.find(id);
  if (watch == watches_.end()) return;
  const Group* const group = env_.loop.groups().Find(id);
  RoutedOutcomes* const kept = OutcomesKeptBy(group);
  const bool reigns = kept != nullptr && group->leads() &&
                      group->master() == watch->second.ballot &&
                      group->applier().progress().stopped.ok();
  std::vector<Watcher> waiting;
  for (Watcher& watcher : watch->second.watchers) {
    bool congested = false;
    while (kept != nullptr && watcher.next < watcher.end) {
      if (env_.peers().IsCongested(watcher.node)) congested = true;
      if (congested || !SendPage(id, *kept, watcher)) break;
    }
    if (watcher.next >= watcher.end || !env_.peers().IsUp(watcher.node)) continue;
    if (congested && env_.Now() >= watch->second.resume_at) {
      watch->second.resume_at = env_.Now() + env_.settings().retry / 20;
      timers_.Add(watch->second.resume_at, [this, id] { OnReplicaNews(id); });
    }
    reigns ? waiting.push_back(watcher) : Refuse(id, watcher);
  }
  watch->second.watchers = std::move(waiting);
  if (!watch->second.watchers.empty()) return;
  if (kept != nullptr) kept->set_watched(false);
  watches_.erase(watch);
}

// False if the replica has nothing new for the watcher. If the log holds a later start of the
// watcher's directory, the page shows that, so that the watcher learns that it is an old copy.
bool ProposalServer::SendPage(GroupId id, RoutedOutcomes& kept, Watcher& watcher) {
  std::optional<RoutedOutcomes::Page> page = kept.ReadPage(watcher.directory, watcher.next);
  if (!page || page->session.start_count < watcher.start_count) return false;
  const bool overtaken = page->session.start_count > watcher.start_count;
  if (!overtaken && page->session.consumed < watcher.next) return false;
  routing::Header header;
  header.set_caller(watcher.start.value());
  routing::Outcomes& outcomes = *header.mutable_outcomes();
  outcomes.set_directory(watcher.directory.value());
  outcomes.set_from(watcher.next);
  outcomes.set_start_count(page->session.start_count);
  outcomes.set_consumed(page->session.consumed);
  outcomes.set_start(page->start.value());
  outcomes.set_first(page->first);
  outcomes.set_count(page->count);
  watcher.next = overtaken ? watcher.end : page->first + page->count;
  env_.sink.Send(watcher.node, id, header, Value(std::move(page->outcomes)));
  return true;
}

void ProposalServer::Refuse(GroupId id, const Watcher& watcher) {
  routing::Header header;
  header.set_caller(watcher.start.value());
  header.mutable_outcomes()->set_refused(true);
  env_.sink.Send(watcher.node, id, header, {});
}

}  // namespace synod
