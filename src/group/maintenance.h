#pragma once

#include <vector>

#include "group/apply/applier.h"
#include "group/apply/execution_guard.h"
#include "group/apply/replay_points.h"
#include "group/catchup/catch_up_server.h"
#include "group/catchup/checkpoint_receiver.h"
#include "group/catchup/log_replayer.h"
#include "group/checkpoint/checkpointer.h"
#include "group/checkpoint/log_reader.h"
#include "group/env/group_clock.h"
#include "group/group_env.h"
#include "group/repair/execution_supervisor.h"
#include "group/repair/rebuilder.h"
#include "group/repair/replica_comparer.h"
#include "group/repair/value_repairer.h"
#include "group/status_publisher.h"
#include "instance/instance.h"

namespace synod {

// The work on a replica's log and state that is off the path of a value: checkpoints, catching up,
// repairs and comparisons. It owns the parts that do these, and runs them in the right order in the
// group's full turns. Loop only, except for the parts' queues of calls.
class Maintenance {
 public:
  // The rest of the group. All of these outlive it.
  struct Parts {
    Instance& instance;
    const Messenger& messenger;
    GroupClock& clock;
    Applier& applier;
    ExecutionGuard& guard;
    ReplayPoints& replay_points;
    LastError& last_error;
    StatusPublisher& status;
  };

  // With nothing stored, any thread may make one, and Open is not needed. `started` is when the
  // group was made.
  Maintenance(GroupId group, const GroupEnv& env, const Parts& parts, LogReplayer& replayer,
              const StoredCheckpoint& stored, StateRecord state, Time started);

  // Gives effect to what was stored.
  void Open();

  Checkpointer& checkpointer() { return checkpointer_; }
  const Checkpointer& checkpointer() const { return checkpointer_; }
  ExecutionSupervisor& supervisor() { return supervisor_; }
  ReplicaComparer& comparer() { return comparer_; }
  CatchUpServer& server() { return server_; }
  ValueRepairer& repairer() { return repairer_; }
  Rebuilder& rebuilder() { return rebuilder_; }
  CheckpointReceiver& receiver() { return receiver_; }
  LogReader& log_reader() { return log_reader_; }

  // Compares the state with the other members', and looks after a replica that cannot execute. True
  // if that needs ticks.
  bool Supervise(const Applier::Progress& progress, Time now);

  // Repairs and replays the log, serves and receives checkpoints, takes them and trims. `fetches`
  // are the peers' requests of this turn. True if that needs ticks.
  bool TendLog(const Applier::Progress& progress, const std::vector<Output::PageRequest>& fetches,
               Time now);

  // In each turn of a group that has stopped. Ends the calls, and gives back permits and budgets.
  void Stop(const Status& why);

  // In each turn of a group that has been destroyed, after Stop. True once its log and checkpoints
  // are gone, and nothing reads its state machines any more.
  bool Erase();

  void ExpireCalls(Time now);
  void CloseCalls(const Status& why);    // Ends all calls, and refuses later ones.
  void AbandonCalls(const Status& why);  // Ends the calls that only a member can answer.

 private:
  bool Repair(const Applier::Progress& progress, Time now);
  bool Receive(const Applier::Progress& progress, Time now);
  Status DescribeDamage() const;
  void PublishLog();

  const Instance& instance_;
  ExecutionGuard& guard_;
  StatusPublisher& status_;
  LogReplayer& replayer_;

  Checkpointer checkpointer_;
  ExecutionSupervisor supervisor_;
  ReplicaComparer comparer_;
  CatchUpServer server_;
  ValueRepairer repairer_;
  Rebuilder rebuilder_;
  CheckpointReceiver receiver_;
  LogReader log_reader_;
};

}  // namespace synod
