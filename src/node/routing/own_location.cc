#include "node/routing/own_location.h"

#include <string>
#include <utility>

#include "base/text.h"
#include "group/format/membership_format.h"

namespace synod {

std::optional<routing::Location> OwnLocation(const RoutingEnv& env, GroupId id) {
  routing::Location out;
  out.set_group(id.value());
  const Group* const group = env.loop.groups().Find(id);
  if (group == nullptr) {
    std::optional<std::string> tombstone = env.loop.groups().Tombstone(id);
    if (!tombstone) return std::nullopt;
    out.set_membership(*std::move(tombstone));
    out.set_settled(true);
    return out;
  }
  if (group->membership().version == 0) return std::nullopt;
  out.set_membership(EncodeMembership(group->membership()));
  out.set_settled(group->settled());
  out.set_serves(group->serves() && env.node.disk.DirectoryRefusal().ok());
  if (!out.serves()) return out;
  if (group->master()) out.set_master(group->master()->member.value());
  PutIds(group->applier().smids(), *out.mutable_smids());
  out.set_min_application_version(group->applier().progress().needs.min_application_version);
  if (const Status why = RoutedProposalRefusal(env, *group); !why.ok()) {
    *out.mutable_refusal() = ToWire(why);
  }
  return out;
}

Status RoutedProposalRefusal(const RoutingEnv& env, const Group& group) {
  const Membership& membership = group.membership();
  const Applier::Progress progress = group.applier().progress();
  const SoftwareTable& software = env.control.peers.software();
  if (const Status why = software.CheckMayPass10(membership, progress.needs); !why.ok()) {
    return Error(why.code() == StatusCode::kNotReady ? why.code() : StatusCode::kNotMember,
                 "group ", group.id(), " takes proposals only on its members, such as nodes ",
                 Join(membership.voters), ", since ", why.message());
  }
  Status why = progress.stopped;
  if (why.ok()) why = env.node.disk.ProposalRefusal();
  return why.ok() ? why : Error(why.code(), "node ", env.self(), " says: ", why.message());
}

}  // namespace synod
