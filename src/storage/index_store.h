// The sorted map that holds the log's index: LevelDB in production, a plain map in the simulator.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "synod/status.h"

namespace synod {

// Used by one thread at a time. It syncs nothing: a crash may lose any batches, but only whole.
class IndexStore {
 public:
  using Batch = std::map<std::string, std::optional<std::string>>;  // No value deletes the key.
  using Rows = std::map<std::string, std::string>;

  virtual ~IndexStore() = default;

  virtual Status Write(const Batch& batch) = 0;
  virtual Result<std::optional<std::string>> Get(const std::string& key) = 0;

  // The rows from the key `first` up to, and without, the key `end`.
  virtual Result<Rows> Scan(const std::string& first, const std::string& end) = 0;
};

// Opens the store in the directory `path`, creating it if it is missing.
using IndexStoreOpener =
    std::function<Result<std::unique_ptr<IndexStore>>(const std::string& path)>;

IndexStoreOpener LevelDbOpener();

}  // namespace synod
