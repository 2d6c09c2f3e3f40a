#include "kv/store.h"

#include <algorithm>

#include "kv/record.h"
#include "kv/resp.h"
#include "kv/writes.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;

std::string Describe(const Item& item, Probe probe, Millis now) {
  if (probe == Probe::kValue) return ValueReply(item.value);
  if (probe == Probe::kExists) return IntegerReply(item.value ? 1 : 0);
  if (probe == Probe::kLength) return IntegerReply(item.value ? std::ssize(*item.value) : 0);
  if (!item.value) return IntegerReply(-2);
  if (item.deadline == kNever) return IntegerReply(-1);
  const Millis left = item.deadline - now;
  return IntegerReply(probe == Probe::kPttl ? left : left / 1000 + left % 1000 / 500);
}

}  // namespace

Result<std::string> Store::Execute(const synod::Command& command) {
  if (Status whole = shard_.CheckWhole(); !whole.ok()) return whole;
  if (shard_.full()) {
    if (Status flushed = shard_.Flush(); !flushed.ok()) return flushed;
  }
  const Result<Record> record = Decode(command.value);
  if (!record.ok()) return record.status();
  const Millis now = std::max(keys_.clock(), SinceEpoch(command.time));
  Result<std::string> reply = Apply(keys_, record.value(), now);
  if (!reply.ok()) return reply;
  keys_.SetClock(now);
  shard_.SetPosition(command.position);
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
  for (const Question& question : inquiry.questions) {
    value_bytes += Answer(question, now, findings);
    if (!findings.status.ok() || findings.needs) return {findings.status, findings.needs};
    reply_bytes += findings.replies.back().size();
    if (inquiry.limit && reply_bytes > *inquiry.limit) return {};
    if (!inquiry.limit && value_bytes > kAnswerBytes) break;
  }
  return findings;
}

std::size_t Store::Answer(const Question& question, Millis now, Findings& findings) const {
  if (question.probe == Probe::kStays) {
    const Result<bool> stays = keys_.Admits(question.key);
    findings.status = stays.status();
    if (!keys_.sealed()) findings.needs = Kind::kSeal;
    if (stays.ok()) findings.replies.push_back(IntegerReply(stays.value() ? 1 : 0));
    return 0;
  }
  const Result<Item> found = keys_.Find(question.key, keys_.clock());
  findings.status = found.status();
  if (!found.ok()) return 0;
  const Item& item = found.value();
  if (item.live_deadline() != kNever && item.deadline < now) {
    findings.needs = Kind::kSweep;
  } else {
    findings.replies.push_back(Describe(item, question.probe, now));
  }
  return item.value ? item.value->size() : 0;
}

bool Store::NeedsSweep(Millis now) {
  now = std::max(keys_.clock(), now);
  if (!shard_.CheckWhole().ok() || !keys_.Sweep(now, /*max_keys=*/0).ok()) return false;
  UpdateAgenda();
  return keys_.earliest() != kNever && keys_.earliest() < now;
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
  Status loaded = keys_.Load();
  UpdateAgenda();
  return loaded;
}

// What has expired is due at once, even if this node's clock is behind the group's.
void Store::UpdateAgenda() {
  Millis due = keys_.earliest();
  if (due != kNever && due < keys_.clock()) due = 0;
  if (std::exchange(on_agenda_, due) != due) agenda_->Set(group_, due);
}

}  // namespace kv
