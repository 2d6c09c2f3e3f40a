// The sorted map that holds the log's index: LevelDB in production, a plain map in the simulator.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "synod/status.h"

namespace synod {

class IndexStore;

// Opens the store in the directory `path`, creating it if it is missing.
using IndexStoreOpener =
    std::function<Result<std::unique_ptr<IndexStore>>(const std::string& path)>;

IndexStoreOpener LevelDbOpener();

}  // namespace synod
