// A plain map that stands in for LevelDB.
#pragma once

#include "storage/index_store.h"
#include "support/sim_file_system.h"

namespace synod::test {

// The map keeps a journal of its batches in `files`, under its path. So it survives a restart, goes
// when that path is removed, and may lose its last few batches in a power cut. It calls no Sync.
IndexStoreOpener MapIndexOpener(SimFileSystem& files);

}  // namespace synod::test
