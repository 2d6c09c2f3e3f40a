#pragma once

#include <chrono>
#include <cstdint>

#include "bench/machines.h"
#include "synod/options.h"

namespace bench {

// Runs a node, and answers each request on standard input with a line on standard output. "do"
// names the request. Those from "executed" on are about group 0.
//   list_led                   the groups that it leads
//   count_led                  their number
//   load, with "load"          the Tally
//   begin_load, with "load"    runs one load in the background
//   end_load                   its Tally
//   vitals                     the Vitals
//   audit                      each group's Audit, once it has caught up
//   footprint                  its Footprint
//   checkpoint_all             takes a checkpoint of each group that it holds
//   count_placed               the nodes among which the groups are spread evenly, or 0 meanwhile
//   peak_bytes                 its peak resident memory
//   usage                      its CPU seconds so far, threads and open files
//   costs                      its Costs so far, if it counts them
//   stop                       stops the node cleanly
//   reset_peak                 makes the present resident memory the peak
//   start_stream, with "stream"
//   end_stream                 the Tally, once an endless stream is stopped or another is through
//   executed                   the last instance that it has executed
//   trim_past, with "instance" takes a checkpoint, and waits until that instance is trimmed
//   await, with "instance"     the Startup, once it has executed that instance
//   await_current              the Startup, once it lags by less than kCurrent
void RunReplica(synod::Options options, MachineKind machine, bool count_costs);

// A node is current when a linearizable read takes less than this.
inline constexpr std::chrono::milliseconds kCurrent{100};

// The longest that a node waits for any of these.
inline constexpr std::chrono::seconds kLongestWait{1200};

struct Vitals {
  std::uint64_t peak_bytes = 0;     // Resident, since the last Vitals.
  std::uint64_t written_bytes = 0;  // To disk, by the kernel's count.

  // Of group 0. The last two are instances.
  std::uint64_t term = 0;
  std::uint64_t checkpoint = 0;
  std::uint64_t trimmed = 0;
};

struct Footprint {
  std::uint64_t disk_bytes = 0;      // The blocks of all files in its data directory.
  std::uint64_t resident_bytes = 0;  // Once the allocator has given back what is free.
};

struct Startup {
  double start_seconds = 0;  // Inside PNode::Start.
  double total_seconds = 0;  // From the call of PNode::Start until the wait was over.
};

}  // namespace bench
