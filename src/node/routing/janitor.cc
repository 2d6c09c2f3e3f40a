#include "node/routing/janitor.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kSearchesPerSweep = 4096;

}  // namespace

Janitor::Janitor(const RoutingEnv& env, Locator& locator, CallServer& server)
    : env_(env), locator_(locator) {
  server.Handle(routing::Request::kDrop,
                [this](const CallServer::Call& call, AnswerCallback respond) {
                  Take(call.timeout, std::move(respond));
                });
}

void Janitor::Take(Duration timeout, AnswerCallback respond) {
  std::vector<GroupId> left;
  for (Group* const group : env_.loop.groups().All()) {
    const Membership& membership = group->membership();
    if (membership.voters.empty() || membership.seats.contains(env_.self())) continue;
    left.push_back(group->id());
  }
  const std::size_t count = left.size();
  orders_.push_back({std::move(left), count, After(env_.Now(), timeout), std::move(respond)});
  next_review_ = {};
}

Time Janitor::Advance(Time now) {
  if (!orders_.empty() && now >= next_review_) {
    next_review_ = now + env_.settings().retry;
    std::vector<Order> orders = std::exchange(orders_, {});
    for (Order& order : orders) {
      if (Advance(order, now)) orders_.push_back(std::move(order));
    }
  }
  // The sweep asks for no round of its own: heartbeats bring enough.
  const GroupCounts& counts = env_.control.counts;
  if (env_.node.live.drops_left_groups && now >= next_sweep_) {
    next_sweep_ = now + env_.node.options.lease;
    counts.left + counts.behind + counts.recovering > 0 ? Sweep() : masterless_.clear();
  }
  return orders_.empty() ? kNever : next_review_;
}

// False once the order has been answered. A group that has come back meanwhile stays.
bool Janitor::Advance(Order& order, Time now) {
  std::erase_if(order.groups, [&](GroupId id) {
    Group* const group = env_.loop.groups().Find(id);
    if (group == nullptr) return !env_.loop.registry().departures().Deletes(id);
    if (group->membership().seats.contains(env_.self())) return true;
    group->OnDropRequest();
    env_.loop.runner().ScheduleFull(id);
    if (!group->settled()) locator_.Search(id, /*thorough=*/true, nullptr);
    return false;
  });
  if (!order.groups.empty() && now < order.deadline) return true;
  Answer answer;
  answer.response.set_number(order.count);
  if (!order.groups.empty()) {
    answer.status = Status::OutcomeUnknown(
        StatusCode::kDeadlineExceeded,
        Text("node ", env_.self(), " still keeps ", order.groups.size(), " of ", order.count,
             " groups, such as group ", order.groups.front(),
             ": its new voters are not known to have taken over, or its files cannot be deleted"));
  }
  order.respond(std::move(answer));
  return false;
}

// Searches for the groups that had no master at the last sweep either, and so are not just in an
// election.
void Janitor::Sweep() {
  const std::set<GroupId> last = std::exchange(masterless_, {});
  std::size_t searches = 0;
  const GroupId from = std::exchange(sweep_from_, GroupId{});
  for (const Group* const group : env_.loop.groups().All()) {
    if (group->master() || group->membership().voters.empty()) continue;
    masterless_.insert(masterless_.end(), group->id());
    if (group->id() < from || !last.contains(group->id())) continue;
    if (++searches <= kSearchesPerSweep) locator_.Search(group->id(), /*thorough=*/true, nullptr);
    if (searches == kSearchesPerSweep) sweep_from_ = group->id();
  }
}

}  // namespace synod
