#include "node/peers/founding.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "synod/transport.h"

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

Founding::Founding(Identity& identity, const std::vector<NodeId>& founders, Time alone_from,
                   Reporter reporter)
    : identity_(identity),
      reporter_(std::move(reporter)),
      alone_from_(alone_from),
      cluster_(ClusterIdOf(identity.roster)) {
  for (const NodeId node : founders) {
    met_[node] = node == identity.node ? identity.directory : DirectoryId{};
  }
}

bool Founding::OnEnvelope(const Envelope& envelope) {
  if (!envelope.heartbeat) return false;
  ignored_.erase(envelope.from);
  if (Recognizes(envelope)) return false;
  const Heartbeat& heartbeat = *envelope.heartbeat;
  if (std::string objection = Objection(envelope, heartbeat); !objection.empty()) {
    if (objections_.size() >= kMaxNodes) {
      objections_.clear();
      ignored_.clear();
    }
    ignored_.insert(envelope.from);
    std::string& last = objections_[envelope.from];
    if (last != objection) reporter_.Error(objection);
    last = std::move(objection);
    reports_.erase(envelope.from);
    return false;
  }
  if (founded()) return false;
  objections_.erase(envelope.from);
  if (envelope.cluster != 0) {
    Enter(heartbeat.roster);
    return true;
  }
  if (!met_.contains(envelope.from)) return false;

  const bool news = std::exchange(met_[envelope.from], envelope.directory) != envelope.directory;
  reports_[envelope.from] = heartbeat.roster;
  const auto agrees = [&](const auto& report) { return report.second == met_; };
  if (reports_.size() + 1 == met_.size() && std::ranges::all_of(reports_, agrees)) Enter(met_);
  return founded() || news;
}

void Founding::Enter(const Roster& roster) {
  SYNOD_CHECK(!founded());
  identity_.roster = roster;
  cluster_ = ClusterIdOf(roster);
  const auto own = roster.find(identity_.node);
  if (own == roster.end()) {
    reporter_.Info("this node has met the cluster founded by ", Join(Nodes(roster)),
                   ", and votes in no group until it is added or readmitted");
  } else if (own->second != identity_.directory) {
    // Rare: a wiped founder adopts the cluster without a vote.
    reporter_.Warning("this node does not vote until it is readmitted: the cluster knows it by ",
                      "another data directory, so this one was wiped or replaced");
  } else {
    reporter_.Info("the cluster is founded, with the nodes ", Join(Nodes(roster)));
  }
}

std::string Founding::Objection(const Envelope& envelope, const Heartbeat& heartbeat) const {
  const NodeId peer = envelope.from;
  if (founded() && envelope.cluster != 0) {
    return Text("node ", peer, " is ignored: it belongs to another cluster of the same name, ",
                "which was founded apart from this one by ", Join(Nodes(heartbeat.roster)),
                ". To move a node between them, start it with join on an empty directory");
  }
  if (heartbeat.group_count != identity_.group_count) {
    return Text("node ", peer, " has group_count ", heartbeat.group_count, ", and this node has ",
                identity_.group_count);
  }
  // The rest is between two nodes that would found a cluster.
  if (founded() || envelope.cluster != 0 || met_.empty()) return {};
  if (heartbeat.roster.empty()) {
    return met_.contains(peer) ? Text("node ", peer, " only joins, so it cannot be a founder") : "";
  }
  if (Nodes(heartbeat.roster) != Nodes(met_)) {
    return Text("node ", peer, " has the members ", Join(Nodes(heartbeat.roster)),
                ", and this node has ", Join(Nodes(met_)));
  }
  return {};
}

void Founding::Describe(Heartbeat& heartbeat) const {
  heartbeat.group_count = identity_.group_count;
  heartbeat.roster = founded() ? identity_.roster : met_;
}

bool Founding::Tick(Time now) {
  if (founded()) return false;
  if (met_.size() == 1) {
    if (now >= alone_from_) Enter(met_);
    return founded();
  }
  if (report_at_ == kNever) report_at_ = now + kFirstReport;
  if (now < report_at_) return false;
  report_at_ = now + kLaterReports;
  for (const auto& [node, objection] : objections_) reporter_.Error(objection);
  reporter_.Warning(Awaited());
  return false;
}

std::string Founding::WhyIgnored(NodeId node) const {
  return ignored_.contains(node) ? ": " + objections_.at(node) : "";
}

std::string Founding::WhyNotFounded() const {
  if (founded()) return {};
  return Text(": ", Awaited(), ignored_.empty() ? "" : "; " + objections_.at(*ignored_.begin()));
}

std::string Founding::Awaited() const {
  if (met_.empty()) return "this node founds no cluster, and waits to hear from one that exists";
  if (met_.size() == 1)
    return "the first start listens for a cluster that has this node as a member";
  std::vector<NodeId> unmet;
  std::vector<NodeId> unready;
  for (const auto& [node, directory] : met_) {
    if (node == identity_.node) continue;
    (reports_.contains(node) ? unready : unmet).push_back(node);
  }
  if (unmet.empty()) {
    return Text("the first start waits for the nodes ", Join(unready), " to meet each other");
  }
  return Text("the first start waits to meet all members; missing: ", Join(unmet));
}

}  // namespace synod
