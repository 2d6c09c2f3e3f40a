#include "node/backup/backups.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "node/backup/backup_writer.h"
#include "node/backup/export_server.h"

namespace synod {
namespace {

constexpr Duration kBackupRetry = std::chrono::milliseconds(20);

}  // namespace

struct Backups::Job {
  Job(const std::string& to, const Options& options, const Runtime& runtime)
      : directory(to), writer(to, options, runtime), patience(BackupPatience(options)) {}

  GroupId group() const { return groups.at(progress.groups_done); }

  const std::string directory;
  BackupWriter writer;
  const Duration patience;
  std::vector<GroupId> groups;
  BackupCallback done;
  std::shared_ptr<std::function<void(const BackupProgress&)>> on_progress;
  Time deadline;
  BackupProgress progress;

  // Of the group that is being copied, if `in_group`.
  bool in_group = false;
  bool has_base = false;  // Its checkpoint is in the backup, or it needs none.
  NodeId source;          // Zero between exports.
  routing::Export exported;
  Time patient_until;  // Until when it is asked for again after a failure.
};

Backups::Backups(ClusterManager& cluster) : cluster_(cluster), env_(cluster.env()) {}

Backups::~Backups() = default;

void Backups::Start(const std::string& directory, BackupCallback done,
                    const BackupOptions& options) {
  MutexLock lock(mutex_);
  Status refusal = closed_;
  if (refusal.ok() && job_) {
    refusal = Error(StatusCode::kTooManyWaiters, "a backup to ", job_->directory, " is under way");
  }
  if (!refusal.ok()) {
    lock.Unlock();
    return env_.node.notifier.Refuse(std::move(done), std::move(refusal));
  }
  job_ = std::make_unique<Job>(directory, env_.node.options, env_.node.runtime);
  Job& job = *job_;
  job.done = std::move(done);
  job.on_progress = std::make_shared<decltype(options.on_progress)>(options.on_progress);
  job.deadline = After(env_.Now(), options.timeout);
  lock.Unlock();
  Then(job, [this, &job] { return ListGroups(job); });
}

// A step either fails or arranges for the next. Once the node has halted, Close ends the job.
void Backups::Then(Job& job, Function<Status()> step) {
  if (env_.node.halted) return;
  env_.node.runtime.snapshots.Post([this, &job, step = std::move(step)]() mutable {
    if (env_.node.halted) return;
    const Status status = env_.Now() < job.deadline
                              ? step()
                              : Status(StatusCode::kDeadlineExceeded, "the backup timed out");
    if (status.ok()) return;
    EndExport(job);
    End(status);
  });
}

AnswerCallback Backups::Then(Job& job, Status (Backups::*step)(Job&, const Answer&)) {
  return [this, &job, step](Answer answer) {
    Then(job,
         [this, &job, step, answer = std::move(answer)] { return (this->*step)(job, answer); });
  };
}

Status Backups::ListGroups(Job& job) {
  const auto fail = [this, &job](const Result<ChangeProgress>& end) {
    Then(job, [why = end.status()] { return why; });
  };
  const auto listing =
      cluster_.Begin(std::min(job.patience, job.deadline - env_.Now()), nullptr, fail);
  listing->WithCensus([this, &job](const Census& census) {
    std::vector<GroupId> groups;
    groups.reserve(census.groups.size());
    for (const auto& [id, group] : census.groups) groups.push_back(id);
    Then(job,
         [this, &job, groups = std::move(groups), complete = census.CheckComplete()]() mutable {
           SYNOD_RETURN_IF_ERROR(complete);
           job.groups = std::move(groups);
           job.progress.groups = job.groups.size();
           SYNOD_RETURN_IF_ERROR(job.writer.Open());
           return NextGroup(job);
         });
  });
  return Status::Ok();
}

Status Backups::NextGroup(Job& job) {
  job.in_group = job.progress.groups_done < job.progress.groups;
  Report(job);
  if (!job.in_group) {
    SYNOD_RETURN_IF_ERROR(job.writer.Finish());
    End(Status::Ok());
    return Status::Ok();
  }
  job.has_base = false;
  job.patient_until = env_.Now() + job.patience;
  return BeginExport(job);
}

// Writing a checkpoint may take long, but finding a member may not.
Status Backups::BeginExport(Job& job) {
  const auto begin = [this, &job](const Answer& located) {
    if (!located.status.ok()) return Then(job, &Backups::OnExport)(located);
    Then(job, [this, &job] {
      routing::Request request;
      request.mutable_begin_export()->set_directory(job.writer.checkpoint_directory());
      SYNOD_RETURN_IF_ERROR(job.has_base ? Status::Ok() : job.writer.DropCheckpoint(job.group()));
      // A second checkpoint must not take the place of the one that counts.
      if (job.has_base) request.mutable_begin_export()->set_directory("");
      env_.routing.CallGroup(job.group(), std::move(request), {}, job.deadline - env_.Now(),
                             Then(job, &Backups::OnExport));
      return Status::Ok();
    });
  };
  const GroupPin own = env_.groups.PinLiving(job.group());
  if (own != nullptr && own->Refusal().ok()) {
    begin({});
  } else {
    env_.routing.CallGroup(job.group(), {}, {}, std::min(job.patience, job.deadline - env_.Now()),
                           begin);
  }
  return Status::Ok();
}

Status Backups::OnExport(Job& job, const Answer& answer) {
  if (answer.status.code() == StatusCode::kUnknownGroup && !job.has_base) {
    ++job.progress.groups_done;  // It has been destroyed meanwhile.
    return NextGroup(job);
  }
  // A backup's calls share their budget with the users'.
  if (!answer.status.ok())
    return answer.status.overloaded() ? Retry(job, answer.status) : answer.status;
  job.source = answer.from;
  job.exported = answer.response.exported();
  if (!job.has_base) {
    SYNOD_RETURN_IF_ERROR(
        job.writer.Begin(job.group(), Value(job.exported.manifest()), job.exported.in_place()));
  }
  return ReadNext(job);
}

Status Backups::ReadNext(Job& job) {
  routing::Request request;
  routing::Request::ReadExport& read = *request.mutable_read_export();
  read.set_id(job.exported.id());
  const std::optional<std::uint64_t> block = job.writer.next_block();
  if (!block && !std::exchange(job.has_base, true))
    SYNOD_RETURN_IF_ERROR(job.writer.EndCheckpoint());
  if (block) {
    read.set_block(*block);
  } else if (job.writer.mark().instance < job.exported.through()) {
    read.set_values_from(job.writer.mark().instance + 1);
  } else {
    EndExport(job);
    std::vector<Position> skipped;
    for (const wire::Position& position : job.exported.skipped())
      skipped.push_back(FromWire(position));
    SYNOD_RETURN_IF_ERROR(job.writer.End(FromWire(job.exported.members()), skipped));
    ++job.progress.groups_done;
    return NextGroup(job);
  }
  Report(job);
  env_.routing.CallNode(job.source, std::move(request), job.patience, Then(job, &Backups::OnRead));
  return Status::Ok();
}

// A member that fails, or that the group leaves, is replaced by another. Their values are the same.
Status Backups::OnRead(Job& job, const Answer& answer) {
  if (!answer.status.ok()) return Retry(job, answer.status);
  if (job.has_base && answer.body.size() == 0) {
    return Retry(job, Error(StatusCode::kTrimmed, "instance ", job.writer.mark().instance + 1,
                            " has left the log"));
  }
  job.patient_until = env_.Now() + job.patience;
  SYNOD_RETURN_IF_ERROR(job.has_base ? job.writer.AddValues(answer.body)
                                     : job.writer.AddBlock(answer.body));
  return ReadNext(job);
}

// This node's own damage does not pass.
Status Backups::Retry(Job& job, const Status& failure) {
  const bool lasts = job.source == env_.self() && failure.code() != StatusCode::kTrimmed;
  EndExport(job);
  if (lasts || env_.Now() >= job.patient_until) return failure;
  env_.node.runtime.snapshots.PostAfter(
      kBackupRetry, [this, &job] { Then(job, [this, &job] { return BeginExport(job); }); });
  return Status::Ok();
}

void Backups::EndExport(Job& job) {
  if (job.source == NodeId{}) return;
  routing::Request request;
  request.set_end_export(job.exported.id());
  env_.routing.CallNode(std::exchange(job.source, {}), std::move(request), job.patience,
                        [](const Answer&) {});
}

void Backups::Report(Job& job) {
  job.progress.bytes = job.writer.bytes();
  if (!*job.on_progress) return;
  Notifier& notifier = env_.node.notifier;
  notifier.Post([&notifier, tell = job.on_progress, progress = job.progress] {
    notifier.Call(*tell, progress);
  });
}

void Backups::End(const Status& why) {
  MutexLock lock(mutex_);
  std::unique_ptr<Job> job = std::move(job_);
  lock.Unlock();
  if (!job) return;
  Result<BackupProgress> result = job->progress;
  if (why.ok()) {
    env_.node.history.Add("backed up ", job->progress.groups, " groups to ", job->directory);
  } else {
    result = Error(why.code(), "the backup to ", job->directory, " failed",
                   job->in_group ? Text(" in group ", job->group()) : "", ": ", why.message());
    env_.node.reporter.Error(result.status().message());
  }
  BackupCallback done = std::move(job->done);
  job.reset();  // Unlocks the directory before the caller hears.
  Notifier& notifier = env_.node.notifier;
  notifier.Post([&notifier, done = std::move(done), result = std::move(result)]() mutable {
    notifier.Call(done, std::move(result));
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
