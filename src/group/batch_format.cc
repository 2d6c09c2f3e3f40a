#include "group/batch_format.h"

#include "group/format/batch.h"
#include "group/format/membership_format.h"

namespace synod {

Value BatchFormat::TermRecord(const Ballot& ballot) const {
  return Value(EncodeTermRecord(clock_.Stamp(), ballot, least_term_));
}

Value BatchFormat::ChangeRecord(const Membership& next) const {
  return Value(EncodeChangeRecord(clock_.Stamp(), next));
}

std::optional<Membership> BatchFormat::ParseChange(const Value& value) const {
  if (!IsChangeRecord(value.view())) return std::nullopt;
  const std::optional<Batch> batch = ParseBatch(value.view());
  if (!batch) return std::nullopt;
  return DecodeMembershipOf(group_, batch->membership);
}

}  // namespace synod
