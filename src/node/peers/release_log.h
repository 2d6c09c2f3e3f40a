#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "node/wire/envelope.h"

namespace synod {

// The last ballot that this start has given up in each group. They are kept, because a peer that
// restarts remembers its promises and forgets that it was released from them.
class ReleaseLog {
 public:
  void Add(const Release& release) {
    std::uint64_t& number = numbers_[release.group];
    releases_.erase(number);
    number = ++last_;
    releases_[number] = release;
  }

  void Forget(GroupId group) {
    if (const auto number = numbers_.extract(group)) releases_.erase(number.mapped());
  }

  std::uint64_t last() const { return last_; }

  // Adds those that follow `acknowledged`, or as many as fit.
  void Describe(std::uint64_t acknowledged, Heartbeat& heartbeat) const {
    constexpr std::size_t kMaxReleases = 4096;
    heartbeat.released = {acknowledged, acknowledged};
    for (auto next = releases_.upper_bound(acknowledged);
         next != releases_.end() && heartbeat.releases.size() < kMaxReleases; ++next) {
      heartbeat.releases.push_back(next->second);
      heartbeat.released.through = next->first;
    }
  }

 private:
  std::map<std::uint64_t, Release> releases_;
  std::map<GroupId, std::uint64_t> numbers_;
  std::uint64_t last_ = 0;
};

}  // namespace synod
