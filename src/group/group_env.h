#pragma once

#include "base/serial_executor.h"
#include "group/calls/call_queue.h"
#include "group/calls/committer_table.h"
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

namespace synod {

// What a Group is built from. Only constructors take this, and hand each part of the group the few
// pieces that the part uses. They last while the group can run. Its destructor may use only those
// of the whole node and the limiters, since a loop destroys the others first.
struct GroupEnv {
  // Of the whole node, and thread-safe.
  const Services& services;
  Budgets& budgets;
  const MachineFactory& factory;
  SerialExecutor& digests;  // Hashes one state machine at a time.
  RepairCounter& repairs;
  EventSink& events;
  DirectoryAlarm& alarm;
  const LeaseGrants& grants;
  const PeerClocks& peer_clocks;

  // Of the whole node, and used only in rounds.
  const NodeView& peers;
  const SoftwareTable& software;
  const ClusterIdentity& cluster;
  DiskUsage& disk;
  GroupCounts& counts;

  // Of the loop that runs the group.
  const GroupSettings& settings;
  Scheduler& scheduler;
  const CallQueueEnv& queue_env;
  CommitterTable& committers;
  GroupLog& log;
  MessageSink& network;
  Heartbeats& heartbeats;
  ProposalAdmission& admission;
  Limiters& limiters;
  Output& output;  // The effects of the turn under way. Empty between turns.
};

}  // namespace synod
