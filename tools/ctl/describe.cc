#include "ctl/describe.h"

#include <nlohmann/json.hpp>

#include "group/format/membership_format.h"

namespace synod::ctl {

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
  return Text("version ", members.version, ", voters ", ShowNodes(members.voters),
              members.observers.empty() ? "" : ", observers " + ShowNodes(members.observers),
              membership.skipped.empty() ? "" : ", skipped commands " + Join(membership.skipped));
}

Json MembersJson(const Membership& membership) {
  const GroupMembers members = MembersOf(membership);
  return {{"voters", NodesJson(members.voters)},
          {"observers", NodesJson(members.observers)},
          {"version", members.version}};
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

Json GroupJson(GroupId id, const GroupSurvey& group) {
  return {{"group", Text(id)},
          {"members", MembersJson(group.membership)},
          {"destroyed", group.membership.destroyed()},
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
