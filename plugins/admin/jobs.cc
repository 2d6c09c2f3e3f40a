#include "jobs.h"

#include <algorithm>
#include <random>

#include "words.h"

namespace synod::admin {
namespace {

constexpr std::ptrdiff_t kMaxRunningJobs = 8;
constexpr std::size_t kRememberedJobs = 64;

}  // namespace

bool Job::running() const {
  const std::lock_guard lock(mutex_);
  return !outcome_;
}

void Job::Advance(const BackupProgress& progress) {
  const std::lock_guard lock(mutex_);
  progress_ = progress;
}

void Job::Finish(Result<Json> outcome) {
  const std::lock_guard lock(mutex_);
  if (outcome.ok()) progress_.groups_done = progress_.groups;
  outcome_.emplace(std::move(outcome));
  finished_ = std::chrono::system_clock::now();
}

void Job::Abandon() { Finish(Status(StatusCode::kStopped, "the admin server has stopped")); }

Json Job::Describe() const {
  const std::lock_guard lock(mutex_);
  const bool succeeded = outcome_ && outcome_->ok();
  const std::string_view end = succeeded ? "succeeded" : "failed";
  return {{"job", std::to_string(id_)},
          {"kind", kind_},
          {"node", NodeJson(node_)},
          {"state", outcome_ ? end : "running"},
          {"started_unix_ms", TimeJson(started_)},
          {"finished_unix_ms", TimeJson(finished_)},
          {"progress",
           {{"groups_done", progress_.groups_done},
            {"groups", progress_.groups},
            {"bytes", progress_.bytes}}},
          {"result", succeeded ? outcome_->value() : Json()},
          {"error", outcome_ ? ErrorJson(outcome_->status()) : Json()}};
}

// Ids start at random, so that a client that polls across a restart is not shown another's job.
Jobs::Jobs() : next_id_(std::uint64_t{std::random_device()()} * 1000 + 1) {}

Jobs::~Jobs() {
  for (const auto& job : jobs_) job->Abandon();
}

Result<std::shared_ptr<Job>> Jobs::Begin(std::string_view kind, NodeId node) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count_if(jobs_, &Job::running) >= kMaxRunningJobs) {
    return Status(StatusCode::kTooManyWaiters,
                  Cat(kMaxRunningJobs, " jobs are running already; wait for one of them"));
  }
  if (jobs_.size() == kRememberedJobs) {
    const auto ended = [](const auto& job) { return !job->running(); };
    jobs_.erase(std::prev(std::find_if(jobs_.rbegin(), jobs_.rend(), ended).base()));
  }
  return jobs_.emplace_front(std::make_shared<Job>(next_id_++, kind, node));
}

Result<Json> Jobs::Describe(std::uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto job = std::ranges::find(jobs_, id, &Job::id);
  if (job != jobs_.end()) return (*job)->Describe();
  return Status(StatusCode::kNotFound,
                Cat("there is no job ", id, "; the server forgets old ones, and all at a restart"));
}

Json Jobs::DescribeAll() const {
  const std::lock_guard lock(mutex_);
  Json all = Json::array();
  for (const auto& job : jobs_) all.push_back(job->Describe());
  return all;
}

}  // namespace synod::admin
