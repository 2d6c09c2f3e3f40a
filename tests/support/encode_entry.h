#pragma once

#include <string>

#include "group/format/batch.h"

namespace synod {

inline std::string EncodeEntry(const Entry& entry) {
  return std::string(EntryHeader(entry).view()).append(entry.value);
}

}  // namespace synod
