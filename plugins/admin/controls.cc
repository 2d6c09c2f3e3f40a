// The changes that finish at once.

#include <algorithm>

#include "api.h"
#include "words.h"

namespace synod::admin {
namespace {

constexpr std::array<std::string_view, 4> kLogLevels{"debug", "info", "warning", "error"};

Json SettingsJson(const Settings& settings) {
  return {{"max_value_bytes", settings.limits.max_value_bytes},
          {"max_in_flight_bytes", settings.limits.max_in_flight_bytes},
          {"max_waiters", settings.limits.max_waiters},
          {"max_wait_ms", settings.limits.max_wait.count()},
          {"retain_bytes", settings.retain_bytes},
          {"log_level", kLogLevels.at(static_cast<std::size_t>(settings.log_level))}};
}

// Fails if the call is bad or the node has stopped, since the node would then ignore the change.
Result<NodeStatus> CheckCall(const Call& call) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  return call.api.node.GetNodeStatus();
}

Json SetPriority(PNode& node, std::uint32_t priority) {
  node.SetMasterPriority(priority);
  const auto leads = [&node](GroupId id) {
    const Result<GroupStatus> group = node.GetGroupStatus(id);
    return group.ok() && group.value().master == node.id();
  };
  return {{"master_priority", priority},
          {"drained", priority == 0},
          {"groups_led", std::ranges::count_if(node.ListGroups(), leads)}};
}

}  // namespace

Result<Json> GetSettings(Call& call) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  return SettingsJson(call.api.node.GetSettings());
}

Result<Json> PatchSettings(Call& call) {
  const std::lock_guard lock(call.api.mutex);
  Settings settings = call.api.node.GetSettings();
  const auto take = [&call](std::string_view name, auto& setting) {
    setting = call.fields.Number(name).value_or(setting);
  };
  take("max_value_bytes", settings.limits.max_value_bytes);
  take("max_in_flight_bytes", settings.limits.max_in_flight_bytes);
  take("max_waiters", settings.limits.max_waiters);
  if (const auto wait =
          call.fields.Number("max_wait_ms", 0, std::chrono::milliseconds::max().count())) {
    settings.limits.max_wait = std::chrono::milliseconds(*wait);
  }
  take("retain_bytes", settings.retain_bytes);
  if (const auto level = call.fields.Choice("log_level", kLogLevels)) {
    settings.log_level = static_cast<LogLevel>(*level);
  }
  if (const auto checked = CheckCall(call); !checked.ok()) return checked.status();
  if (Status set = call.api.node.SetSettings(settings); !set.ok()) return set;
  return SettingsJson(settings);
}

Result<Json> Drain(Call& call) {
  const std::lock_guard lock(call.api.mutex);
  const Result<NodeStatus> status = CheckCall(call);
  if (!status.ok()) return status.status();
  if (const std::uint32_t priority = status.value().master_priority; priority != 0) {
    call.api.priority_before_drain = priority;
  }
  return SetPriority(call.api.node, 0);
}

Result<Json> Undrain(Call& call) {
  const auto asked = call.fields.Number("priority", 1, std::numeric_limits<std::uint32_t>::max());
  const std::lock_guard lock(call.api.mutex);
  const Result<NodeStatus> status = CheckCall(call);
  if (!status.ok()) return status.status();
  const std::uint32_t present = status.value().master_priority;
  const auto priority = asked.value_or(present != 0 ? present : call.api.priority_before_drain);
  if (priority == 0) {
    return Invalid(
        "this node's master priority is 0 without a drain by this route; give `priority` to let it "
        "lead, or use nodes/ID/undrain");
  }
  return SetPriority(call.api.node, static_cast<std::uint32_t>(priority));
}

Result<Json> ReloadTls(Call& call) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  if (Status reloaded = call.api.node.ReloadTls(); !reloaded.ok()) return reloaded;
  return Json::object();
}

Result<Json> PauseTrimming(Call& call) {
  if (const auto checked = CheckCall(call); !checked.ok()) return checked.status();
  call.api.node.PauseTrimming();
  return Json{{"trimming_paused", true}};
}

Result<Json> ResumeTrimming(Call& call) {
  if (const auto checked = CheckCall(call); !checked.ok()) return checked.status();
  call.api.node.ResumeTrimming();
  return Json{{"trimming_paused", false}};
}

Result<Json> Trust(Call& call) {
  const Result<NodeStatus> status = CheckCall(call);
  if (!status.ok()) return status.status();
  const bool doubted = !status.value().directory.ok();
  if (Status trusted = doubted ? call.api.node.TrustDirectory() : Status::Ok(); !trusted.ok()) {
    return trusted;
  }
  return Json{{"trusted", doubted}};
}

}  // namespace synod::admin
