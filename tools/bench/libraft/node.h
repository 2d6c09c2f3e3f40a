// One libraft server, with the callers on its own loop.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

namespace bench {

struct RaftRun {
  std::string directory;
  std::vector<std::string> addresses;

  // Plain is libraft's defaults and one raft_apply for each value. Tuned is one for all the values
  // of a turn of the loop, and snapshots about as rare as Synod's.
  bool tuned = false;

  std::size_t callers = 0;
  std::size_t value_bytes = 0;  // A multiple of 8, as libraft requires.
  std::chrono::seconds duration{};
};

// Node 0 leads and proposes. It prints the ledger of what it proposed, and its figures as JSON.
// Then every node prints the ledger of what it applied. A failure ends the process.
[[noreturn]] void RunRaftNode(const RaftRun& run, std::size_t node);

}  // namespace bench
