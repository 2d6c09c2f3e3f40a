#include "node/backup/export_server.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/coding.h"
#include "base/text.h"
#include "group/checkpoint/remove_later.h"
#include "node/routing/replica_calls.h"

namespace synod {
namespace {

constexpr InstanceId kExportPageInstances = 8192;

Answer PageOf(const Result<std::vector<Record>>& entries) {
  if (!entries.ok()) return entries.status();
  std::string page;
  for (const Record& entry : entries.value()) {
    PutVarint(page, entry.value.size());
    page += entry.value.view();
  }
  Answer answer;
  answer.body = Value(std::move(page));
  return answer;
}

}  // namespace

ExportServer::ExportServer(Routing& routing, Log& log) : env_(routing.env()), log_(log) {
  using Call = CallServer::Call;
  CallServer& server = routing.server();
  server.Handle(routing::Request::kBeginExport, [this](const Call& call, AnswerCallback respond) {
    Begin(call, std::move(respond));
  });
  server.Handle(routing::Request::kReadExport, [this](const Call& call, AnswerCallback respond) {
    Read(call.request.read_export(), std::move(respond));
  });
  server.Handle(routing::Request::kEndExport, [this](const Call& call, AnswerCallback respond) {
    End(call.request.end_export());
    respond({});
  });
}

Duration ExportServer::patience() const { return BackupPatience(env_.node.options); }

// The read makes the replica hold all that has succeeded, on any node, before the backup began.
void ExportServer::Begin(const CallServer::Call& call, AnswerCallback respond) {
  Result<GroupPin> group = ServingReplica(env_, call.group);
  if (!group.ok()) return respond(group.status());
  MutexLock lock(mutex_);
  const std::uint64_t id = HashNumber(++last_id_, env_.settings().start.value());
  // No other node says where this one writes.
  ExportPlace place{call.request.begin_export().directory()};
  place.is_copy = call.from != env_.self() || place.directory.empty();
  if (place.is_copy) place.directory = Text(env_.settings().checkpoint_directory, "/export-", id);
  const Time deadline = After(env_.Now(), call.timeout);
  sessions_[id] = {group.value(), place.is_copy ? place.directory : "",
                   After(deadline, env_.settings().retry)};
  lock.Unlock();
  auto save = [this, id, pin = group.value(), place = std::move(place), deadline,
               respond = std::move(respond)](const Result<std::string>& read) mutable {
    if (!read.ok()) return respond(OnSaved(id, read.status()));
    if (!place.is_copy) return Save(id, *pin, std::move(place), deadline, std::move(respond));
    env_.node.runtime.transfers.Post([this, id, pin, place = std::move(place), deadline,
                                      respond = std::move(respond)]() mutable {
      const Status made =
          CreateCheckpointDirectory(env_.node.runtime.files, place.directory, /*bytes=*/0);
      if (!made.ok()) return respond(OnSaved(id, made));
      Save(id, *pin, std::move(place), deadline, std::move(respond));
    });
  };
  group.value()->Read({.smid = {},
                       .visitor = nullptr,
                       .done = std::move(save),
                       .deadline = std::min(deadline, env_.Now() + patience()),
                       .log_suffices = true},
                      Consistency::kLinearizable);
}

void ExportServer::Save(std::uint64_t id, GroupApi& group, ExportPlace place, Time deadline,
                        AnswerCallback respond) {
  group.ExportTo(
      std::move(place),
      [this, id, respond = std::move(respond)](const Result<Export>& exported) mutable {
        respond(OnSaved(id, exported));
      },
      deadline - env_.Now());
}

Answer ExportServer::OnSaved(std::uint64_t id, const Result<Export>& exported) {
  MutexLock lock(mutex_);
  Session& session = sessions_.at(id);
  const GroupPin group = session.group;
  const bool is_copy = !session.scratch.empty();
  Status failure = exported.ok() ? exported.value().failure : exported.status();
  if (failure.ok()) session.exported = exported.value();
  session.expires = env_.Now() + patience();
  lock.Unlock();
  const GroupStatus status = group->status();
  if (failure.ok()) failure = group->Refusal();
  if (!failure.ok()) {
    End(id);
    if (!is_copy || !exported.ok() || failure.code() != StatusCode::kOverBudget) return failure;
    // So that another member is tried.
    return Error(StatusCode::kGroupStopped, "node ", env_.self(),
                 " has no room for a copy of group ", group->id(),
                 ". Take the backup on one of its members, or free some");
  }
  Watch(id, /*delay=*/{});
  Answer answer;
  routing::Export& out = *answer.response.mutable_exported();
  out.set_id(id);
  const Export& saved = exported.value();
  if (saved.checkpoint) out.set_manifest(std::string(saved.checkpoint->encoded().view()));
  out.set_in_place(saved.in_place && !is_copy);
  out.set_through(saved.through);
  *out.mutable_members() = ToWire(status.members);
  for (const Position position : status.skipped_commands) *out.add_skipped() = ToWire(position);
  return answer;
}

void ExportServer::Read(const routing::Request::ReadExport& request, AnswerCallback respond) {
  MutexLock lock(mutex_);
  const auto found = sessions_.find(request.id());
  if (found == sessions_.end()) {
    lock.Unlock();
    return respond(Error(StatusCode::kNotReady, "node ", env_.self(), " has given the export up"));
  }
  found->second.expires = env_.Now() + patience();
  const Session session = found->second;
  lock.Unlock();
  if (!request.has_block()) {
    const InstanceId first = request.values_from();
    const InstanceId last = std::min(session.exported.through, first + kExportPageInstances);
    if (first == 0 || first > last) return respond({});
    return log_.Read(
        {env_.loop.log_ids().LogOf(session.group->id()), first, last, env_.settings().page_bytes},
        [respond = std::move(respond)](const Result<std::vector<Record>>& entries) mutable {
          respond(PageOf(entries));
        });
  }
  env_.node.runtime.transfers.Post([this, checkpoint = session.exported.checkpoint,
                                    block = request.block(),
                                    respond = std::move(respond)]() mutable {
    if (checkpoint == nullptr || block >= checkpoint->block_count()) {
      return respond(Error(StatusCode::kNotFound, "the export has no block ", block));
    }
    Result<Value> data = checkpoint->ReadBlock(env_.node.runtime.files, block);
    Answer answer(data.status());
    if (data.ok()) answer.body = std::move(data).value();
    respond(std::move(answer));
  });
}

// A session pins its replica, which cannot be freed if it leaves meanwhile.
void ExportServer::Watch(std::uint64_t id, Duration delay) {
  env_.node.runtime.transfers.PostAfter(delay, [this, id] {
    MutexLock lock(mutex_);
    const auto session = sessions_.find(id);
    if (session == sessions_.end()) return;
    const Duration left =
        std::min(session->second.expires, session->second.given_up_by) - env_.Now();
    lock.Unlock();
    left > Duration{} ? Watch(id, left) : End(id);
  });
}

// What a crash leaves behind is removed at the next start, like any checkpoint that nothing names.
void ExportServer::End(std::uint64_t id) {
  MutexLock lock(mutex_);
  auto session = sessions_.extract(id);
  lock.Unlock();
  if (session.empty() || session.mapped().scratch.empty()) return;
  RemoveLater(env_.node.services, env_.settings(), std::move(session.mapped().scratch));
}

}  // namespace synod
