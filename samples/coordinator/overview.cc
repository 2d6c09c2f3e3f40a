#include "coordinator/overview.h"

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <system_error>

namespace coordinator {
namespace {

// Of a member that zoo.cfg does not list, only the address of its servers' port is known.
void WriteMember(std::ostream& out, synod::NodeId id, std::string_view role, const Config& config,
                 const std::vector<synod::PeerStatus>& peers) {
  const auto line = std::ranges::find(config.servers, id, &ServerLine::node_id);
  if (line == config.servers.end()) {
    const auto peer = std::ranges::find(peers, id, &synod::PeerStatus::id);
    if (peer == peers.end() || peer->address.empty()) return;
    out << "server." << id.value() << '=' << peer->address << ":0:" << role << '\n';
    return;
  }
  out << "server." << line->number << '=' << line->peer.ToString() << ':' << line->election_port
      << ':' << role;
  if (!line->client.host.empty()) {
    out << ';' << line->client.ToString();
  } else if (line->client.port != 0) {
    out << ';' << line->client.port;
  }
  out << '\n';
}

// Solr takes a line with nothing after its "=" for an error.
std::string Conf(const Config& config, const synod::GroupMembers& members,
                 const std::vector<synod::PeerStatus>& peers) {
  std::ostringstream out;
  const auto add = [&](std::string_view key, const auto& value) {
    out << key << '=' << value << '\n';
  };
  std::error_code no_working_directory;
  const std::filesystem::path absolute =
      std::filesystem::absolute(config.data_dir, no_working_directory);
  const std::string data = (absolute.empty() ? config.data_dir : absolute.string()) + "/synod";
  add("clientPort", config.client.port);
  add("secureClientPort", -1);
  add("dataDir", data);
  add("dataLogDir", data);
  add("tickTime", config.tick.count());
  add("maxClientCnxns", config.max_connections_per_address);
  add("minSessionTimeout", config.timeouts.min.count());
  add("maxSessionTimeout", config.timeouts.max.count());
  add("serverId", config.self.number);
  if (config.servers.size() <= 1) return out.str();

  add("electionPort", config.self.election_port);
  add("quorumPort", config.self.peer.port);
  add("peerType", std::ranges::count(members.observers, config.self.node_id()));
  out << "membership: \n";
  for (const synod::NodeId id : members.voters) WriteMember(out, id, "participant", config, peers);
  for (const synod::NodeId id : members.observers) WriteMember(out, id, "observer", config, peers);
  out << std::hex;
  add("version", members.version);
  return out.str();
}

}  // namespace

Overview MakeOverview(const Config& config, const synod::GroupMembers& members,
                      const std::vector<synod::PeerStatus>& peers) {
  Overview overview{.voters = members.voters.size(), .conf = Conf(config, members, peers)};
  for (const synod::PeerStatus& peer : peers) {
    if (!peer.up) continue;
    overview.followers += std::ranges::count(members.voters, peer.id);
    overview.observers += std::ranges::count(members.observers, peer.id);
  }
  return overview;
}

}  // namespace coordinator
