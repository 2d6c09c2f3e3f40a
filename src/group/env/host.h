#pragma once

#include "base/serial_executor.h"
#include "group/calls/call_queue.h"
#include "group/env/budgets.h"
#include "group/env/cluster_identity.h"
#include "group/env/directory_alarm.h"
#include "group/env/disk_usage.h"
#include "group/env/event_sink.h"
#include "group/env/group_counts.h"
#include "group/env/group_log.h"
#include "group/env/heartbeats.h"
#include "group/env/lease_grants.h"
#include "group/env/limiters.h"
#include "group/env/machine_factory.h"
#include "group/env/messenger.h"
#include "group/env/node_view.h"
#include "group/env/peer_clocks.h"
#include "group/env/proposal_admission.h"
#include "group/env/repair_counter.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/env/software_table.h"
#include "group/format/batch.h"

namespace synod {

class GroupHost : public Scheduler,
                  public GroupLog,
                  public MessageSink,
                  public Heartbeats,
                  public ProposalAdmission,
                  public DirectoryAlarm,
                  public EventSink {
 public:
  using MessageSink::Send;
  virtual void Send(GroupId group, NodeId to, GroupMessage message) = 0;
};

struct GroupContext {
  GroupHost& host;
  const NodeView& peers;
  const LeaseGrants& grants;
  const SoftwareTable& software;
  const PeerClocks& peer_clocks;
  const Services services;
  RepairCounter& repairs;
  SerialExecutor digests;
  const MachineFactory factory;
  GroupSettings settings;
  Budgets budgets;
  Limiters limiters;
  ClusterIdentity cluster;
  const CallQueueEnv queue_env{services, host, budgets.calls, budgets.answers};
  DiskUsage disk{};
  GroupCounts counts{};
  Output output{};  // Empty whenever no group is running.
};

}  // namespace synod
