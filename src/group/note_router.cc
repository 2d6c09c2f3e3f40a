#include "group/note_router.h"

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "group/env/budgets.h"

namespace synod {

Status NoteRouter::TellMaster(Smid smid, std::string_view value) {
  const std::size_t cost = 2 * sizeof(PendingRead) + value.size();
  if (!budget_.TryTake(cost)) return CallsOverBudget();
  scheduler_.Post(group_, [this, cost, note = NoteMessage{smid, Value(std::string(value))}] {
    budget_.Return(cost);
    const std::optional<Ballot>& master = parts_.io_loop.master();
    if (!master) return;
    if (master->member == settings_.self) return OnNote(settings_.self, note);
    parts_.messenger.Send(master->member, note);
  });
  return Status::Ok();
}

void NoteRouter::OnNote(NodeId from, const NoteMessage& note) {
  if (parts_.instance.proposer() == nullptr || !parts_.applier.Has(note.smid)) return;
  // A flood of notes must leave room for this node's own calls.
  if (budget_.used() > budget_.limit() / 2) return;
  // The value is copied so that it does not keep the rest of its frame alive.
  auto deliver = [group = group_, from,
                  value = std::string(note.value.view())](StateMachine& machine) {
    machine.OnNote({value, group, from});
    return std::string();
  };
  auto report = [this](const Result<std::string>& heard) {
    if (heard.status().code() != StatusCode::kStateMachineError) return;
    services_.reporter.Error("group ", group_, ": OnNote failed: ", heard.status());
  };
  parts_.reads.Add({.smid = note.smid,
                    .visitor = std::move(deliver),
                    .done = report,
                    .query_bytes = note.value.size(),
                    .deadline = After(services_.clock.Now(), settings_.patience)},
                   /*confirmed=*/true);
  parts_.applier.Schedule();
}

}  // namespace synod
