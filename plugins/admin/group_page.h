#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "fields.h"

namespace synod::admin {

// The part of a list of groups that a request asks for.
struct GroupPage {
  static constexpr std::uint64_t kMaxGroups = 1000;
  static constexpr std::array<std::string_view, 2> kOrders{"trouble", "id"};

  explicit GroupPage(Fields& fields)
      : offset(fields.Number("offset").value_or(0)),
        limit(fields.Number("limit", 0, kMaxGroups).value_or(100)),
        by_id(fields.Choice("order", kOrders) == 1) {}

  std::uint64_t offset;
  std::uint64_t limit;
  bool by_id;
};

}  // namespace synod::admin
