#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "storage/custom/custom_groups.h"
#include "storage/custom/custom_store.h"
#include "storage/custom/custom_writer.h"
#include "storage/log.h"

namespace synod::storage {

// Reads entries from a user's storage, for the groups and for the scrub. An error of the storage
// fails the log, while a wrong checksum fails only the read. Not thread-safe.
class CustomReader {
 public:
  CustomReader(LogEnvironment& environment, CustomStore& store, const CustomGroups& groups,
               CustomWriter& writer)
      : environment_(environment), store_(store), groups_(groups), writer_(writer) {}

  // At the node's start.
  Result<std::vector<Record>> Load(const EntryRange& range);

  // On the background executor. A storage that has failed is not called.
  Result<std::vector<Record>> Read(const EntryRange& range);
  ScrubStep Scrub(std::size_t bytes);

 private:
  Result<std::vector<Record>> Untrimmed(const EntryRange& range, Status& failure);

  LogEnvironment& environment_;
  CustomStore& store_;
  const CustomGroups& groups_;
  CustomWriter& writer_;
  GroupId scrubbing_;
  std::uint64_t scrubbed_ = 0;  // The last instance of that group that has been checked.
};

}  // namespace synod::storage
