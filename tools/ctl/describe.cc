#include "ctl/describe.h"

#include <nlohmann/json.hpp>

#include "group/format/membership_format.h"
#include "node/datadir/cluster_roster.h"

namespace synod::ctl {
namespace {

std::string ShowRoster(const std::string& encoded) {
  const std::optional<ClusterRoster> roster = DecodeRoster(encoded);
  if (!roster) return "unreadable";
  std::vector<std::string> nodes;
  for (const auto& [id, node] : roster->nodes) {
    nodes.push_back(
        Text(id, " ", ToString(node.state), node.zone.empty() ? "" : " in ", node.zone));
  }
  return Text("version ", roster->version, " (", Counted(roster->replicas, "replica"),
              roster->paused ? ", paused" : "", "; nodes ", Join(nodes),
              roster->retired.empty() ? "" : "; retired " + Join(roster->retired), ")");
}

// Null if it is unreadable.
Json RosterJson(const std::string& encoded) {
  const std::optional<ClusterRoster> roster = DecodeRoster(encoded);
  if (!roster) return nullptr;
  Json nodes = Json::array();
  for (const auto& [id, node] : roster->nodes) {
    nodes.push_back({{"node", Text(id)}, {"state", ToString(node.state)}, {"zone", node.zone}});
  }
  return {{"version", roster->version},
          {"replicas", roster->replicas},
          {"replace_after_ms", roster->replace_after.count()},
          {"paused", roster->paused},
          {"nodes", nodes},
          {"retired", NodesJson(roster->retired)}};
}

}  // namespace

std::string ShowNodes(const std::vector<NodeId>& nodes) {
  std::string out = nodes.empty() ? "-" : Join(nodes);
  std::erase(out, ' ');
  return out;
}

Json NodesJson(const std::vector<NodeId>& nodes) {
  Json list = Json::array();
  for (const NodeId node : nodes) list.push_back(Text(node));
  return list;
}

std::string ShowBallot(const Ballot& ballot) {
  return Text(ballot.membership_version, ".", ballot.round, ".", ballot.member, ".",
              ballot.start_count);
}

std::string ShowMembers(const Membership& membership) {
  if (membership.destroyed()) return Text("version ", membership.version, ", destroyed");
  const GroupMembers members = MembersOf(membership);
  return Text(
      "version ", members.version, ", voters ", ShowNodes(members.voters),
      members.observers.empty() ? "" : ", observers " + ShowNodes(members.observers),
      membership.skipped.empty() ? "" : ", skipped commands " + Join(membership.skipped),
      membership.arriving == NodeId{} ? "" : Text(", arriving ", membership.arriving),
      membership.preferred == NodeId{} ? "" : Text(", preferred master ", membership.preferred),
      membership.roster ? ", roster " + ShowRoster(*membership.roster) : "");
}

Json MembersJson(const Membership& membership) {
  const GroupMembers members = MembersOf(membership);
  Json json{{"voters", NodesJson(members.voters)},
            {"observers", NodesJson(members.observers)},
            {"version", members.version}};
  if (membership.arriving != NodeId{}) json["arriving"] = Text(membership.arriving);
  if (membership.preferred != NodeId{}) json["preferred"] = Text(membership.preferred);
  if (membership.roster) json["roster"] = RosterJson(*membership.roster);
  return json;
}

std::string ShowIdentity(const Identity& identity) {
  if (identity.node == NodeId{}) {
    return Text("a backup of the cluster \"", identity.cluster_name, "\", with ",
                Counted(identity.group_count, "fixed group"));
  }
  return Text("node ", identity.node, " of the cluster \"", identity.cluster_name, "\" (",
              identity.roster.empty() ? "not yet founded or joined"
                                      : Text("id ", ClusterIdOf(identity.roster)),
              "), with ", Counted(identity.group_count, "fixed group"));
}

Json IdentityJson(const Identity& identity) {
  Json addresses = Json::object();
  for (const auto& [node, address] : identity.addresses) addresses[Text(node)] = address;
  return {{"node", Text(identity.node)},
          {"cluster_name", identity.cluster_name},
          {"cluster_id", Text(ClusterIdOf(identity.roster))},
          {"directory_id", Text(identity.directory)},
          {"group_count", identity.group_count},
          {"start_count", identity.start_count},
          {"founders", NodesJson(FoundersOf(identity).voters)},
          {"learned_addresses", addresses}};
}

std::chrono::milliseconds BackupTimeOf(const Remains& remains) {
  return std::chrono::floor<std::chrono::milliseconds>(remains.backup_time->time_since_epoch());
}

std::string_view AbsenceOf(const GroupSurvey& group, const std::optional<Identity>& identity) {
  const Membership& members = group.membership;
  if (members.destroyed()) return "";
  if (group.departure.version != 0 && group.departure.version == members.version) return "left";
  const bool of_node = identity && identity->node != NodeId{};
  return of_node && !members.seats.contains(identity->node) ? "no_member" : "";
}

Json GroupJson(GroupId id, const GroupSurvey& group, const std::optional<Identity>& identity) {
  const std::string_view absence = AbsenceOf(group, identity);
  return {{"group", Text(id)},
          {"members", MembersJson(group.membership)},
          {"destroyed", group.membership.destroyed()},
          {"absent", absence.empty() ? Json() : Json(absence)},
          {"promised_ballot", ShowBallot(group.promised)},
          {"trimmed_instance", group.stored.trimmed},
          {"checkpoint_instance", group.checkpoint_instance()},
          {"chosen_instance", group.chosen()},
          {"accepted_instance", group.accepted()},
          {"damaged_instances", group.lost}};
}

std::string ShowFinding(const Finding& finding) {
  return Text(finding.kind == Finding::Kind::kDamage ? "damage: " : "torn tail: ", finding.file,
              finding.offset ? Text(" at offset ", *finding.offset) : "",
              finding.file.empty() ? "" : ": ", finding.message);
}

Json FindingJson(const Finding& finding) {
  return {{"kind", finding.kind == Finding::Kind::kDamage ? "damage" : "torn_tail"},
          {"file", finding.file.empty() ? Json() : Json(finding.file)},
          {"offset", finding.offset ? Json(*finding.offset) : Json()},
          {"message", finding.message}};
}

}  // namespace synod::ctl
