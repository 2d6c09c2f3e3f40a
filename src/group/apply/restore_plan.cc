#include "group/apply/restore_plan.h"

#include "base/check.h"

namespace synod {

void RestorePlan::SetProvenance(const Provenance& provenance) {
  if (!provenance_) provenance_ = provenance;
}

const Provenance& RestorePlan::provenance() const {
  SYNOD_CHECK(has_provenance());
  return *provenance_;
}

std::uint64_t RestorePlan::OrderRestore(std::shared_ptr<const Checkpoint> checkpoint,
                                        bool distrust) {
  SYNOD_CHECK(checkpoint != nullptr);
  checkpoint_ = std::move(checkpoint);
  if (distrust) files_ = OwnFiles::kReplace;
  return ++last_order_;
}

std::uint64_t RestorePlan::OrderReload(std::shared_ptr<const Checkpoint> checkpoint,
                                       OwnFiles files) {
  checkpoint_ = std::move(checkpoint);
  files_ = files;
  prepared_ = false;
  return ++last_order_;
}

RestorePlan::Attempt RestorePlan::Begin() {
  last_begun_ = last_order_;
  Attempt attempt{last_order_, checkpoint_, provenance(), files_};
  // Each machine remembers that it is distrusted until it is restored, so a retry spares the
  // machines that this attempt restores.
  if (files_ == OwnFiles::kReplace) files_ = OwnFiles::kKeep;
  return attempt;
}

void RestorePlan::Finish() {
  SYNOD_CHECK(has_provenance());
  if (!overtaken()) checkpoint_.reset();
  if (files_ == OwnFiles::kRefuse) files_ = OwnFiles::kKeep;
  prepared_ = true;
  // Whatever a reload finds in the machines' files from now on is this cluster's.
  provenance_->unnamed = Provenance::Unnamed::kTrust;
}

}  // namespace synod
