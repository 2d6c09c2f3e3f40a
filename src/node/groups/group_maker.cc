#include "node/groups/group_maker.h"

#include <algorithm>
#include <cstddef>

#include "base/text.h"
#include "group/format/membership_format.h"
#include "group/format/state_records.h"

namespace synod {
namespace {

constexpr std::size_t kMaxOrders = 1024;

std::vector<NodeId> Everyone(const GroupMembers& members) {
  std::vector<NodeId> nodes = members.voters;
  nodes.insert(nodes.end(), members.observers.begin(), members.observers.end());
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace

Status CheckFirstMembers(const GroupMembers& members) {
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  if (members.voters.empty()) return Error(kInvalid, "a group needs a voter");
  if (members.voters.size() + members.observers.size() > kMaxMembers) {
    return Error(kInvalid, "a group has at most ", kMaxMembers, " members");
  }
  const std::vector<NodeId> nodes = Everyone(members);
  if (nodes.front() == NodeId{}) return Error(kInvalid, "there is no node 0");
  if (const auto twice = std::ranges::adjacent_find(nodes); twice != nodes.end()) {
    return Error(kInvalid, "the members list node ", *twice, " twice");
  }
  return Status::Ok();
}

void GroupMaker::Add(GroupMembers members, GroupCallback done, Duration timeout) {
  Status refusal = CheckFirstMembers(members);
  if (refusal.ok() && std::ranges::count(Everyone(members), settings_.self) == 0) {
    refusal = Error(StatusCode::kInvalidArgument, "node ", settings_.self, " is to be no member");
  }
  MutexLock lock(mutex_);
  if (refusal.ok()) refusal = closed_;
  if (refusal.ok() && orders_.size() >= kMaxOrders) {
    refusal = Error(StatusCode::kTooManyWaiters, kMaxOrders, " groups are being created already");
  }
  if (!refusal.ok()) {
    lock.Unlock();
    return services_.notifier.Refuse(std::move(done), std::move(refusal));
  }
  const std::uint64_t draw = HashNumber(++count_, settings_.start.value());
  orders_.emplace(
      GroupId{kFirstCreatedGroup.value() + (draw >> 2)},
      Order{std::move(members), std::move(done), After(services_.clock.Now(), timeout)});
  any_ = true;
}

std::vector<std::pair<GroupId, Membership>> GroupMaker::TakeReady(Time now) {
  std::vector<std::pair<GroupId, Membership>> ready;
  if (!any_) return ready;
  std::vector<std::pair<GroupId, Status>> failed;
  MutexLock lock(mutex_);
  for (auto& [id, order] : orders_) {
    if (order.started) {
      if (now < order.deadline) continue;
      failed.emplace_back(id, Status::OutcomeUnknown(StatusCode::kDeadlineExceeded,
                                                     Text("group ", id, " is still being made")));
      continue;
    }
    std::vector<NodeId> down = Everyone(order.members);
    Membership first{.version = 1, .voters = order.members.voters};
    std::ranges::sort(first.voters);
    for (const NodeId node : down) first.seats[node] = peers_.DirectoryOf(node);
    if (Status why = CheckStaying(first); !why.ok()) {
      failed.emplace_back(id, std::move(why));
      continue;
    }
    std::erase_if(down, [&](NodeId node) { return peers_.IsUp(node); });
    order.started = down.empty();
    if (order.started) {
      ready.emplace_back(id, std::move(first));
    } else if (now >= order.deadline) {
      failed.emplace_back(id, Error(StatusCode::kDeadlineExceeded,
                                    "no group was created: these nodes are not up: ", Join(down)));
    }
  }
  lock.Unlock();
  for (auto& [id, why] : failed) {
    if (std::optional<Order> order = Take(id)) Fail(*order, std::move(why));
  }
  return ready;
}

Status GroupMaker::CheckStaying(const Membership& first) const {
  for (const auto& [node, directory] : first.seats) {
    if (!peers_.IsLeaving(node)) continue;
    return Error(StatusCode::kInvalidArgument, "node ", node, " is being decommissioned");
  }
  return Status::Ok();
}

std::optional<GroupMaker::Order> GroupMaker::Take(GroupId group) {
  const MutexLock lock(mutex_);
  auto order = orders_.extract(group);
  any_ = !orders_.empty();
  if (order.empty()) return std::nullopt;
  return std::move(order.mapped());
}

void GroupMaker::Close(const Status& why) {
  MutexLock lock(mutex_);
  closed_ = why;
  std::map<GroupId, Order> orders = std::exchange(orders_, {});
  lock.Unlock();
  for (auto& [id, order] : orders) Fail(order, why);
}

void GroupMaker::Fail(Order& order, Status why) {
  services_.notifier.Post([this, done = std::move(order.done), why = std::move(why)]() mutable {
    services_.notifier.Call(done, std::move(why));
  });
}

}  // namespace synod
