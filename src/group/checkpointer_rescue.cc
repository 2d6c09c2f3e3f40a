// The checkpoints that disasters call for: one for a backup, and the first of a refounded cluster.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "group/checkpointer.h"

namespace synod {

std::string ExportName(GroupId group) { return Text(group, "-backup"); }

// It is written straight into the backup, and leaves this replica's own checkpoint as it is.
void Checkpointer::StartExport(const Exports::Waiting& call) {
  Take({.parent = call.request, .name = ExportName(group_), .complete = true},
       [this, id = call.id](const Written& written) {
         taking_ = false;
         exports_.Finish(id, ExportOf(written));
       });
}

Result<Export> Checkpointer::ExportOf(const Written& written) const {
  if (written.ok()) return Export{written.value(), /*in_place=*/true, written.value()->instance()};
  if (written.status().code() != StatusCode::kUnsupported) return written.status();
  // Such a group takes no more checkpoints, so the log after its last one stays.
  const std::shared_ptr<const Checkpoint> base = Offerable();
  if (!base && trimmed_ > 0) return written.status();
  const InstanceId executed = applier_.progress().whole_instances();
  return Export{base, /*in_place=*/false, std::max(executed, base ? base->instance() : 0)};
}

// An on-disk machine may hold commands that the refounded log lacks, or has in another form:
//  1. It executes a chosen value before this node has synced it, and the node crashes.
//  2. The majority is lost, so the value is never fetched again.
//  3. The new cluster uses that position anew. This machine skips the command, as one that it
//     has, and a new member that replays the log gets another state.
// So the state as it stands replaces the log, at an instance beyond all that the machines hold.
void Checkpointer::Leap(const Applier::Progress& progress) {
  const InstanceId to = std::max(leap_from_, progress.opened_at) + 1;
  Take({.parent = context_.checkpoint_directory, .name = NextName(), .leap_to = to},
       [this](const Written& written) { OnLeapWritten(written); });
}

void Checkpointer::OnLeapWritten(const Written& written) {
  if (written.ok() && !stopped_) {
    taking_ = false;
    failure_ = Status::Ok();
    return Adopt(written.value(), [this, checkpoint = written.value()] {
      applier_.Restore(checkpoint);
      std::exchange(on_leap_, nullptr)(checkpoint->ledger().mark);
    });
  }
  OnWritten(written);
  if (written.status().code() != StatusCode::kUnsupported) return;
  if (applier_.progress().opened_at <= leap_from_) {
    on_leap_ = nullptr;
    return;
  }
  applier_.Stop(Error(StatusCode::kGroupStopped, "group ", group_, " has stopped on this node: ",
                      "an on-disk state machine is ahead of the recovered log, and another has no ",
                      "snapshots. Remove the first one's files, and the log will rebuild them"));
}

}  // namespace synod
