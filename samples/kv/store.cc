#include "kv/store.h"

#include <algorithm>
#include <stdexcept>

#include "kv/describe.h"
#include "kv/exec.h"
#include "kv/record.h"
#include "kv/resp.h"
#include "kv/writes.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;

// Leaves no change behind unless the command was committed, whatever ends it.
class RollBackOnExit {
 public:
  explicit RollBackOnExit(Shard& shard) : shard_(shard) {}
  RollBackOnExit(const RollBackOnExit&) = delete;
  RollBackOnExit& operator=(const RollBackOnExit&) = delete;
  ~RollBackOnExit() { shard_.RollBack(); }

 private:
  Shard& shard_;
};

Result<std::string> ApplyAny(Keyspace& keys, std::string_view value, synod::Position position,
                             Millis now) {
  const Result<Record> record = Decode(value);
  if (!record.ok()) return record.status();
  const Record& command = record.value();
  if (command.kind == Kind::kWatch) return ApplyWatch(keys, command, position, now);
  return command.kind == Kind::kExec ? ApplyExec(keys, command, now) : Apply(keys, command, now);
}

}  // namespace

Result<std::string> Store::Execute(const synod::Command& command) {
  if (Status whole = shard_.CheckWhole(); !whole.ok()) return whole;
  if (shard_.full()) {
    if (Status flushed = shard_.Flush(); !flushed.ok()) return flushed;
  }
  const Millis now = std::max(keys_.clock(), SinceEpoch(command.time));
  const RollBackOnExit guard(shard_);
  Keyspace draft = keys_;
  Result<std::string> reply = ApplyAny(draft, command.value, command.position, now);
  // Trying again mends a fault of the disk, but not a record. Stopping tells the clients at once.
  if (const synod::StatusCode code = reply.status().code();
      code == synod::StatusCode::kUnsupported || code == synod::StatusCode::kInvalidArgument) {
    throw std::runtime_error(reply.status().message());
  }
  if (!reply.ok()) return reply;
  draft.SetClock(now);
  shard_.Commit(command.position);
  keys_ = std::move(draft);
  large_values_.Forget();
  UpdateAgenda();
  // Many groups may be in mid-instance at once. A failure here shows in the next call.
  if (shard_.full()) static_cast<void>(shard_.Flush());
  return reply;
}

Findings Store::Inquire(const Inquiry& inquiry) const {
  Findings findings{shard_.CheckWhole()};
  if (!findings.status.ok()) return findings;
  const Millis now = std::max(keys_.clock(), inquiry.now);
  std::size_t value_bytes = 0;
  std::size_t reply_bytes = 0;
  std::size_t answered = 0;
  for (const Question& question : inquiry.questions) {
    const std::size_t room = inquiry.limit - reply_bytes;
    if (question.probe == Probe::kValue && large_values_.SizeOf(question.key, now) > room) break;
    value_bytes += Answer(question, now, findings);
    if (!findings.status.ok() || findings.needs_sweep)
      return {findings.status, findings.needs_sweep};
    if (findings.replies.back().size() > room) break;
    reply_bytes += findings.replies.back().size();
    ++answered;
    if (!inquiry.all_or_none && value_bytes > kAnswerBytes) break;
  }
  const bool none = inquiry.all_or_none && answered < inquiry.questions.size();
  findings.replies.resize(none ? 0 : answered);
  return findings;
}

Result<std::string> Store::Query(std::string_view query) const {
  const Result<Inquiry> inquiry = DecodeInquiry(query);
  if (!inquiry.ok()) return inquiry.status();
  return EncodeFindings(Inquire(inquiry.value()));
}

std::size_t Store::Answer(const Question& question, Millis now, Findings& findings) const {
  const Result<Item> found = keys_.Find(question.key, keys_.clock());
  findings.status = found.status();
  if (!found.ok()) return 0;
  const Item& item = found.value();
  large_values_.Note(item);
  if (item.live_deadline() != kNever && item.deadline < now) {
    findings.needs_sweep = true;
  } else {
    findings.replies.push_back(Describe(item, question.probe, now));
  }
  return item.value ? item.value->size() : 0;
}

bool Store::NeedsSweep(Millis now) {
  now = std::max(keys_.clock(), now);
  if (!shard_.CheckWhole().ok() || !keys_.Sweep(now, /*max_keys=*/0).ok()) return false;
  UpdateAgenda();
  return NextSweep() != kNever && NextSweep() < now;
}

Result<synod::Position> Store::StoredPosition() {
  Result<synod::Position> position = shard_.LoadPosition();
  if (!position.ok()) return position;
  if (Status loaded = Load(); !loaded.ok()) return loaded;
  return position;
}

Status Store::Restore(synod::SnapshotReader& in) {
  if (Status restored = shard_.Restore(in); !restored.ok()) return restored;
  return Load();
}

Status Store::Load() {
  large_values_.Forget();
  Status loaded = keys_.Load();
  UpdateAgenda();
  return loaded;
}

Millis Store::NextSweep() {
  const Millis key = keys_.earliest();
  const Millis watch = keys_.watches().earliest();
  return key == kNever || (watch != kNever && watch < key) ? watch : key;
}

// What has expired is due at once, whatever the Sweeper takes the group's time to be.
void Store::UpdateAgenda() {
  Millis due = NextSweep();
  if (due != kNever && due < keys_.clock()) due = 0;
  if (std::exchange(on_agenda_, due) != due) agenda_->Set(group_, due);
}

}  // namespace kv
