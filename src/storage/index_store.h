// The sorted map that holds the log's index: LevelDB in production, a plain map in the simulator.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "synod/status.h"

namespace synod {

// Used by one thread at a time. It syncs nothing: a crash may lose any batches, but only whole.
// A full disk is NoSpace, after which it can still be read.
class IndexStore {
 public:
  using Batch = std::map<std::string, std::optional<std::string>>;  // No value deletes the key.
  using Rows = std::map<std::string, std::string>;

  virtual ~IndexStore() = default;

  virtual Status Write(const Batch& batch) = 0;
  virtual Result<std::optional<std::string>> Get(const std::string& key) = 0;

  // The rows from the key `first` up to, and without, the key `end`, at most `limit` of them.
  virtual Result<Rows> Scan(const std::string& first, const std::string& end,
                            std::size_t limit) = 0;
};

// Opens the store in the directory `path`, creating it if it is missing.
using IndexStoreOpener =
    std::function<Result<std::unique_ptr<IndexStore>>(const std::string& path)>;

// It starts the one thread on which all its stores compact, so a later opening needs no other.
IndexStoreOpener LevelDbOpener();

}  // namespace synod
