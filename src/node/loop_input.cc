// How work reaches the loop from other threads.
#include <algorithm>
#include <utility>

#include "node/loop.h"
#include "node/wire.h"

namespace synod {
namespace {

// A page of many tiny values would otherwise be mostly bookkeeping, in memory and on the wire.
constexpr InstanceId kMaxPageInstances = 8192;

}  // namespace

void Loop::Start() {
  runtime_.transport.Start(
      [this](NodeId via, Lane lane, Bytes frame) { OnFrame(via, lane, std::move(frame)); });
  runtime_.loop.Post([this] { strand_.Add([](Inbox&) { return true; }); });
}

void Loop::Halt() {
  if (context_.halted.exchange(true)) return;
  strand_.Halt();
  for (const std::unique_ptr<Group>& group : groups_) group->Abdicate();
  liveness_.SayGoodbye(runtime_.clock.Now());
  post_.Flush();
}

void Loop::OnFrame(NodeId via, Lane lane, Bytes frame) {
  std::optional<Envelope> envelope = DecodeFrame(frame);
  if (!envelope) {
    if (!warned_of_frame_.exchange(true)) {
      context_.reporter.Warning("dropping damaged frames from node ", via);
    }
    return;
  }
  if (envelope->to != context_.settings.self) {
    // One hop at most, so that no frame can go round in circles.
    if (envelope->from == via) runtime_.transport.Send(envelope->to, lane, {std::move(frame)});
    return;
  }
  strand_.Add([&](Inbox& inbox) {
    // Heartbeats have room of their own, so that a flood of values cannot cost a master its lease.
    const std::size_t limit =
        lane == Lane::kData ? queue_bytes_ : 2 * queue_bytes_ + kMaxDataFrameBytes;
    if (inbox.received_bytes >= limit) return false;
    inbox.received_bytes += sizeof(Inbox::Received) + frame.size();
    inbox.received.push_back({via, std::move(*envelope)});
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
  context_.reporter.Error("the log has failed, so this node stops leading and voting: ", why);
  log_failed_ = true;
  strand_.Add([](Inbox&) { return true; });
}

void Loop::Wake(GroupId group) {
  strand_.Add([&](Inbox& inbox) {
    inbox.woken.push_back(group);
    return true;
  });
}

// If the last proposals are not synced yet, OnSynced will start the round, under this same lock.
void Loop::WakeToPropose(GroupId group) {
  strand_.Add([&](Inbox& inbox) {
    inbox.woken.push_back(group);
    return synced_ >= last_proposal_;
  });
}

void Loop::StartRead(const PageRequest& request) {
  EntryRange range = request.range;
  range.last = std::min(range.last, range.first + kMaxPageInstances - 1);
  log_.Read(range, [this, request](Result<std::vector<Record>> records) {
    Page page{request.reader, request.range.first, std::vector<Value>()};
    if (records.ok()) {
      for (Record& record : records.value()) page.values.value().push_back(std::move(record.value));
    } else {
      page.values = records.status();
    }
    strand_.Add([&](Inbox& inbox) {
      inbox.pages.push_back({request.range.group, std::move(page)});
      return true;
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
