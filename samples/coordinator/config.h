// zoo.cfg and myid.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/clients.h"
#include "synod/status.h"
#include "synod/types.h"

namespace coordinator {

struct Address {
  std::string host{};  // Without brackets.
  std::uint16_t port = 0;

  std::string ToString() const;
  bool IsEveryInterface() const { return host == "0.0.0.0" || host == "::"; }
};

// A line `server.N=host:port:port[:role][;[host:]port]`.
struct ServerLine {
  std::uint64_t number = 0;
  Address peer{};                   // Has the first port.
  std::uint16_t election_port = 0;  // The second, which only the word conf shows.
  bool observer = false;
  Address client{};  // Either part may be missing.

  // ZooKeeper allows the number zero, and Synod does not.
  synod::NodeId node_id() const { return synod::NodeId{number != 0 ? number : UINT64_MAX}; }
};

struct Config {
  std::string data_dir{};
  Address client{};
  bool client_host_given = true;  // Otherwise it is loopback, unlike ZooKeeper's default.
  milliseconds tick{3000};
  Timeouts timeouts{};
  std::size_t max_connections_per_address = 60;  // Zero means any number, here and below.
  std::size_t max_connections = 0;
  std::uint64_t snap_count = 100'000;
  milliseconds read_wait{500};

  std::string cluster_key_file{};
  bool insecure_network = false;  // For the peers' port, the clients' and the admin server's.
  std::string password_file{};
  ClientPolicy policy{};  // Only ReadConfig fills in its password.

  std::vector<ServerLine> servers{};  // Empty for a standalone server.
  ServerLine self{.number = 1};
  std::string dynamic_config_file{};      // It holds the server lines instead.
  bool listens_on_all_addresses = false;  // For the other servers.

  std::vector<std::string> ignored_keys{};
  std::vector<std::string> overridden_keys{};  // A later line gives each another value.

  // As Options::listen_address.
  std::string PeerListenAddress() const;
};

// Leaves `self` and the defaults of `client` to ApplyMyId.
synod::Result<Config> ParseConfig(std::string_view zoo_cfg);

// Takes the server lines from the text of the dynamicConfigFile.
synod::Status ApplyDynamicConfig(std::string_view text, Config& config);

// `myid` is the file's text. It is ignored without server lines.
synod::Status ApplyMyId(std::string_view myid, Config& config);

// All three, from their files.
synod::Result<Config> ReadConfig(const std::string& path);

}  // namespace coordinator
