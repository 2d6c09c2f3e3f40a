// What became of a proposal, in the form in which replicas keep it and send it to the proposer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "synod/pnode.h"

namespace synod {

struct Outcome {
  // The numbers are stored and sent.
  enum class Kind : std::uint8_t {
    kLost = 0,       // It may have been executed, but this replica does not have the result.
    kExecuted = 1,   // This and the next have a position and a result.
    kRepeated = 2,   // An earlier proposal had its request id.
    kWrongTerm = 3,  // By Entry::if_term. `term` is the group's.
    kSkipped = 4,    // By PNode::SkipCommand.
    kTableFull = 5,  // By RequestIds::max_bytes.
    kTooLate = 6,    // By ProposeOptions::first_tried, like the next.
    kTooEarly = 7,
  };

  Kind kind = Kind::kLost;
  Position position{};
  Term term{};
  std::string result{};
};

void PutOutcome(std::string& out, const Outcome& outcome);
Outcome TakeOutcome(Decoder& in);

// As its caller hears it.
Result<Receipt> ReceiptOf(GroupId group, Outcome&& outcome);

}  // namespace synod
