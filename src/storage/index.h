// Where each entry lies, and each state's latest value, as rows of an IndexStore.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "storage/format.h"
#include "storage/index_store.h"

namespace synod::storage {

// Not thread-safe. What is added can be looked up at once, and is stored by Flush. After any
// failure the index must be thrown away.
class Index {
 public:
  static constexpr std::uint64_t kPageEntries = 64;

  // The places of the instances from a multiple of kPageEntries on. A missing one has no size.
  using Page = std::array<Place, kPageEntries>;

  // Fails if `store` has lost a batch from the middle or belongs to another log.
  static Result<Index> Open(std::unique_ptr<IndexStore> store, std::uint64_t salt);

  // The index covers the log through this write. It has no size if the index is empty.
  const Place& last_write() const { return last_write_; }

  // What was added since the last Flush.
  std::size_t unflushed_records() const { return unflushed_records_; }
  std::uint64_t unflushed_bytes() const { return unflushed_bytes_; }

  Status Add(const Written& written);
  Status Flush();

  Result<Page> PageOf(GroupId group, std::uint64_t instance);
  Result<std::optional<std::string>> State(GroupId group, std::uint64_t key);
  Result<std::uint64_t> Trim(GroupId group);

 private:
  using Key = std::pair<GroupId, std::uint64_t>;

  Index(std::unique_ptr<IndexStore> store, std::uint64_t salt)
      : store_(std::move(store)), salt_(salt) {}

  Status AddEntry(const IndexItem& item);

  std::unique_ptr<IndexStore> store_;
  std::uint64_t salt_;
  std::uint64_t batches_ = 0;
  Place last_write_;

  std::map<Key, Page> changed_pages_;
  std::map<Key, std::string> changed_states_;
  std::map<GroupId, std::uint64_t> changed_trims_;
  std::size_t unflushed_records_ = 0;
  std::uint64_t unflushed_bytes_ = 0;
};

}  // namespace synod::storage
