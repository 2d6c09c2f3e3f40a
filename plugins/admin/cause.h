// One thing that is wrong with the cluster or under way in it, however many groups it touches.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "synod/types.h"

namespace synod::admin {

// The worst first.
enum class Severity : std::uint8_t {
  kCritical,  // Some group serves no calls, on one node or on all.
  kWarning,
  kNotice,  // Nothing is at risk.
};

inline constexpr std::array<std::string_view, 3> kSeverityNames{"critical", "warning", "notice"};

struct Cause {
  std::string_view kind;  // A literal. docs/admin.md lists them.
  Severity severity = Severity::kWarning;
  std::vector<NodeId> nodes{};
  std::uint64_t groups = 0;  // Those that it touches.
  std::string message{};     // A headline, without a full stop.
  std::string detail{};
  std::string advice{};

  // Holds no text but ours and numbers, so it is safe to paste. Empty if none helps.
  std::string command{};
  NodeId command_node{};  // The node that the command must ask. Zero if any will do.
};

}  // namespace synod::admin
