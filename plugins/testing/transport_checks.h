#pragma once

#include <span>
#include <string_view>

#include "transport_rig.h"

namespace synod::testing::transport_suite {

struct TransportCheck {
  std::string_view name;
  void (*run)(TransportRig& rig);
};

std::span<const TransportCheck> TransportChecks();

}  // namespace synod::testing::transport_suite
