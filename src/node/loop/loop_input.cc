// How work reaches the loop from other threads.
#include <algorithm>
#include <utility>

#include "node/loop/loop.h"
#include "node/wire/wire.h"

namespace synod {
namespace {

// A page of many tiny values would otherwise be mostly bookkeeping, in memory and on the wire.
constexpr InstanceId kMaxPageInstances = 8192;

Result<std::vector<Value>> ValuesOf(const EntryRange& range, Result<std::vector<Record>> records) {
  if (!records.ok()) return records.status();
  if (records.value().empty()) {
    return Error(StatusCode::kCorruption, "instance ", range.first, " is missing from the log");
  }
  std::vector<Value> values;
  values.reserve(records.value().size());
  for (Record& record : records.value()) values.push_back(std::move(record.value));
  return values;
}

}  // namespace

void Loop::Start() {
  runtime_.transport.Start(
      [this](NodeId via, Lane lane, Bytes frame) { OnFrame(via, lane, std::move(frame)); });
  runtime_.loop.Post([this] { strand_.Add([](Inbox&) { return true; }); });
  if (context_.services.meter.on()) runtime_.notifier.Post([this] { RecordGauges(); });
}

void Loop::Halt() {
  if (halted_.exchange(true)) return;
  strand_.Halt();
  for (Group* group : groups_.All()) group->Abdicate();
  liveness_.SayGoodbye(runtime_.clock.Now());
  post_.Flush();
  directory_keeper_.Close();
}

void Loop::OnFrame(NodeId via, Lane lane, Bytes frame) {
  std::optional<Envelope> envelope = DecodeFrame(frame);
  if (!envelope) {
    if (!warned_of_frame_.exchange(true)) {
      context_.services.reporter.Warning("dropping damaged frames from node ", via);
    }
    return;
  }
  if (envelope->to != context_.settings.self) {
    // Its first place in the list counts, so that no frame can go round in circles.
    const std::vector<NodeId>& relays = envelope->relays;
    const auto here = std::ranges::find(relays, context_.settings.self);
    if (here != relays.end() && via == (here == relays.begin() ? envelope->from : here[-1])) {
      // Rare: a frame is relayed.
      runtime_.transport.Send(here + 1 == relays.end() ? envelope->to : here[1], lane,
                              {std::move(frame)});
    }
    return;
  }
  strand_.Add([&](Inbox& inbox) {
    // Heartbeats have room of their own, so that a flood of values cannot cost a master its lease.
    const std::size_t limit =
        lane == Lane::kData ? queue_bytes_ : 2 * queue_bytes_ + kMaxDataFrameBytes;
    if (inbox.received_bytes >= limit) return false;
    inbox.received_bytes += sizeof(Envelope) + frame.size();
    inbox.received.push_back(std::move(*envelope));
    return true;
  });
}

void Loop::OnSynced(Ticket ticket) {
  strand_.Add([&](Inbox&) {
    synced_ = std::max<Ticket>(synced_, ticket);
    return true;
  });
}

void Loop::OnLogFailure(const Status& why) {
  context_.services.reporter.Error(
      "the log has failed, so this node neither leads nor votes until it is reopened: ", why);
  disk_.SetFailure(why);
  if (why.code() == StatusCode::kCorruption && !alone_) damage_.Report(why);
  strand_.Add([](Inbox&) { return true; });
}

void Loop::OnLogRecovery() {
  context_.services.reporter.Warning("the log has been reopened and checked");
  disk_.SetFailure(Status::Ok());
  strand_.Add([](Inbox&) { return true; });
}

void Loop::OnLogUsage(LogUsage usage) {
  disk_.SetUsage(usage);
  strand_.Add([&](Inbox& inbox) {
    inbox.usage = std::move(usage);
    return true;
  });
}

void Loop::OnLogDamage(GroupId group, InstanceId instance, const Status& why) {
  PostChore([this, group, instance, why] {
    if (Group* found = Find(group)) {
      found->OnDamaged(instance, why);
      ScheduleFull(group);
    }
  });
}

Status Loop::TrustDirectory() {
  std::unique_lock lock(snapshot_mutex_);
  const Status standing = snapshot_.directory;
  lock.unlock();
  if (standing.code() == StatusCode::kNotMember || standing.code() == StatusCode::kCorruption) {
    return Error(StatusCode::kInvalidArgument,
                 "the directory cannot be trusted: ", standing.message());
  }
  PostChore([this] { guard_.Trust(); });
  return Status::Ok();
}

void Loop::WhenFounded(Task done) {
  strand_.Add([&](Inbox& inbox) {
    inbox.on_founded = std::move(done);
    return true;
  });
}

void Loop::PostChore(Task chore) {
  strand_.Add([&](Inbox& inbox) {
    inbox.chores.push_back(std::move(chore));
    return true;
  });
}

void Loop::SetTrimmingPaused(bool paused) {
  live_.trimming_paused = paused;
  strand_.Add([](Inbox& inbox) { return inbox.wake_all = true; });
}

void Loop::SetMasterPriority(std::uint32_t priority) {
  priority_ = priority;
  strand_.Add([](Inbox&) { return true; });
}

void Loop::HandOverAll(Task done) {
  strand_.Add([&](Inbox& inbox) {
    inbox.on_handed_over = std::move(done);
    return true;
  });
}

void Loop::Post(GroupId group, Task task) {
  strand_.Add([&](Inbox& inbox) {
    inbox.posted.push_back({group, std::move(task), Pin(group)});
    return true;
  });
}

void Loop::Wake(GroupId group) {
  strand_.Add([&](Inbox& inbox) {
    inbox.woken.push_back(group);
    return true;
  });
}

// If the last proposals are not synced yet, OnSynced will start the round, under this same lock. If
// values are held, Pace will.
void Loop::WakeToPropose(GroupId group) {
  strand_.Add([&](Inbox& inbox) {
    inbox.proposing.push_back(group);
    return synced_ >= last_proposal_ && !held_;
  });
}

void Loop::StartRead(PageRequest request) {
  EntryRange range = request.range;
  range.last = std::min(range.last, range.first + kMaxPageInstances - 1);
  log_.Read(range, [this, range, pin = Pin(range.group),
                    done = std::move(request.done)](Result<std::vector<Record>> records) mutable {
    Post(range.group, [this, range, done = std::move(done),
                       values = ValuesOf(range, std::move(records))]() mutable {
      if (values.status().code() == StatusCode::kCorruption) {
        Find(range.group)->OnDamaged(range.first, values.status());
      }
      done(std::move(values));
    });
  });
}

// A timer that is already set for no later will do.
void Loop::SetTimer(Time now, Time due) {
  if (timer_due_ <= due) return;
  timer_due_ = due;
  runtime_.loop.PostAfter(due - now, [this, due] {
    strand_.Add([&](Inbox& inbox) {
      inbox.timer = std::max(inbox.timer, due);
      return true;
    });
  });
}

}  // namespace synod
