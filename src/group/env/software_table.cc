#include "group/env/software_table.h"

#include <utility>

#include "base/text.h"

namespace synod {

SoftwareTable::SoftwareTable(NodeId self, Software own, Reports stored)
    : self_(self), own_(std::move(own)), peers_(std::move(stored)), heard_{self} {
  Recount();
}

const Software* SoftwareTable::Find(NodeId node) const {
  if (node == self_) return &own_;
  const auto found = peers_.find(node);
  return found == peers_.end() ? nullptr : &found->second;
}

bool SoftwareTable::RunsAtLeast(NodeId node, std::uint32_t release) const {
  const Software* software = Find(node);
  return software != nullptr && software->release >= release;
}

bool SoftwareTable::Set(NodeId node, const Software& software) {
  heard_.insert(node);
  if (const Software* last = Find(node); last != nullptr && *last == software) return false;
  peers_[node] = software;
  Recount();
  return true;
}

bool SoftwareTable::Forget(NodeId node) {
  heard_.erase(node);
  if (peers_.erase(node) == 0) return false;
  Recount();
  return true;
}

void SoftwareTable::Recount() {
  some_lack_smids_ = std::ranges::any_of(peers_, [&](const auto& peer) {
    return std::ranges::any_of(own_.smids, [&](Smid smid) { return peer.second.Lacks(smid); });
  });
}

Status SoftwareTable::CheckMayPass10(const Membership& membership, const LogNeeds& log) const {
  if (log.past_1_0 || membership.past_1_0()) return Status::Ok();
  Status why;
  for (const auto& [node, directory] : membership.seats) {
    if (RunsAtLeast(node, kRelease11)) continue;
    if (heard_.contains(node)) {
      return Error(StatusCode::kNotUpgraded, "node ", node, " runs release 1.0");
    }
    why = Error(StatusCode::kNotReady, "node ", node, " is not known to run release 1.1 or later");
  }
  return why;
}

// An observer that lacks the SMID only stops, and harms no majority. Versions are asked of every
// member. One that has never reported either has the log's version, or has stopped already.
Status SoftwareTable::CheckProposal(const Membership& membership, const LogNeeds& log, Smid smid,
                                    std::uint64_t min_application_version) const {
  if (!some_lack_smids_ && min_application_version == 0 && !own_.Lacks(smid)) return Status::Ok();
  std::vector<std::string> objections;
  bool certain = false;
  for (const auto& [node, directory] : membership.seats) {
    const Software* software = Find(node);
    const std::uint64_t version =
        software != nullptr ? software->application_version : log.min_application_version;
    if (software != nullptr && software->Lacks(smid) && membership.IsVoter(node)) {
      objections.push_back(Text("node ", node, " lacks SMID ", smid));
    } else if (version < min_application_version) {
      objections.push_back(software == nullptr
                               ? Text("node ", node, " has never reported its application version")
                               : Text("node ", node, " has application version ", version, ", not ",
                                      min_application_version));
    } else {
      continue;
    }
    certain |= heard_.contains(node);
  }
  if (objections.empty()) return Status::Ok();
  return Error(certain ? StatusCode::kNotUpgraded : StatusCode::kNotReady,
               "the proposal was not sent: by the last reports, ", Join(objections));
}

}  // namespace synod
