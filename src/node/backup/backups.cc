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

  GroupApi& group() const { return *groups[progress.groups_done]; }

  const std::string directory;
  BackupWriter writer;
  std::vector<GroupPin> groups;
  Log* log = nullptr;
  BackupCallback done;
  std::shared_ptr<std::function<void(const BackupProgress&)>> on_progress;
  Time deadline;
  BackupProgress progress;
  GroupMembers members;           // Of the present group.
  std::vector<Position> skipped;  // Likewise.
  InstanceId through = 0;         // Likewise.
  Time patient_until;             // Likewise.
  bool in_group = false;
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
  std::unique_lock lock(mutex_);
  Status refusal = closed_;
  if (refusal.ok() && job_) {
    refusal = Error(StatusCode::kTooManyWaiters, "a backup to ", job_->directory, " is under way");
  } else if (refusal.ok() && groups.empty()) {
    refusal = {StatusCode::kNotMember, "this node is a member of no group"};
  }
  if (!refusal.ok()) {
    lock.unlock();
    return notifier_.Refuse(std::move(done), std::move(refusal));
  }
  job_ = std::make_unique<Job>(directory, options_, runtime_);
  job_->progress.groups = groups.size();
  job_->groups = std::move(groups);
  job_->log = &log;
  job_->done = std::move(done);
  job_->on_progress = std::make_shared<decltype(options.on_progress)>(options.on_progress);
  job_->deadline = After(runtime_.clock.Now(), options.timeout);
  lock.unlock();
  Then([this] {
    SYNOD_RETURN_IF_ERROR(job_->writer.Open());
    return NextGroup();
  });
}

// A step either fails or arranges for the next. If the executor has stopped, Close ends the job.
void Backups::Then(Function<Status()> step) {
  runtime_.snapshots.Post([this, step = std::move(step)]() mutable {
    if (halted_) return;
    const Status status = runtime_.clock.Now() < job_->deadline
                              ? step()
                              : Status(StatusCode::kDeadlineExceeded, "the backup timed out");
    if (!status.ok()) End(status);
  });
}

Status Backups::NextGroup() {
  job_->in_group = job_->progress.groups_done < job_->progress.groups;
  Report();
  if (!job_->in_group) {
    SYNOD_RETURN_IF_ERROR(job_->writer.Finish());
    End(Status::Ok());
    return Status::Ok();
  }
  const Duration patience =
      std::max<Duration>(kShortestBackupRead, kBackupReadLeases * options_.lease);
  job_->patient_until = std::min(job_->deadline, runtime_.clock.Now() + patience);
  return CatchUp();
}

Status Backups::CatchUp() {
  PendingRead read{.smid = {},
                   .visitor = nullptr,
                   .done =
                       [this](const Result<std::string>& answer) {
                         Then([this, read = answer.status()] { return OnCurrent(read); });
                       },
                   .deadline = job_->patient_until,
                   .log_suffices = true};
  if (const Status refusal = job_->group().Refusal(); !refusal.ok()) {
    Then([this, refusal] { return SkipIfDestroyed(refusal); });
    return Status::Ok();
  }
  job_->group().Read(std::move(read), Consistency::kLinearizable);
  return Status::Ok();
}

Status Backups::OnCurrent(const Status& read) {
  if (!read.ok()) return RetryIfBusy(read);
  job_->group().ExportTo(
      job_->writer.checkpoint_directory(),
      [this](Result<Export> exported) {
        Then([this, exported = std::move(exported)] { return OnExport(exported); });
      },
      job_->deadline - runtime_.clock.Now());
  return Status::Ok();
}

Status Backups::OnExport(const Result<Export>& exported) {
  if (!exported.ok()) return RetryIfBusy(exported.status());
  if (!exported.value().failure.ok()) return SkipIfDestroyed(exported.value().failure);
  GroupStatus status = job_->group().status();
  job_->members = std::move(status.members);
  job_->skipped = std::move(status.skipped_commands);
  if (job_->members.voters.empty()) return SkipIfDestroyed(Destroyed(job_->group().id()));
  job_->through = exported.value().through;
  SYNOD_RETURN_IF_ERROR(job_->writer.Begin(job_->group().id(), exported.value(), halted_));
  return CopyValues();
}

Status Backups::CopyValues() {
  const InstanceId first = job_->writer.mark().instance + 1;
  if (first > job_->through) {
    SYNOD_RETURN_IF_ERROR(job_->writer.End(job_->members, job_->skipped));
    ++job_->progress.groups_done;
    return NextGroup();
  }
  Report();
  job_->log->Read({job_->group().id(), first, std::min(job_->through, first + kBackupPageInstances),
                   runtime_.tuning.page_bytes},
                  [this](Result<std::vector<Record>> page) {
                    Then([this, page = std::move(page)]() mutable {
                      SYNOD_RETURN_IF_ERROR(page.status());
                      SYNOD_RETURN_IF_ERROR(job_->writer.AddValues(std::move(page).value()));
                      return CopyValues();
                    });
                  });
  return Status::Ok();
}

// A backup's calls share their budget with the users'.
Status Backups::RetryIfBusy(const Status& failure) {
  const bool busy =
      failure.code() == StatusCode::kOverBudget || failure.code() == StatusCode::kTooManyWaiters;
  if (!busy || runtime_.clock.Now() >= job_->patient_until) return SkipIfDestroyed(failure);
  runtime_.snapshots.PostAfter(kBackupRetry, [this] { Then([this] { return CatchUp(); }); });
  return Status::Ok();
}

Status Backups::SkipIfDestroyed(const Status& failure) {
  if (failure.code() != StatusCode::kUnknownGroup ||
      !job_->group().status().members.voters.empty()) {
    return failure;
  }
  ++job_->progress.groups_done;
  return NextGroup();
}

void Backups::Report() {
  job_->progress.bytes = job_->writer.bytes();
  if (!*job_->on_progress) return;
  notifier_.Post([this, tell = job_->on_progress, progress = job_->progress] {
    notifier_.Call(*tell, progress);
  });
}

void Backups::End(const Status& why) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<Job> job = std::move(job_);
  lock.unlock();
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
    const std::lock_guard lock(mutex_);
    closed_ = why;
  }
  End(why);
}

}  // namespace synod
