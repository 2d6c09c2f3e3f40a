// What the log on a simulated disk holds, read behind its node's back.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fuzz/map_log.h"
#include "storage/segments/format.h"
#include "support/sim_file_system.h"

namespace synod::sim {

using Slot = std::pair<GroupId, std::uint64_t>;  // A group and an instance.

struct DiskView {
  struct Write {
    std::string path;
    storage::Place place;       // Without its padding.
    std::uint64_t summary_end;  // The offset at which its other records begin.
    storage::Written contents;
    bool follows_whole = false;  // The write before it is whole, or there is none to summarize.
    bool summarized = false;     // A whole write follows it in its segment.
    bool last_of_closed = false;
  };

  struct Entry {
    storage::LogPosition at;
    std::string ballot;
    std::uint64_t digest = 0;
    bool damaged = false;  // Then only its place and ballot are known.
  };

  std::vector<Write> writes;      // The whole ones, in order.
  std::map<Slot, Entry> entries;  // The last of each.
  std::map<GroupId, std::uint64_t> trims;
  bool has_damage = false;  // Some write before the last whole one is not whole.

  // An entry before this may have been replaced in a damaged write whose contents are unknown here.
  storage::LogPosition unseen_before{};
};

// With `states`, also stores there the states of the writes. `settled_only` leaves out the last
// write, which a power cut may take.
DiskView ViewLog(test::SimFileSystem& files, fuzz::MapLog* states = nullptr,
                 bool settled_only = false);

}  // namespace synod::sim
