// What the API says about the node and its groups.

#include <algorithm>
#include <map>
#include <set>

#include "api.h"
#include "diagnosis.h"
#include "group_page.h"
#include "words.h"

namespace synod::admin {
namespace {

struct Examined {
  GroupId id;
  GroupStatus status;
  std::vector<Problem> problems;
};

Result<Examined> Examine(const Api& api, const NodeStatus& status, GroupId id) {
  Result<GroupStatus> group = api.node.GetGroupStatus(id);
  if (!group.ok()) return group.status();
  std::vector<Problem> problems =
      Diagnose(id, group.value(), api.node.id(), status, api.stalls.StalledFor(id, group.value()));
  return Examined{id, std::move(group).value(), std::move(problems)};
}

// One at a time, because there can be very many. A group that has just been destroyed is left out.
void ExamineAll(const Api& api, const NodeStatus& status, const auto& visit) {
  for (const GroupId id : api.node.ListGroups()) {
    if (const Result<Examined> group = Examine(api, status, id); group.ok()) visit(group.value());
  }
}

Json ProblemJson(const Problem& problem) {
  return {{"kind", kProblemNames[static_cast<std::size_t>(problem.kind)]},
          {"severity", problem.critical() ? "critical" : "warning"},
          {"message", problem.message},
          {"advice", problem.advice},
          {"command", problem.command}};
}

Json ReplicaJson(const ReplicaStatus& replica) {
  return {{"node", replica.node},
          {"durable_instance", replica.durable_instance},
          {"lag_instances", replica.lag_instances}};
}

// `all_members` has the members of this node's groups. A node without groups cannot judge.
Json PeerJson(const PeerStatus& peer, const std::set<NodeId>& all_members) {
  return {{"node", peer.id},
          {"address", peer.address},
          {"up", peer.up},
          {"connection_error", ErrorJson(peer.connection_error)},
          {"can_vote", peer.can_vote},
          {"disk_full", peer.disk_full},
          {"disk_slow", peer.disk_slow},
          {"release", Clip(peer.release)},
          {"application_version", std::to_string(peer.application_version)},
          {"smids", peer.smids ? Json(*peer.smids) : Json()},
          {"clock_offset_ms", peer.clock_offset ? Json(peer.clock_offset->count()) : Json()},
          {"master_priority", peer.master_priority},
          {"no_member", !all_members.empty() && !all_members.contains(peer.id)}};
}

Json SecurityJson(const std::optional<NetworkSecurity>& security) {
  if (!security) return nullptr;
  return {{"certificates", security->certificates},
          {"keys", security->keys},
          {"accepts_plaintext", security->accepts_plaintext},
          {"plaintext_peers", security->plaintext_peers}};
}

Json RepairsJson(const Repairs& repairs) {
  return {{"values", repairs.values},
          {"records", repairs.records},
          {"checkpoints", repairs.checkpoints},
          {"replicas", repairs.replicas},
          {"last", Clip(repairs.last)}};
}

Json GroupJson(const Examined& group) {
  const GroupStatus& status = group.status;
  return {
      {"group", group.id},
      {"master", NodeJson(status.master)},
      {"term", status.term == Term{} ? Json() : Json(status.term)},
      {"chosen_instance", status.chosen_instance},
      {"durable_instance", status.durable_instance},
      {"executed_instance", status.executed_instance},
      {"checkpoint_instance", status.checkpoint_instance},
      {"trimmed_instance", status.trimmed_instance},
      {"pin", ToString(status.pin)},
      {"pin_detail", Clip(status.pin_detail)},
      {"members", MembersJson(status.members)},
      {"replicas", ArrayOf(status.replicas, ReplicaJson)},
      {"error", ErrorJson(status.error)},
      {"damage", ErrorJson(status.damage)},
      {"failing_command", status.failing_command ? PositionJson(*status.failing_command) : Json()},
      {"skipped_commands", ArrayOf(status.skipped_commands, PositionJson)},
      {"quarantined", status.quarantined},
      {"comparison", ComparisonJson(status.comparison)},
      {"last_error", ErrorJson(status.last_error)},
      {"last_error_unix_ms", TimeJson(status.last_error_time)},
      {"problems", ArrayOf(group.problems, ProblemJson)}};
}

class GroupFilter {
 public:
  GroupFilter(Fields& fields, NodeId self)
      : self_(self),
        trouble_(fields.Boolean("trouble").value_or(false)),
        led_(fields.Boolean("led").value_or(false)),
        master_(fields.Number("master", 1)),
        problem_(fields.Choice("problem", kProblemNames)),
        search_(Lower(Trim(fields.Text("search").value_or("")))) {}

  bool Admits(const Examined& group) const {
    const auto of_kind = [this](const Problem& problem) {
      return static_cast<std::size_t>(problem.kind) == problem_;
    };
    return (!trouble_ || !group.problems.empty()) && (!led_ || group.status.master == self_) &&
           (!master_ || group.status.master.value() == master_) &&
           (!problem_ || std::ranges::any_of(group.problems, of_kind)) && Mentions(group);
  }

