#include "registry/lookout.h"

#include <chrono>
#include <cstdint>
#include <utility>

#include "holdings.h"
#include "registry/excerpt.h"

namespace registry {
namespace {

constexpr std::chrono::milliseconds kLookoutPeriod{100};
constexpr std::chrono::seconds kLookoutTimeout{2};

}  // namespace

Lookout::Subscription::Subscription(Lookout& lookout, const std::string& service, Revision known)
    : lookout_(lookout), group_(lookout.node_.GroupOf(service)) {
  const std::lock_guard lock(lookout_.mutex_);
  std::list<Wish>& wishes = lookout_.wishes_[group_];
  wish_ = wishes.insert(wishes.end(), {service, known});
}

Lookout::Subscription::~Subscription() {
  const std::lock_guard lock(lookout_.mutex_);
  std::list<Wish>& wishes = lookout_.wishes_.at(group_);
  wishes.erase(wish_);
  if (wishes.empty()) lookout_.wishes_.erase(group_);
}

Lookout::Lookout(synod::PNode& node, ServiceChanges& changes)
    : node_(node), changes_(changes), thread_([this] {
        for (; !stop_.closed(); stop_.WaitPast(0, web::Clock::now() + kLookoutPeriod)) {
          for (const synod::GroupId group : GroupsToAsk()) {
            if (samples::Holdings::IsOutside(node_, group)) Ask(group);
          }
        }
      }) {}

void Lookout::Stop() {
  stop_.Close();
  if (thread_.joinable()) thread_.join();
}

std::set<synod::GroupId> Lookout::GroupsToAsk() {
  const std::lock_guard lock(mutex_);
  std::set<synod::GroupId> groups;
  for (const auto& [group, wishes] : wishes_) {
    if (!asking_.contains(group)) groups.insert(group);
  }
  return groups;
}

// The answer is no larger than the query, which --max_clients bounds.
void Lookout::Ask(synod::GroupId group) {
  std::list<Wish> asked;
  {
    const std::lock_guard lock(mutex_);
    const auto found = wishes_.find(group);
    if (found == wishes_.end()) return;
    asked = found->second;
    asking_.insert(group);
  }
  Scope scope;
  for (const Wish& wish : asked) scope.revisions_of.push_back(wish.service);
  auto answered = [this, group, asked = std::move(asked)](synod::Result<std::string> answer) {
    OnAnswer(group, asked, answer);
  };
  node_.ReadAsync(group, kInstances, EncodeScope(scope, SIZE_MAX), std::move(answered),
                  {.timeout = kLookoutTimeout});
}

// After a failure, the next round asks again.
void Lookout::OnAnswer(synod::GroupId group, const std::list<Wish>& asked,
                       const synod::Result<std::string>& answer) {
  {
    const std::lock_guard lock(mutex_);
    asking_.erase(group);
  }
  Shard shard{changes_};
  if (!answer.ok() || LoadExcerpt(answer.value(), shard) != 0) return;
  for (const auto& [service, known] : asked) {
    if (shard.RevisionOf(service) != known) changes_.Of(service).Advance();
  }
}

}  // namespace registry
