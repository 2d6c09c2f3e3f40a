#include "chaos/faults.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "chaos/connection.h"
#include "chaos/load.h"

namespace synod::chaos {
namespace {

constexpr std::size_t kFewestMembers = 3;
constexpr std::size_t kMostMembers = kHosts - 1;

}  // namespace

void Say(const std::string& text) {
  std::printf("%8.3f %s\n", static_cast<double>(Now()) / kSecond, text.c_str());
  std::fflush(stdout);
}

std::string Listed(const std::vector<int>& nodes) {
  std::string text;
  for (const int node : nodes) text += (text.empty() ? "" : ",") + std::to_string(node);
  return text;
}

Faults::Faults(Cluster& cluster, std::uint64_t seed)
    : cluster_(cluster), random_(seed), damage_(seed) {
  for (int node = 1; node <= kFounders; ++node) {
    members_.push_back(node);
    cluster_.Start(node);
  }
}

Faults::~Faults() {
  changing_ = false;
  if (changer_.joinable()) changer_.join();
}

// The standard's distributions and shuffle differ between libraries.
int Faults::Draw(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

std::vector<int> Faults::Shuffled(std::vector<int> nodes) {
  for (int i = 1; i < std::ssize(nodes); ++i) std::swap(nodes[i], nodes[Draw(0, i)]);
  return nodes;
}

void Faults::RunRound() {
  const std::size_t before = members_.size();
  active_ = members_;
  const bool members_change = Draw(0, 1) == 0;
  if (members_change) BeginChange();
  wipeable_ = Shuffled(active_);
  if (Draw(0, 1) == 0) std::iter_swap(wipeable_.begin(), std::ranges::find(wipeable_, copied_));
  wipeable_.resize(Draw(0, 3) == 0 ? 0 : (std::min(before, members_.size()) - 1) / 2);

  int at = Draw(0, 300);
  for (int count = Draw(3, 7); count > 0; --count) {
    PlanFault(at);
    at += Draw(0, 3) == 0 ? Draw(0, 300) : Draw(1000, 5000);
  }
  PlanDataFaults(at, members_change);
  int now = 0;
  for (const auto& [time, action] : std::exchange(plan_, {})) {
    cluster_.Watch(time - std::exchange(now, time));
    action();
  }
}

void Faults::BeginChange() {
  std::vector<int> outsiders;
  for (int node = 1; node <= kHosts; ++node) {
    if (std::count(members_.begin(), members_.end(), node) == 0) outsiders.push_back(node);
  }
  const int joiner = Shuffled(outsiders).front();
  const int kind = Draw(0, 2);
  const bool grows = kind == 0 && members_.size() < kMostMembers;
  const bool shrinks = kind == 1 && members_.size() > kFewestMembers;
  std::vector<std::string> command{"MEMBERS", grows ? "ADD" : shrinks ? "REMOVE" : "REPLACE"};
  if (!grows) {
    leaver_ = Shuffled(members_).front();
    std::erase(members_, leaver_);
    command.push_back(std::to_string(leaver_));
    // Founders that are all empty would found a second cluster.
    if (leaver_ <= kFounders) {
      for (int node = 1; node <= kFounders; ++node) cluster_.MakeJoiner(node);
    }
  }
  const std::vector<int> staying = Shuffled(members_);
  if (!shrinks) {
    if (Draw(0, 1) == 0) cluster_.Wipe(joiner);  // Or it has what it had when it left.
    cluster_.Start(joiner);
    members_.insert(std::lower_bound(members_.begin(), members_.end(), joiner), joiner);
    active_.push_back(joiner);
    command.push_back(std::to_string(joiner));
  }
  ++counts_[grows ? "members: grow" : shrinks ? "members: shrink" : "members: replace"];
  Say("members go from " + Listed(std::vector(active_.begin(), active_.end() - (shrinks ? 0 : 1))) +
      " to " + Listed(members_));
  // Most changes take only moments, so they start among the faults.
  plan_.emplace(Draw(0, 4000), [this, command, staying] {
    changing_ = true;
    changer_ = std::thread(&Faults::RepeatChange, this, command, staying);
  });
}

void Faults::RepeatChange(const std::vector<std::string>& command, const std::vector<int>& nodes) {
  for (std::size_t attempt = 0; changing_; ++attempt) {
    const int node = nodes[attempt % nodes.size()];
    if (Connection(node).Call(command) == "+OK") {
      Say("node " + std::to_string(node) + " has changed the members, at attempt " +
          std::to_string(attempt + 1));
      changing_ = false;
    } else {
      SleepUntil(Now() + 200 * kMillisecond);
    }
  }
}

bool Faults::FinishChange() {
  if (changing_) return false;
  if (changer_.joinable()) changer_.join();
  if (leaver_ != 0) cluster_.Kill({std::exchange(leaver_, 0)});
  return true;
}

void Faults::Plan(int at, int until, const std::string& name, const std::vector<int>& nodes,
                  Action inject, Action undo) {
  plan_.emplace(at, [=, this, inject = std::move(inject)] {
    if (std::none_of(nodes.begin(), nodes.end(), [&](int node) { return cluster_.IsUp(node); })) {
      return;
    }
    Say(name + ' ' + Listed(nodes) + " for " + std::to_string(until - at) + " ms");
    ++counts_[name];
    inject();
  });
  plan_.emplace(until, std::move(undo));
}

void Faults::PlanFault(int at) {
  // Some end within a lease, and most outlast one.
  const int until = at + (Draw(0, 3) == 0 ? Draw(20, 1000) : Draw(1000, 6000));
  const std::vector<int> one{Shuffled(active_).front()};
  const auto each = [this](const std::vector<int>& nodes, void (Cluster::*method)(int)) {
    return [=, this] {
      for (const int node : nodes) (cluster_.*method)(node);
    };
  };
  const int percent = Draw(0, 99);
  if (percent < 22) {
    const bool all = percent < 7;
    const std::vector<int> nodes = all ? active_ : one;
    Plan(
        at, all ? at + Draw(20, 1000) : until, all ? "kill all" : "kill one", nodes,
        [this, nodes] { cluster_.Kill(nodes); }, each(nodes, &Cluster::Start));
  } else if (percent < 37) {
    Plan(at, until, "pause", one, each(one, &Cluster::Pause), each(one, &Cluster::Resume));
  } else if (percent < 47) {
    if (wipeable_.empty()) return;
    const std::vector<int> nodes{Shuffled(wipeable_).front()};
    Plan(at, until, "wipe", nodes, each(nodes, &Cluster::Wipe), each(nodes, &Cluster::Start));
  } else if (percent < 62) {
    const bool all = percent < 51;
    const std::vector<int> nodes = all ? active_ : one;
    const auto fill = [this, nodes, keep_full = Draw(0, 1) == 0] {
      for (const int node : nodes) cluster_.FillDisk(node, keep_full);
    };
    Plan(at, until, all ? "fill all disks" : "fill one disk", nodes, fill,
         each(nodes, &Cluster::FreeDisk));
  } else {
    PlanPartition(at, until);
  }
}

void Faults::PlanPartition(int at, int until) {
  enum Kind { kFull, kPartial, kOneWay };
  const int kind = Draw(kFull, kOneWay);
  std::vector<int> nodes = Shuffled(active_);
  if (kind == kPartial) nodes.pop_back();  // That one still reaches both sides.
  const auto middle = nodes.begin() + Draw(1, static_cast<int>(nodes.size()) - 1);
  const std::vector<int> left(nodes.begin(), middle);
  const std::vector<int> right(middle, nodes.end());
  // Dropping all packets one way also stalls TCP the other way, for want of acknowledgements.
  const bool only_dialled = kind == kOneWay && Draw(0, 2) != 0;
  std::vector<Cut> cuts;
  for (const int from : left) {
    for (const int to : right) {
      cuts.push_back({from, to, only_dialled});
      if (kind != kOneWay) cuts.push_back({to, from, false});
    }
  }
  const std::string name = kind == kFull ? "full" : kind == kPartial ? "partial" : "one-way";
  const int number = ++partitions_;
  plan_.emplace(at, [=, this] {
    Say(name + " partition of " + Listed(left) + " from " + Listed(right) + " for " +
        std::to_string(until - at) + " ms");
    ++counts_["partition: " + name];
    partition_in_force_ = number;
    cluster_.Partition(cuts);
  });
  plan_.emplace(until, [this, number] {
    if (partition_in_force_ == number) cluster_.Partition({});
  });
}

}  // namespace synod::chaos
