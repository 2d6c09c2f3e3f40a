#pragma once

#include "group/format/batch.h"
#include "group/group_env.h"

namespace synod {

struct GroupHost {
  const GroupEnv& env;
  const Messenger& messenger;
  GroupPin Pin(GroupId g) const { return env.scheduler.Pin(g); }
  void Wake(GroupId g) { env.scheduler.Wake(g); }
  void WakeToPropose(GroupId g) { env.scheduler.WakeToPropose(g); }
  void Post(GroupId g, Task t) { env.scheduler.Post(g, std::move(t)); }
  void Send(GroupId, NodeId to, GroupMessage m) { messenger.Send(to, std::move(m)); }
  void SaveCheckpoint(GroupId g, const CheckpointRecord& r, Task t) {
    env.log.SaveCheckpoint(g, r, std::move(t));
  }
  void SaveTrim(GroupId g, InstanceId i) { env.log.SaveTrim(g, i); }
  void SaveChosen(GroupId g, InstanceId f, std::vector<Value> v, Task t) {
    env.log.SaveChosen(g, f, std::move(v), std::move(t));
  }
  void SaveBase(GroupId g, const Mark& m) { env.log.SaveBase(g, m); }
  void SaveVetting(GroupId g, Vetting v, Task t) { env.log.SaveVetting(g, v, std::move(t)); }
  void SaveStateRecord(GroupId g, const StateRecord& r, Task t) {
    env.log.SaveStateRecord(g, r, std::move(t));
  }
  void ReadPage(GroupId g, InstanceId f, InstanceId l, PageDone d) {
    env.log.ReadPage(g, f, l, std::move(d));
  }
  std::uint64_t NextHeartbeat() const { return env.heartbeats.NextHeartbeat(); }
  void AwaitHeartbeat(GroupId g, std::uint64_t h) { env.heartbeats.AwaitHeartbeat(g, h); }
  void ReportOldCopy(std::string w) const { env.alarm.ReportOldCopy(std::move(w)); }
  void ReportFork(std::string w) const { env.alarm.ReportFork(std::move(w)); }
  void Publish(const Event& e) { env.events.Publish(e); }
};
struct GroupContext : GroupEnv {
  GroupContext(const GroupEnv& e, const Messenger& m) : GroupEnv(e), own{e, m} {}
  GroupHost own;
  GroupHost& host = own;
};

}  // namespace synod
