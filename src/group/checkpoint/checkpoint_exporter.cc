#include "group/checkpoint/checkpoint_exporter.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "base/text.h"

namespace synod {

// A halted replica has a checkpoint from before the trouble, and the log after that. If the
// checkpoint lacks the data of on-disk state machines, those are reloaded to be copied, since an
// exception may have left them half changed.
void CheckpointExporter::StartHalted(const Calls::Waiting& call, const Status& why, bool suspect,
                                     bool can_reload) {
  const std::shared_ptr<const Checkpoint> base = suspect ? nullptr : store_.SelfContained();
  if (base || store_.trimmed() == 0) {
    calls_.Finish(call.id, Export{base, /*in_place=*/false, std::max(floor_, store_.instance())});
  } else if (suspect || !store_.current() || !store_.damage().ok()) {
    calls_.Finish(call.id, Error(why.code(), why.message(), ". Back up another member"));
  } else if (can_reload) {
    Write(call, FreezeMode::kReloaded, floor_);
  }
}

// The backup takes the log at least as far as `through`.
void CheckpointExporter::Write(const Calls::Waiting& call, FreezeMode mode, InstanceId through) {
  calls_.Prolong(call.id);  // The caller may reuse the directory once it has its answer.
  // Whatever files the on-disk state machines have where the backup is restored are not trusted.
  const auto trust_no_machine = [](std::vector<ApplyState>& apply_states) {
    apply_states.back().forced_at = std::numeric_limits<InstanceId>::max();
  };
  writer_.Write({call.request.directory, ExportName(group_), mode, /*room=*/0, trust_no_machine,
                 call.request.is_copy},
                [this, id = call.id, through](const StateWriter::Written& written) {
                  Export result = ExportOf(written);
                  result.through = std::max(result.through, through);
                  calls_.Finish(id, std::move(result));
                });
}

Export CheckpointExporter::ExportOf(const StateWriter::Written& written) const {
  if (written.ok()) return {written.value(), /*in_place=*/true, written.value()->instance()};
  // A group without snapshots takes no more checkpoints, so the log after its last one stays.
  const std::shared_ptr<const Checkpoint> base = store_.SelfContained();
  if (written.status().code() != StatusCode::kUnsupported || (!base && store_.trimmed() > 0)) {
    return {.checkpoint = nullptr, .failure = written.status()};
  }
  const InstanceId executed = state_.progress().whole_instances();
  return {base, /*in_place=*/false, std::max(executed, base ? base->instance() : 0)};
}

}  // namespace synod
