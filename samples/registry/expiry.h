// Since when each orphaned metadata record and each empty service has been unused.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

namespace registry {

class Expiry {
 public:
  using Time = std::chrono::sys_time<std::chrono::milliseconds>;
  using Name = std::pair<std::string, std::string>;  // A service and an id, empty for the service.

  // A command sets it, so that replicas agree whatever their flags. Nothing is listed before that,
  // because a replica of release 1.0 would not have kept the list.
  const std::optional<std::chrono::milliseconds>& grace() const { return grace_; }
  void set_grace(std::chrono::milliseconds grace) { grace_ = grace; }

  const std::map<Name, Time>& unused_since() const { return since_; }

  void Start(const Name& name, Time now) {
    Cancel(name);
    since_.emplace(name, now);
    by_time_.emplace(now, name);
  }

  void Cancel(const Name& name) {
    if (const auto entry = since_.extract(name)) by_time_.erase({entry.mapped(), name});
  }

  // The first to expire, and when.
  std::optional<std::pair<Time, Name>> Next() const {
    if (by_time_.empty()) return std::nullopt;
    return std::pair(by_time_.begin()->first + *grace_, by_time_.begin()->second);
  }

 private:
  std::optional<std::chrono::milliseconds> grace_;
  std::map<Name, Time> since_;
  std::set<std::pair<Time, Name>> by_time_;
};

}  // namespace registry
