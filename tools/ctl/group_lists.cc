#include "ctl/group_lists.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "ctl/failure.h"

namespace synod::ctl {
namespace {

constexpr std::uint64_t kGroupsPerPage = 1000;

// Nothing if groups came or went between two pages, which shifts the others.
std::optional<Json> FetchPages(AdminClient& admin, const std::string& request, std::uint64_t limit,
                               bool may_shift) {
  const auto fetch = [&](std::uint64_t offset) {
    const std::uint64_t count =
        limit == 0 ? kGroupsPerPage : std::min(kGroupsPerPage, limit - offset);
    const bool same_census = offset > 0 && request.starts_with("cluster/");
    return admin.Get(Text(request, "&offset=", offset, "&limit=", count,
                          same_census ? "&max_age_ms=3600000" : ""));
  };
  Json answer = fetch(0);
  Json& groups = answer.at("groups");
  const auto matched = answer.at("matched").get<std::uint64_t>();
  while (groups.size() < (limit == 0 ? matched : std::min(limit, matched))) {
    Json page = fetch(groups.size());
    if (!may_shift && page.at("matched") != matched) return std::nullopt;
    if (page.at("groups").empty()) break;
    for (Json& group : page.at("groups")) groups.push_back(std::move(group));
  }
  return answer;
}

std::optional<Json> TryToLocate(AdminClient& admin, std::uint64_t id) {
  try {
    return admin.Get(Text("groups/", id, "/location"));
  } catch (const Failure&) {
    return std::nullopt;  // What the node itself has said is then the best answer.
  }
}

}  // namespace

Json FetchGroups(AdminClient& admin, const std::string& request, std::uint64_t limit) {
  return *FetchPages(admin, request, limit, /*may_shift=*/true);
}

Json FetchAllGroups(AdminClient& admin, Console& console) {
  try {
    do {
      auto all = FetchPages(admin, "cluster/groups?order=id", 0, /*may_shift=*/false);
      if (all) return *std::move(all);
    } while (admin.Pause());
  } catch (const Failure& failure) {
    if (failure.code != "NotFound") throw;
    console.Note("warning: this node runs release 1.0, so this covers only its own groups");
    return FetchGroups(admin, "groups?order=id", 0);
  }
  Fail(Exit::kFailed, "groups keep being created or destroyed while they are listed");
}

bool CheckWhole(const Json& answer, Console& console) {
  const Json complete = answer.value("complete", Json{{"ok", true}});
  if (!complete.at("ok"))
    console.Note("error: this is only a part: " + Show(complete.at("message")));
  const Json& groups = answer.at("groups");
  const auto unknown = std::count_if(groups.begin(), groups.end(), [](const Json& group) {
    return group.value("health", "") == "unknown";
  });
  if (unknown > 0) {
    console.Note(Text("error: this is only a part: no node that answers holds ",
                      Counted(unknown, "group"), "; see 'synodctl cluster'"));
  }
  return complete.at("ok") && unknown == 0;
}

Json FetchGroup(AdminClient& admin, std::uint64_t id) {
  Json group;
  try {
    group = admin.Get(Text("groups/", id));
  } catch (const Failure& failure) {
    const auto location = failure.code == "UnknownGroup" ? TryToLocate(admin, id) : std::nullopt;
    if (!location) throw;
    return {{"group", Text(id)}, {"location", *location}};
  }
  const Json error = group.value("error", Json());
  if (error.is_null() || error.at("code") != "NotMember") return group;
  if (const auto location = TryToLocate(admin, id)) group["location"] = *location;
  return group;
}

}  // namespace synod::ctl
