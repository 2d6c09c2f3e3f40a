// Notes for the master. They pass by the log, and wait for its state machines like local reads.
#include <utility>

#include "group/group.h"

namespace synod {

Status Group::TellMaster(Smid smid, std::string_view value) {
  const std::size_t cost = 2 * sizeof(PendingRead) + value.size();
  if (!context_.budgets.calls.TryTake(cost)) return CallsOverBudget();
  context_.host.Post(id_, [this, cost, note = NoteMessage{smid, Value(std::string(value))}] {
    context_.budgets.calls.Return(cost);
    if (!master_) return;
    const NodeId self = context_.settings.self;
    master_->member == self ? OnNote(self, note) : context_.host.Send(id_, master_->member, note);
  });
  return Status::Ok();
}

void Group::OnNote(NodeId from, const NoteMessage& note) {
  if (instance_.proposer() == nullptr || !Has(note.smid)) return;
  // A flood of notes must leave room for this node's own calls.
  if (context_.budgets.calls.used() > context_.budgets.calls.limit() / 2) return;
  // It is copied so that it does not keep the rest of its frame alive.
  auto deliver = [group = id_, from,
                  value = std::string(note.value.view())](StateMachine& machine) {
    machine.OnNote({value, group, from});
    return std::string();
  };
  auto report = [this](const Result<std::string>& heard) {
    if (heard.status().code() != StatusCode::kStateMachineError) return;
    context_.services.reporter.Error("group ", id_, ": OnNote failed: ", heard.status());
  };
  Read({.smid = note.smid,
        .visitor = std::move(deliver),
        .done = report,
        .query_bytes = note.value.size(),
        .deadline = After(context_.services.clock.Now(), context_.settings.patience)},
       Consistency::kLocal);
}

}  // namespace synod
