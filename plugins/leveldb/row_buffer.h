#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "rows.h"

namespace synod::ldb {

// A group's changes that are not in the database yet. Those of the running command are staged
// apart, so that only whole commands reach the disk.
class RowBuffer {
 public:
  using Entry = Changes::value_type;

  void Stage(std::string key, std::optional<std::string> value, std::uint32_t version = 1);
  void SetSavepoint();
  void RollBack() { staged_.clear(); }  // To the savepoint, if there is one.
  void DropStaged();
  void KeepStaged();

  // The latest change of `key`, or null.
  const Entry* Find(const std::string& key) const;

  // The latest change of the first changed key that is not below `key`, or null.
  const Entry* LowerBound(const std::string& key) const;

  const Changes& kept() const { return kept_; }
  std::size_t kept_bytes() const { return kept_bytes_; }
  void DropKept();

 private:
  void Keep(Changes& changes);

  Changes staged_;  // Since the savepoint.
  Changes saved_;   // Staged before it.
  Changes kept_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace synod::ldb
