#include "group/format/outcome.h"

#include <array>
#include <utility>

#include "base/text.h"

namespace synod {

void PutOutcome(std::string& out, const Outcome& outcome) {
  std::array<char, 5 * kMaxVarintBytes> head;
  const char* const end =
      WriteVarints(head.data(), static_cast<std::uint8_t>(outcome.kind), outcome.position.instance,
                   outcome.position.index, outcome.term.value(), outcome.result.size());
  out.append(head.data(), end - head.data());
  out += outcome.result;
}

Outcome TakeOutcome(Decoder& in) {
  return {in.Fixed<Outcome::Kind>(),
          {in.Varint(), static_cast<std::uint32_t>(in.Varint())},
          Term{in.Varint()},
          std::string(in.Take(in.Varint()))};
}

Result<Receipt> ReceiptOf(GroupId group, Outcome&& outcome) {
  using enum Outcome::Kind;
  switch (outcome.kind) {
    case kExecuted:
    case kRepeated:
      return Receipt{std::move(outcome.result), outcome.position, outcome.term,
                     /*repeated=*/outcome.kind == kRepeated};
    case kWrongTerm:
      return Error(StatusCode::kTermChanged, "the term of group ", group, " is now ", outcome.term);
    case kSkipped:  // An absent replica may have executed it.
      return Status::OutcomeUnknown(StatusCode::kStateMachineError, "the command has been skipped");
    case kTableFull:
      return Error(StatusCode::kTooManyRequestIds, "group ", group,
                   " holds as many request ids and results as request_ids.max_bytes allows");
    case kTooLate:
      return Status::OutcomeUnknown(
          StatusCode::kTooLate,
          Text("group ", group, " may have executed and forgotten an earlier try of this request"));
    case kTooEarly:
      return Error(StatusCode::kInvalidArgument,
                   "first_tried is more than request_ids.keep ahead of the time of group ", group);
    case kLost:
      break;
  }
  return Status::OutcomeUnknown(
      StatusCode::kTrimmed,
      "the result is lost: the replica has caught up by a checkpoint, or has restarted, since");
}

}  // namespace synod
