// The scenario that runs a workload on the ceiling, on Synod and on its peers in turn.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "bench/figures.h"
#include "bench/workload.h"

namespace bench {

// Another engine, for the workloads of one group. Its program is called like the ceiling, with
// `mode` in place of "blocking" or "async".
struct Peer {
  std::string_view name;
  const char* program;
  const char* mode;
  const char* packages;  // Without which the program is not built.
};

inline constexpr auto kPeers = std::to_array<Peer>({
    {"libraft", "synod-libraft", "plain", "libraft-dev libuv1-dev"},
    {"libraft-tuned", "synod-libraft", "tuned", "libraft-dev libuv1-dev"},
});

// Throws unless its program has been built.
void RequireBuilt(const Peer& peer);

struct Settings {
  std::filesystem::path directory;
  double seconds = 0;
  int runs = 0;
  std::vector<Peer> peers{};
  std::filesystem::path other_build{};  // Another synod-bench, to run like a peer. May be empty.
};

struct Comparison {
  Workload workload;
  std::vector<Figures> synod_runs{};
  std::vector<Figures> ceiling_runs{};  // Of the workload's yardstick.
  std::map<std::string_view, std::vector<Figures>> peer_runs{};
  std::uint64_t verified_values = 0;  // Acknowledged, and found on every replica.
};

// The name under which Settings::other_build is among the peers.
inline constexpr std::string_view kOtherBuild = "other-build";

// One run of Synod on a new cluster, which adds to `verified_values`.
Figures RunSynod(const Workload& workload, const Settings& settings,
                 std::uint64_t& verified_values);

// Tells of its progress on standard error. Throws if a proposal fails or a replica differs.
Comparison CompareThroughput(const Workload& workload, const Settings& settings);

}  // namespace bench
