// What a data directory holds, as text and as JSON.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ctl/console.h"
#include "node/backup/force_new_cluster.h"
#include "node/backup/survey.h"

namespace synod::ctl {

using offline::EntryPlace;
using offline::Finding;
using offline::GroupSurvey;
using offline::StoredLog;
using offline::Survey;

// "1,2,3", or "-" if there are none.
std::string ShowNodes(const std::vector<NodeId>& nodes);
Json NodesJson(const std::vector<NodeId>& nodes);

// Its membership version, round, member and start count: "1.4.2.1".
std::string ShowBallot(const Ballot& ballot);

std::string ShowMembers(const Membership& membership);
Json MembersJson(const Membership& membership);

// "node 2 of the cluster "synod" (id 123), with 16 fixed groups"
std::string ShowIdentity(const Identity& identity);
Json IdentityJson(const Identity& identity);

// When the backup began, since 1970.
std::chrono::milliseconds BackupTimeOf(const Remains& remains);

// Why the directory has no current replica of the group: "left" once its node has dropped it, or
// "no_member". Empty if it has one, or if that cannot be told.
std::string_view AbsenceOf(const GroupSurvey& group, const std::optional<Identity>& identity);

// The group's members and positions.
Json GroupJson(GroupId id, const GroupSurvey& group, const std::optional<Identity>& identity);

// "damage: 0000000001.segment at offset 4096: ..."
std::string ShowFinding(const Finding& finding);
Json FindingJson(const Finding& finding);

}  // namespace synod::ctl
