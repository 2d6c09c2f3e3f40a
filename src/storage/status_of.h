// For templates over calls that return either a Status or a Result.
#pragma once

#include "synod/status.h"

namespace synod::storage {

inline Status StatusOf(const Status& status) { return status; }

template <typename T>
Status StatusOf(const Result<T>& result) {
  return result.status();
}

}  // namespace synod::storage
