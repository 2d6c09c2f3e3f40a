// The parts of which diagnoses make their sentences.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "synod/types.h"
#include "words.h"

namespace synod::admin {

// "1 group", "2 groups"
inline std::string Several(std::uint64_t count, std::string_view noun) {
  return Cat(count, " ", noun, count == 1 ? "" : "s");
}

// "1 group has", "2 groups have"
inline std::string GroupsHave(std::uint64_t count) {
  return Several(count, "group") + (count == 1 ? " has" : " have");
}

// "4 minutes". It rounds down, to a unit of which there are at least two.
inline std::string Span(std::chrono::milliseconds time) {
  const auto seconds = static_cast<std::uint64_t>(std::max<std::int64_t>(time.count() / 1000, 1));
  if (seconds < 2 * 60) return Several(seconds, "second");
  if (seconds < 2 * 3600) return Several(seconds / 60, "minute");
  if (seconds < 2 * 86400) return Several(seconds / 3600, "hour");
  return Several(seconds / 86400, "day");
}

// "node 3", "nodes 2 and 3", "nodes 1, 2, 3, 4, 5 and 9 more". There must be one.
inline std::string NameNodes(const std::vector<NodeId>& nodes) {
  constexpr std::size_t kMostNamed = 6;
  if (nodes.size() == 1) return Cat("node ", nodes.front());
  const std::size_t listed = std::min(nodes.size(), kMostNamed) - 1;
  std::string text = "nodes ";
  for (std::size_t i = 0; i < listed; ++i) text += Cat(i == 0 ? "" : ", ", nodes[i]);
  if (nodes.size() <= kMostNamed) return Cat(text, " and ", nodes.back());
  return Cat(text, " and ", nodes.size() - listed, " more");
}

// "Node 3 is", "Nodes 2 and 3 are"
inline std::string NodesDo(const std::vector<NodeId>& nodes, std::string_view one,
                           std::string_view many) {
  return Cat("N", NameNodes(nodes).substr(1), " ", nodes.size() == 1 ? one : many);
}

}  // namespace synod::admin
