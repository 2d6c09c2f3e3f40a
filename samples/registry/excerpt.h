// The part of a shard that one read needs, for a node that is no member of its group. Such queries
// reach no node of release 1.0.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "registry/shard.h"

namespace registry {

// Every excerpt has Shard::last_revision and Shard::restore_checked.
struct Scope {
  std::vector<std::string> revisions_of{};  // These services' revisions.
  std::optional<std::string> prefix{};      // And those of the services that start with this.
  std::optional<std::string> service{};     // Its revision and its rows,
  std::optional<std::string> instance{};    // or with this, only that instance's.
  std::optional<Revision> events_after{};   // The events of `service`.
};

// `room` bounds the memory that the excerpt may take.
std::string EncodeScope(const Scope& scope, std::size_t room);

// Answers such a query. Throws if it is malformed.
std::string CutExcerpt(const Shard& shard, std::string_view query);

// Fills an empty shard from the answer, and returns zero. Or returns the room that it needs.
std::size_t LoadExcerpt(std::string_view answer, Shard& shard);

}  // namespace registry