 private:
  bool Mentions(const Examined& group) const {
    // A number is an id. Most messages hold numbers too, and would bury the group that is sought.
    if (search_.find_first_not_of("0123456789") == std::string::npos) {
      return std::to_string(group.id.value()).starts_with(search_);
    }
    return std::ranges::any_of(group.problems, [this](const Problem& problem) {
      const std::string_view kind = kProblemNames[static_cast<std::size_t>(problem.kind)];
      return kind.find(search_) != std::string_view::npos ||
             Lower(problem.message).find(search_) != std::string::npos;
    });
  }

  NodeId self_;
  bool trouble_;
  bool led_;
  std::optional<std::uint64_t> master_;
  std::optional<std::size_t> problem_;
  std::string search_;
};

}  // namespace

Result<Json> GetStatus(Call& call) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  const PNode& node = call.api.node;
  const Result<NodeStatus> found = node.GetNodeStatus();
  if (!found.ok()) return found.status();
  const NodeStatus& status = found.value();

  std::uint64_t total = 0;
  std::uint64_t no_master = 0;
  std::uint64_t in_trouble = 0;
  std::uint64_t critical = 0;
  std::map<NodeId, std::uint64_t> masters;
  std::set<NodeId> all_members;
  ExamineAll(call.api, status, [&](const Examined& group) {
    ++total;
    ++(group.status.master == NodeId{} ? no_master : masters[group.status.master]);
    if (!group.problems.empty()) ++in_trouble;
    if (std::ranges::any_of(group.problems, &Problem::critical)) ++critical;
    const GroupMembers& members = group.status.members;
    all_members.insert(members.voters.begin(), members.voters.end());
    all_members.insert(members.observers.begin(), members.observers.end());
  });
  const std::uint64_t led = masters.contains(node.id()) ? masters[node.id()] : 0;
  const auto share = [](const auto& entry) {
    return Json{{"node", entry.first}, {"groups", entry.second}};
  };
  const auto peer = [&all_members](const PeerStatus& any) { return PeerJson(any, all_members); };
  return Json{{"node", node.id()},
              {"cluster_name", status.cluster_name},
              {"cluster_id", std::to_string(status.cluster_id)},
              {"address", status.address},
              {"release", status.release},
              {"application_version", std::to_string(status.application_version)},
              {"smids", status.smids},
              {"read_only", call.api.read_only},
              {"live", CheckJson(status.live)},
              {"ready", CheckJson(status.ready)},
              {"safe_to_stop", CheckJson(status.safe_to_stop)},
              {"disk", CheckJson(status.disk)},
              {"directory", CheckJson(status.directory)},
              {"clock", CheckJson(status.clock)},
              {"problems", ArrayOf(DiagnoseDirectory(status), ProblemJson)},
              {"repairs", RepairsJson(status.repairs)},
              {"scrubs", status.scrubs},
              {"security", SecurityJson(status.security)},
              {"dropped_log_lines", status.dropped_log_lines},
              {"master_priority", status.master_priority},
              {"drained", status.master_priority == 0},
              {"log_bytes", status.log_bytes},
              {"queued_bytes", status.queued_bytes},
              {"pinning_groups", status.pinning_groups},
              {"trimming_paused", status.trimming_paused},
              {"restart_heals", status.restart_heals},
              {"groups",
               {{"total", total},
                {"led", led},
                {"no_master", no_master},
                {"in_trouble", in_trouble},
                {"critical", critical}}},
              {"masters", ArrayOf(masters, share)},
              {"peers", ArrayOf(status.peers, peer)}};
}

Result<Json> GetGroups(Call& call) {
  const PNode& node = call.api.node;
  const GroupPage page(call.fields);
  const GroupFilter filter(call.fields, node.id());
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  const Result<NodeStatus> status = node.GetNodeStatus();
  if (!status.ok()) return status.status();

  std::uint64_t total = 0;
  std::vector<std::pair<std::size_t, GroupId>> ranked;
  ExamineAll(call.api, status.value(), [&](const Examined& group) {
    ++total;
    if (!filter.Admits(group)) return;
    const bool last = page.by_id || group.problems.empty();
    ranked.emplace_back(
        last ? kProblemNames.size() : static_cast<std::size_t>(group.problems.front().kind),
        group.id);
  });
  std::ranges::sort(ranked);

  Json groups = Json::array();
  for (std::uint64_t i = page.offset; i < ranked.size() && i - page.offset < page.limit; ++i) {
    const Result<Examined> group = Examine(call.api, status.value(), ranked[i].second);
    if (group.ok()) groups.push_back(GroupJson(group.value()));
  }
  return Json{{"total", total},
              {"matched", ranked.size()},
              {"offset", page.offset},
              {"groups", std::move(groups)}};
}

Result<Json> GetGroup(Call& call) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  const Result<NodeStatus> status = call.api.node.GetNodeStatus();
  if (!status.ok()) return status.status();
  const Result<Examined> group = Examine(call.api, status.value(), GroupId{call.id});
  if (!group.ok()) return group.status();
  return GroupJson(group.value());
}

}  // namespace synod::admin
