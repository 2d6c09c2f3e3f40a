// The checks of CheckLogStorage that take threads or crashes.
#pragma once

#include "storage_trial.h"

namespace synod::testing {

void CheckReadsBesideWrites(StorageTrial& trial);
void CheckCrashDurability(StorageTrial& trial);
void CheckCrashAtomicity(StorageTrial& trial);

}  // namespace synod::testing
