#pragma once

#include <optional>

#include "group/env/group_clock.h"
#include "instance/context.h"

namespace synod {

// Makes and reads one group's term and change records for its Instance, to which values are opaque.
class BatchFormat final : public RecordFormat {
 public:
  BatchFormat(GroupId group, GroupClock& clock) : group_(group), clock_(clock) {}

  // The term records made from now on open no term below `least`.
  void RaiseTerms(Term least) { least_term_ = least; }

  Value TermRecord(const Ballot& ballot) const override;
  Value ChangeRecord(const Membership& next) const override;
  std::optional<Membership> ParseChange(const Value& value) const override;

 private:
  const GroupId group_;
  GroupClock& clock_;
  Term least_term_;
};

}  // namespace synod
