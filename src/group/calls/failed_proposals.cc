#include "group/calls/failed_proposals.h"

#include <utility>

namespace synod {

void ReportFailures(const Services& services, FailedProposals& failures, const Status& why) {
  const Status unknown = Status::OutcomeUnknown(why.code(), why.message());
  const Meter& meter = services.meter;
  for (FailedProposal& failure : failures) {
    failure.sent ? meter.Record(Series::kUnknownOutcomes) : meter.CountRefusal(why.code());
    services.notifier.Call(failure.done, failure.sent ? unknown : why);
  }
}

void PostFailures(const Services& services, FailedProposals failures, Status why) {
  if (failures.empty()) return;
  services.notifier.Post(
      [&services, failures = std::move(failures), why = std::move(why)]() mutable {
        ReportFailures(services, failures, why);
      });
}

}  // namespace synod
