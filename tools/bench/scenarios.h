// Measurements of restarts, transfers, catching up, failover and idle groups. Each tells of its
// progress on standard error, and throws if a proposal fails or a replica differs.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace bench {

struct ScenarioSettings {
  std::filesystem::path directory;
  std::uint64_t restart_log_bytes = 0;
  std::uint64_t transfer_state_bytes = 0;
  int peak_seconds = 0;
  int down_seconds = 0;
  int runs = 0;
  std::uint64_t idle_groups = 0;
};

// Each fills in `figures` and returns them as a table.
std::string MeasureRestart(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureTransfer(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureCatchUp(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureFailover(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureIdle(const ScenarioSettings& settings, nlohmann::json& figures);

struct Scenario {
  std::string_view name;
  std::string (*measure)(const ScenarioSettings&, nlohmann::json&);
};

inline constexpr auto kScenarios = std::to_array<Scenario>({
    {"restart", MeasureRestart},
    {"transfer", MeasureTransfer},
    {"catchup", MeasureCatchUp},
    {"failover", MeasureFailover},
    {"idle", MeasureIdle},
});

}  // namespace bench
