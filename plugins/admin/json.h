// How the API writes what all its answers share.
#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <string>

#include "http.h"
#include "synod/digest.h"
#include "synod/members.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// A string, because JavaScript rounds a number over 2^53.
template <typename Tag>
void to_json(nlohmann::ordered_json& json, Id<Tag> id) {  // NOLINT(readability-identifier-naming)
  json = std::to_string(id.value());
}

namespace admin {

using Json = nlohmann::ordered_json;

Json ErrorJson(const Status& status);                       // Null if it is OK.
Json TimeJson(std::chrono::system_clock::time_point time);  // Null for the default time.
Json NodeJson(NodeId node);                                 // Null for zero.
Json CheckJson(const Status& status);
Json MembersJson(const GroupMembers& members);
Json PositionJson(Position position);
Json ComparisonJson(const Comparison& comparison);  // Null for the default one.

Json ArrayOf(const auto& items, const auto& describe) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(describe(item));
  return array;
}

Response JsonResponse(unsigned code, const Json& body);

}  // namespace admin
}  // namespace synod
