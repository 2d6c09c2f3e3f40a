#include "node/backup/backups.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "node/backup/backup_writer.h"

namespace synod {
namespace {

// A group without a majority fails the backup well before its deadline.
constexpr int kBackupReadLeases = 10;
constexpr Duration kShortestBackupRead = std::chrono::seconds(30);
constexpr Duration kBackupRetry = std::chrono::milliseconds(20);
constexpr InstanceId kBackupPageInstances = 8192;

}  // namespace

struct Backups::Job {
  Job(const std::string& to, const Options& options, const Runtime& runtime)
      : directory(to), writer(to, options, runtime) {}

  GroupApi& group() const {
    SYNOD_CHECK(progress.groups_done < groups.size());
    return *groups[progress.groups_done];
  }

  const std::string directory;
  BackupWriter writer;
  std::vector<GroupPin> groups;
  Log* log = nullptr;
  BackupCallback done;
  std::shared_ptr<std::function<void(const BackupProgress&)>> on_progress;
  Time deadline;
  BackupProgress progress;

  // Of the group that is being copied, if `in_group`.
  bool in_group = false;
  GroupMembers members;
  std::vector<Position> skipped;
  InstanceId through = 0;  // The last instance to copy.
  Time patient_until;      // Until when a busy group is asked again.
};

Backups::Backups(const Options& options, const Runtime& runtime, Notifier& notifier,
                 const Reporter& reporter, const std::atomic<bool>& halted)
    : options_(options),
      runtime_(runtime),
      notifier_(notifier),
      reporter_(reporter),
      halted_(halted) {}

Backups::~Backups() = default;

void Backups::Start(const std::string& directory, std::vector<GroupPin> groups, Log& log,
                    BackupCallback done, const BackupOptions& options) {
  MutexLock lock(mutex_);
  Status refusal = closed_;
  if (refusal.ok() && job_) {
    refusal = Error(StatusCode::kTooManyWaiters, "a backup to ", job_->directory, " is under way");
  } else if (refusal.ok() && groups.empty()) {
    refusal = {StatusCode::kNotMember, "this node is a member of no group"};
  }
  if (!refusal.ok()) {
    lock.Unlock();
    return notifier_.Refuse(std::move(done), std::move(refusal));
  }
  job_ = std::make_unique<Job>(directory, options_, runtime_);
  Job& job = *job_;
  job.progress.groups = groups.size();
  job.groups = std::move(groups);
  job.log = &log;
  job.done = std::move(done);
  job.on_progress = std::make_shared<decltype(options.on_progress)>(options.on_progress);
  job.deadline = After(runtime_.clock.Now(), options.timeout);
  lock.Unlock();
  Then(job, [this, &job] {
    SYNOD_RETURN_IF_ERROR(job.writer.Open());
    return NextGroup(job);
  });
}

// A step either fails or arranges for the next. If the executor has stopped, Close ends the job.
void Backups::Then(Job& job, Function<Status()> step) {
  runtime_.snapshots.Post([this, &job, step = std::move(step)]() mutable {
    if (halted_) return;
    const Status status = runtime_.clock.Now() < job.deadline
                              ? step()
                              : Status(StatusCode::kDeadlineExceeded, "the backup timed out");
    if (!status.ok()) End(status);
  });
}

Status Backups::NextGroup(Job& job) {
  job.in_group = job.progress.groups_done < job.progress.groups;
  Report(job);
  if (!job.in_group) {
    SYNOD_RETURN_IF_ERROR(job.writer.Finish());
    End(Status::Ok());
    return Status::Ok();
  }
  const Duration patience =
      std::max<Duration>(kShortestBackupRead, kBackupReadLeases * options_.lease);
  job.patient_until = std::min(job.deadline, runtime_.clock.Now() + patience);
  return CatchUp(job);
}

Status Backups::CatchUp(Job& job) {
  PendingRead read{
      .smid = {},
      .visitor = nullptr,
      .done =
          [this, &job](const Result<std::string>& answer) {
            Then(job, [this, &job, read = answer.status()] { return OnCurrent(job, read); });
          },
      .deadline = job.patient_until,
      .log_suffices = true};
  if (const Status refusal = job.group().Refusal(); !refusal.ok()) {
    Then(job, [this, &job, refusal] { return SkipIfDestroyed(job, refusal); });
    return Status::Ok();
  }
  job.group().Read(std::move(read), Consistency::kLinearizable);
  return Status::Ok();
}

Status Backups::OnCurrent(Job& job, const Status& read) {
  if (!read.ok()) return RetryIfBusy(job, read);
  job.group().ExportTo(
      job.writer.checkpoint_directory(),
      [this, &job](Result<Export> exported) {
        Then(job, [this, &job, exported = std::move(exported)] { return OnExport(job, exported); });
      },
      job.deadline - runtime_.clock.Now());
  return Status::Ok();
}

Status Backups::OnExport(Job& job, const Result<Export>& exported) {
  if (!exported.ok()) return RetryIfBusy(job, exported.status());
  if (!exported.value().failure.ok()) return SkipIfDestroyed(job, exported.value().failure);
  GroupStatus status = job.group().status();
  job.members = std::move(status.members);
  job.skipped = std::move(status.skipped_commands);
  if (job.members.voters.empty()) return SkipIfDestroyed(job, Destroyed(job.group().id()));
  job.through = exported.value().through;
  SYNOD_RETURN_IF_ERROR(job.writer.Begin(job.group().id(), exported.value(), halted_));
  return CopyValues(job);
}

Status Backups::CopyValues(Job& job) {
  const InstanceId first = job.writer.mark().instance + 1;
  if (first > job.through) {
    SYNOD_RETURN_IF_ERROR(job.writer.End(job.members, job.skipped));
    ++job.progress.groups_done;
    return NextGroup(job);
  }
  Report(job);
  job.log->Read({job.group().id(), first, std::min(job.through, first + kBackupPageInstances),
                 runtime_.tuning.page_bytes},
                [this, &job](Result<std::vector<Record>> page) {
                  Then(job, [this, &job, page = std::move(page)]() mutable {
                    SYNOD_RETURN_IF_ERROR(page.status());
                    SYNOD_RETURN_IF_ERROR(job.writer.AddValues(std::move(page).value()));
                    return CopyValues(job);
                  });
                });
  return Status::Ok();
}

// A backup's calls share their budget with the users'.
Status Backups::RetryIfBusy(Job& job, const Status& failure) {
  const bool busy =
      failure.code() == StatusCode::kOverBudget || failure.code() == StatusCode::kTooManyWaiters;
  if (!busy || runtime_.clock.Now() >= job.patient_until) return SkipIfDestroyed(job, failure);
  runtime_.snapshots.PostAfter(kBackupRetry,
                               [this, &job] { Then(job, [this, &job] { return CatchUp(job); }); });
  return Status::Ok();
}

Status Backups::SkipIfDestroyed(Job& job, const Status& failure) {
  if (failure.code() != StatusCode::kUnknownGroup || !job.group().status().members.voters.empty()) {
    return failure;
  }
  ++job.progress.groups_done;
  return NextGroup(job);
}

void Backups::Report(Job& job) {
  job.progress.bytes = job.writer.bytes();
  if (!*job.on_progress) return;
  notifier_.Post(
      [this, tell = job.on_progress, progress = job.progress] { notifier_.Call(*tell, progress); });
}

void Backups::End(const Status& why) {
  MutexLock lock(mutex_);
  std::unique_ptr<Job> job = std::move(job_);
  lock.Unlock();
  if (!job) return;
  Result<BackupProgress> result = job->progress;
  if (why.ok()) {
    reporter_.Info("backed up ", job->progress.groups, " groups to ", job->directory);
  } else {
    result = Error(why.code(), "the backup to ", job->directory, " failed",
                   job->in_group ? Text(" in group ", job->group().id()) : "", ": ", why.message());
    reporter_.Error(result.status().message());
  }
  BackupCallback done = std::move(job->done);
  job.reset();  // Unlocks the directory before the caller hears.
  notifier_.Post([this, done = std::move(done), result = std::move(result)]() mutable {
    notifier_.Call(done, std::move(result));
  });
}

void Backups::Close(const Status& why) {
  {
    const MutexLock lock(mutex_);
    closed_ = why;
  }
  End(why);
}

}  // namespace synod
