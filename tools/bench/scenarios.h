// The measurements beside the workloads. Each tells of its progress on standard error, and throws
// if a replica differs, or if a call fails and failures are not among its figures.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "bench/workload.h"

namespace bench {

struct ScenarioSettings {
  std::filesystem::path directory;
  std::uint64_t restart_log_bytes = 0;
  std::uint64_t transfer_state_bytes = 0;
  double seconds = 0;
  int down_seconds = 0;
  int runs = 0;
  std::uint64_t idle_groups = 0;
  double endurance_seconds = 0;
  std::vector<std::uint64_t> scale_groups;
  std::vector<Workload> cost_workloads;
  std::uint64_t growth_state_bytes = 0;
};

// Each fills in `figures` and returns them as a table.
std::string MeasureRestart(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureTransfer(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureCatchUp(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureFailover(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureIdle(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureForwarded(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureRouted(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureEndurance(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureReads(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureDistant(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureOverload(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureFairness(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureScale(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureCosts(const ScenarioSettings& settings, nlohmann::json& figures);
std::string MeasureGrowth(const ScenarioSettings& settings, nlohmann::json& figures);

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
    {"forwarded", MeasureForwarded},
    {"routed", MeasureRouted},
    {"endurance", MeasureEndurance},
    {"reads", MeasureReads},
    {"distant", MeasureDistant},
    {"overload", MeasureOverload},
    {"fairness", MeasureFairness},
    {"scale", MeasureScale},
    {"costs", MeasureCosts},
    {"growth", MeasureGrowth},
});

}  // namespace bench
