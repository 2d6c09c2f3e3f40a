// These throw a failure, which ends one test and not the whole program.
#pragma once

#include <stdexcept>
#include <utility>

#include "synod/status.h"

namespace synod::test {

inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(Result<T> result) {
  Must(result.status());
  return std::move(result).value();
}

}  // namespace synod::test
