#include "node/founding.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {
namespace {

constexpr Duration kFirstReport = std::chrono::seconds(2);
constexpr Duration kLaterReports = std::chrono::seconds(30);

std::vector<NodeId> Nodes(const Roster& roster) {
  std::vector<NodeId> nodes;
  for (const auto& [node, directory] : roster) nodes.push_back(node);
  return nodes;
}

}  // namespace

Founding::Founding(Identity& identity, const std::vector<NodeId>& members, Reporter reporter)
    : identity_(identity), reporter_(std::move(reporter)), met_(identity.roster) {
  for (const NodeId member : members) met_.try_emplace(member);
  met_[identity.node] = identity.directory;
}

bool Founding::OnEnvelope(const Envelope& envelope) {
  if (!envelope.heartbeat || !met_.contains(envelope.from)) return false;
  const Heartbeat& heartbeat = *envelope.heartbeat;
  if (founded() && heartbeat.founded && Recognizes(envelope)) return false;
  if (std::string objection = Objection(envelope, heartbeat); !objection.empty()) {
    std::string& last = objections_[envelope.from];
    if (last != objection) reporter_.Error(objection);
    last = std::move(objection);
    reports_.erase(envelope.from);
    return false;
  }
  if (founded()) return false;
  objections_.erase(envelope.from);

  const Roster before = met_;
  met_[envelope.from] = envelope.directory;
  reports_[envelope.from] = heartbeat.roster;
  if (heartbeat.founded) met_ = heartbeat.roster;
  const auto agrees = [&](const auto& report) { return report.second == met_; };
  if (heartbeat.founded ||
      (reports_.size() + 1 == met_.size() && std::ranges::all_of(reports_, agrees))) {
    identity_.roster = met_;
    reporter_.Info("the cluster is founded, with the nodes ", Join(Nodes(met_)));
  }
  return founded() || met_ != before;
}

std::string Founding::Objection(const Envelope& envelope, const Heartbeat& heartbeat) const {
  const NodeId peer = envelope.from;
  if (founded() && !Recognizes(envelope)) {
    return Text("node ", peer,
                " is ignored: its data directory is not the one with which it "
                "joined the cluster, so it may have forgotten its votes");
  }
  if (heartbeat.group_count != identity_.group_count) {
    return Text("node ", peer, " has ", heartbeat.group_count, " groups, and this node has ",
                identity_.group_count);
  }
  if (Nodes(heartbeat.roster) != Nodes(met_)) {
    return Text("node ", peer, " has the members ", Join(Nodes(heartbeat.roster)),
                ", and this node has ", Join(Nodes(met_)));
  }
  if (heartbeat.founded && heartbeat.roster.at(identity_.node) != identity_.directory) {
    return Text("this node does not vote: node ", peer,
                " knows it by another data directory, "
                "so this one was wiped or replaced");
  }
  return {};
}

bool Founding::Recognizes(const Envelope& envelope) const {
  const auto member = identity_.roster.find(envelope.from);
  return member != identity_.roster.end() && member->second == envelope.directory;
}

void Founding::Describe(Heartbeat& heartbeat) const {
  heartbeat.founded = founded();
  heartbeat.group_count = identity_.group_count;
  heartbeat.roster = met_;
}

void Founding::Tick(Time now) {
  if (founded()) return;
  if (report_at_ == kNever) report_at_ = now + kFirstReport;
  if (now < report_at_) return;
  report_at_ = now + kLaterReports;
  for (const auto& [node, objection] : objections_) reporter_.Error(objection);
  std::vector<NodeId> unmet;
  std::vector<NodeId> unready;
  for (const auto& [node, directory] : met_) {
    if (node == identity_.node) continue;
    (reports_.contains(node) ? unready : unmet).push_back(node);
  }
  if (unmet.empty()) {
    reporter_.Warning("the first start waits for the nodes ", Join(unready), " to meet each other");
  } else {
    reporter_.Warning("the first start waits to meet all members; missing: ", Join(unmet));
  }
}

}  // namespace synod
