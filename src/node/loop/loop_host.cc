// What the groups ask of the loop during their turns.
#include <utility>

#include "node/loop/loop.h"

namespace synod {

void Loop::Send(GroupId group, NodeId to, GroupMessage message) {
  post_.Send(to, {group, running_->version(), std::move(message)});
}

void Loop::SaveOutput(GroupId group, Output& output, InstanceId stored) {
  TakeRecords(group, output, records_);
  if (output.sync != 0) {
    syncs_.push_back({0, group, output.sync, stored, Pin(group)});
    ++unwritten_syncs_;
  }
}

void Loop::SaveCheckpoint(GroupId group, const CheckpointRecord& record, Task on_synced) {
  records_.push_back(CheckpointAsRecord(group, record));
  AfterSync(group, std::move(on_synced));
}

void Loop::SaveChosen(GroupId group, InstanceId from, std::vector<Value> values, Task on_synced) {
  for (Value& value : values) records_.push_back(ChosenRecord(group, from++, std::move(value)));
  AfterSync(group, std::move(on_synced));
}

void Loop::SaveBase(GroupId group, const Mark& mark) {
  records_.push_back(BaseRecord(group, mark));
}

void Loop::SaveVetting(GroupId group, Vetting vetting, Task on_synced) {
  records_.push_back(VettingRecord(group, vetting));
  if (on_synced) AfterSync(group, std::move(on_synced));
}

void Loop::SaveStateRecord(GroupId group, const StateRecord& record, Task on_synced) {
  records_.push_back(StateAsRecord(group, record));
  AfterSync(group, std::move(on_synced));
}

void Loop::AfterSync(GroupId group, Task task) {
  syncs_.push_back({0, group, 0, 0, Pin(group), std::move(task)});
  ++unwritten_syncs_;
}

void Loop::ReportOldCopy(std::string why) {
  PostChore([this, why = std::move(why)] { guard_.MarkOldCopy(why); });
}

void Loop::ReportFork(std::string why) {
  PostChore([this, why = std::move(why)] { guard_.MarkForked(why); });
}

void Loop::SaveTrim(GroupId group, InstanceId through) {
  records_.push_back({RecordKind::kTrim, group, through, {}});
}

void Loop::ReadPage(GroupId group, InstanceId from, InstanceId last, PageDone done) {
  page_requests_.push_back({{group, from, last, runtime_.tuning.page_bytes}, std::move(done)});
}

void Loop::AwaitHeartbeat(GroupId group, std::uint64_t heartbeat) {
  liveness_.HurryHeartbeat(heartbeat);
  awaiting_heartbeat_.Add(group);
}

void Loop::SetQuorum(GroupId group, const Membership* membership, bool with_former) {
  quorums_.Set(group, membership, with_former);
  quorums_changed_ = true;
}

}  // namespace synod
