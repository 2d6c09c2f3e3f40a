// Changes that outlast their requests.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>

#include "json.h"
#include "synod/options.h"

namespace synod::admin {

// Thread-safe. The node's callbacks share it, so it may outlive the server.
class Job {
 public:
  Job(std::uint64_t id, std::string_view kind, NodeId node) : id_(id), kind_(kind), node_(node) {}

  std::uint64_t id() const { return id_; }
  bool running() const;

  void Advance(const BackupProgress& progress);
  void Finish(Result<Json> outcome);
  Json Describe() const;

  // The server has gone, so nobody can follow the job. It should ask nothing more of the node.
  void Abandon();

 private:
  const std::uint64_t id_;
  const std::string_view kind_;
  const NodeId node_;
  const std::chrono::system_clock::time_point started_ = std::chrono::system_clock::now();

  mutable std::mutex mutex_;
  BackupProgress progress_;
  std::optional<Result<Json>> outcome_;
  std::chrono::system_clock::time_point finished_;
};

// Thread-safe.
class Jobs {
 public:
  Jobs();
  ~Jobs();

  // Fails with TooManyWaiters. `kind` is a literal, and `node` the one that the job is about, or
  // zero.
  Result<std::shared_ptr<Job>> Begin(std::string_view kind, NodeId node);

  Result<Json> Describe(std::uint64_t id) const;
  Json DescribeAll() const;

 private:
  mutable std::mutex mutex_;
  std::uint64_t next_id_;
  std::deque<std::shared_ptr<Job>> jobs_;  // The newest first.
};

}  // namespace synod::admin
