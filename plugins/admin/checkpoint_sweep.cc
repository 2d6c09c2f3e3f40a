#include "checkpoint_sweep.h"

#include "words.h"

namespace synod::admin {
namespace {

// It reaches the node only from the request and from the node's callbacks, so the node is there.
class Sweep : public std::enable_shared_from_this<Sweep> {
 public:
  Sweep(PNode& node, std::shared_ptr<Job> job, std::chrono::nanoseconds timeout)
      : node_(node), job_(std::move(job)), deadline_(Clock::now() + timeout) {}

  // A refusal can call back inside the call, so only one caller at a time starts checkpoints.
  void Pump() {
    std::unique_lock lock(mutex_);
    if (std::exchange(pumping_, true)) return;
    while (started_ < groups_.size() && started_ - ended_ < kWindow && job_->running() &&
           Clock::now() < deadline_) {
      const GroupId group = groups_[started_++];
      lock.unlock();
      node_.CheckpointAsync(group,
                            [self = shared_from_this(), group](Result<Position> taken) {
                              self->Note(group, taken.status());
                              self->Pump();
                            },
                            {.timeout = deadline_ - Clock::now()});
      lock.lock();
    }
    pumping_ = false;
    job_->Advance({ended_, groups_.size(), 0});
    if (ended_ == started_ && job_->running()) job_->Finish(Outcome());
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t kWindow = 8;

  void Note(GroupId group, const Status& status) {
    const std::lock_guard lock(mutex_);
    ++ended_;
    const StatusCode code = status.code();
    const bool gone = code == StatusCode::kUnknownGroup || code == StatusCode::kNotMember;
    if (gone || code == StatusCode::kUnsupported) {
      ++skipped_;
    } else if (!status.ok() && failed_++ == 0) {
      first_failure_ = {code, Cat("group ", group, ": ", status.message())};
    }
  }

  Result<Json> Outcome() const {
    const std::size_t missing = failed_ + groups_.size() - ended_;
    if (missing == 0) return Json{{"groups", groups_.size()}, {"skipped", skipped_}};
    return Status(first_failure_.code(),
                  Cat(missing, " of ", groups_.size(), " groups took no checkpoint; ",
                      first_failure_.message()));
  }

  PNode& node_;
  const std::shared_ptr<Job> job_;
  const Clock::time_point deadline_;
  const std::vector<GroupId> groups_ = node_.ListGroups();

  std::mutex mutex_;
  bool pumping_ = false;
  std::size_t started_ = 0;
  std::size_t ended_ = 0;
  std::size_t skipped_ = 0;
  std::size_t failed_ = 0;
  Status first_failure_{StatusCode::kDeadlineExceeded, "the time ran out"};
};

}  // namespace

void SweepCheckpoints(PNode& node, std::shared_ptr<Job> job, std::chrono::nanoseconds timeout) {
  std::make_shared<Sweep>(node, std::move(job), timeout)->Pump();
}

}  // namespace synod::admin
