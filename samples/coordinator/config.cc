#include "coordinator/config.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "ascii.h"
#include "coordinator/properties.h"
#include "synod/internal/parse_number.h"

namespace coordinator {
namespace {

using synod::Status;

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxServers = 64;
constexpr std::int64_t kLeastClientMemoryMb = 16;  // One busy connection must fit in half of it.
constexpr std::string_view kLoopback = "127.0.0.1";

// Ignoring one of these would leave a door open that the operator believes shut.
bool IsProtection(std::string_view key) {
  return key == "sslquorum" || key == "enforce.auth.enabled" ||
         key == "sessionrequireclientsaslauth" || key.starts_with("quorum.auth.");
}

// Does not leave this file.
struct Mistake : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Status Invalid(const std::string& why) { return {synod::StatusCode::kInvalidArgument, why}; }

std::int64_t Number(std::string_view text, std::int64_t least, std::int64_t most) {
  text = Trim(text);
  const auto number = synod::ParseNumber<std::int64_t>(text);
  if (!number || *number < least || *number > most) {
    throw Mistake(Quote(text) + " is not a number from " + std::to_string(least) + " to " +
                  std::to_string(most));
  }
  return *number;
}

std::uint16_t Port(std::string_view text) {
  return static_cast<std::uint16_t>(Number(text, 1, UINT16_MAX));
}

bool Flag(std::string_view text) {
  const std::string word = samples::Lowercase(text);
  if (word != "true" && word != "false") throw Mistake(Quote(text) + " is not true or false");
  return word == "true";
}

std::string FilePath(const std::string& text) {
  if (text.empty()) throw Mistake("the path is missing");
  if (text.starts_with('~')) throw Mistake("nothing expands a ~ here; give the full path");
  if (text.starts_with('"') || text.starts_with('\'')) throw Mistake("leave out the quotes");
  return text;
}

std::set<std::string> Words(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream in(samples::Lowercase(text));
  return {std::istream_iterator<std::string>(in), {}};
}

std::string HostName(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  if (text.empty()) throw Mistake("the host is missing");
  return std::string(text);
}

// Splits at the colons outside brackets.
std::vector<std::string_view> Fields(std::string_view text) {
  std::vector<std::string_view> fields;
  while (true) {
    text = Trim(text);
    const std::size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
    fields.push_back(Trim(text.substr(0, colon)));
    if (colon == std::string_view::npos) return fields;
    text.remove_prefix(colon + 1);
  }
}

ServerLine ParseServer(std::string_view number, std::string_view value) {
  if (value.find('|') != std::string_view::npos)
    throw Mistake("a server can have only one address");
  const std::size_t semicolon = value.find(';');
  std::vector<std::string_view> peer = Fields(value.substr(0, semicolon));
  const std::string role = samples::Lowercase(peer.back());
  if (role == "observer" || role == "participant") peer.pop_back();
  const bool has_client = semicolon != std::string_view::npos && semicolon + 1 != value.size();
  const std::vector<std::string_view> client =
      has_client ? Fields(value.substr(semicolon + 1)) : decltype(peer)();
  if (peer.size() < 2 || peer.size() > 3 || client.size() > 2) {
    throw Mistake(Quote(value) + " is not host:port:port[:participant|:observer][;[host:]port]");
  }
  ServerLine server{.number = static_cast<std::uint64_t>(Number(number, 0, INT64_MAX)),
                    .peer = {HostName(peer[0]), Port(peer[1])},
                    .observer = role == "observer"};
  if (peer.size() == 3) server.election_port = Port(peer[2]);
  if (!client.empty()) server.client.port = Port(client.back());
  if (client.size() == 2) server.client.host = HostName(client[0]);
  return server;
}

void AddServer(const ServerLine& server, Config& config) {
  if (config.servers.size() == kMaxServers) throw Mistake("there are more than 64 servers");
  for (const ServerLine& other : config.servers) {
    const std::string name = "server." + std::to_string(other.number);
    if (other.number == server.number) throw Mistake(name + " is given twice");
    if (other.peer.ToString() == server.peer.ToString()) throw Mistake(name + " has that address");
  }
  config.servers.push_back(server);
}

// False if the key says nothing about the members.
bool SetMember(const std::string& key, const std::string& value, Config& config) {
  if (key.starts_with("group.") || key.starts_with("weight.")) {
    throw Mistake("weighted and hierarchical quorums are not supported");
  }
  if (!key.starts_with("server.")) return false;
  AddServer(ParseServer(key.substr(key.find('.') + 1), value), config);
  return true;
}

// False if the key is ignored.
bool Set(const std::string& key, const std::string& value, Config& config) {
  // ZooKeeper takes -1 for the default, which is zero here.
  const auto timeout = [&] {
    return milliseconds(value == "-1" ? 0 : Number(value, 1, INT32_MAX));
  };
  const auto limit = [&] { return value == "-1" ? 0 : Number(value, 0, INT32_MAX); };
  if (key == "datadir") {
    config.data_dir = FilePath(value);
  } else if (key == "clientport") {
    config.client.port = value == "0" ? 0 : Port(value);
  } else if (key == "clientportaddress") {
    config.client.host = value.empty() ? "" : HostName(value);
  } else if (key == "ticktime") {
    config.tick = milliseconds(Number(value, 1, INT32_MAX / 20));
  } else if (key == "minsessiontimeout") {
    config.timeouts.min = timeout();
  } else if (key == "maxsessiontimeout") {
    config.timeouts.max = timeout();
  } else if (key == "maxclientcnxns") {
    config.max_connections_per_address = limit();
  } else if (key == "maxcnxns") {
    config.max_connections = limit();
  } else if (key == "snapcount") {
    config.snap_count = Number(value, 1, INT32_MAX);
  } else if (key == "synod.readwaitms") {
    config.read_wait = milliseconds(Number(value, 0, INT32_MAX));
  } else if (key == "synod.clusterkeyfile") {
    config.cluster_key_file = FilePath(value);
  } else if (key == "synod.insecurenetwork") {
    config.insecure_network = Flag(value);
  } else if (key == "synod.passwordfile") {
    config.password_file = FilePath(value);
  } else if (key == "synod.clientmemorymb") {
    config.policy.memory_bytes = Number(value, kLeastClientMemoryMb, INT32_MAX) << 20;
  } else if (key == "synod.containergracems") {
    config.policy.container_grace_ms = static_cast<std::int32_t>(Number(value, 1, INT32_MAX));
  } else if (key == "4lw.commands.whitelist") {
    config.policy.listed_words = Words(value);
  } else if (key.starts_with("synod.")) {
    throw Mistake(
        "this server's own keys are synod.clusterKeyFile, synod.passwordFile, "
        "synod.insecureNetwork, synod.clientMemoryMb, synod.readWaitMs and "
        "synod.containerGraceMs");
  } else if (key == "dynamicconfigfile") {
    config.dynamic_config_file = FilePath(value);
  } else if (key == "quorumlistenonallips") {
    config.listens_on_all_addresses = samples::Lowercase(value) == "true";
  } else if (IsProtection(key) && samples::Lowercase(value) == "true") {
    throw Mistake(
        "this protection is not supported; remove the line, and protect the servers with "
        "synod.clusterKeyFile and the clients' port with synod.passwordFile");
  } else {
    return SetMember(key, value, config);
  }
  return true;
}

bool SetDynamic(const std::string& key, const std::string& value, Config& config) {
  if (SetMember(key, value, config) || key == "version") return true;
  throw Mistake("only server lines belong in this file");
}

using Setter = bool (*)(const std::string& key, const std::string& value, Config& config);

// As in Java, the last line of a key counts: scripts override by appending, and some append all
// their lines again at each start. ZooKeeper minds a key's case and this server does not, so two
// spellings must agree.
Status SetAll(std::string_view text, Setter set, Config& config) {
  const synod::Result<std::vector<Property>> properties = ParseProperties(text);
  if (!properties.ok()) return properties.status();
  std::map<std::string, const Property*> last;
  for (const Property& property : properties.value()) last[property.key] = &property;

  std::set<std::string> overridden;
  std::map<std::string, const Property*> used;
  for (const Property& property : properties.value()) {
    if (const Property* winner = last.at(property.key); winner != &property) {
      if (winner->value != property.value) overridden.insert(property.key);
      continue;
    }
    const std::string key = samples::Lowercase(property.key);
    try {
      if (const auto earlier = used.find(key); earlier != used.end()) {
        if (earlier->second->value == property.value) continue;
        throw Mistake("line " + std::to_string(earlier->second->line) +
                      " gives another value, in other letter case");
      }
      if (!set(key, property.value, config)) {
        config.ignored_keys.push_back(property.key);
        continue;
      }
      used[key] = &property;
      if (overridden.contains(property.key)) config.overridden_keys.push_back(property.key);
    } catch (const Mistake& mistake) {
      return Invalid("line " + std::to_string(property.line) + ", " + Quote(property.key) + ": " +
                     mistake.what());
    }
  }
  if (!config.servers.empty() && std::ranges::all_of(config.servers, &ServerLine::observer)) {
    return Invalid("every server is an observer, so none could vote");
  }
  return Status::Ok();
}

Status Complete(Config& config) {
  if (config.data_dir.empty()) return Invalid("dataDir is missing");
  Timeouts& timeouts = config.timeouts;
  if (timeouts.min == milliseconds(0)) timeouts.min = 2 * config.tick;
  if (timeouts.max == milliseconds(0)) timeouts.max = 20 * config.tick;
  if (timeouts.min > timeouts.max) {
    return Invalid("minSessionTimeout (" + std::to_string(timeouts.min.count()) +
                   ") is above maxSessionTimeout (" + std::to_string(timeouts.max.count()) + ")");
  }
  if (!config.dynamic_config_file.empty() && !config.servers.empty()) {
    return Invalid("there are server lines beside dynamicConfigFile; keep one or the other");
  }
  return Status::Ok();
}

// Some scripts append the number at each start.
ServerLine FindSelf(std::string_view myid, const Config& config) {
  const synod::Result<std::vector<Property>> words = ParseProperties(myid);
  if (!words.ok()) throw Mistake(words.status().message());
  const auto is_other = [&](const Property& line) {
    return line.key != words.value()[0].key || !line.value.empty();
  };
  if (words.value().empty() || std::ranges::any_of(words.value(), is_other)) {
    throw Mistake("it must hold one number, this server's N in server.N");
  }
  const auto number = static_cast<std::uint64_t>(Number(words.value()[0].key, 0, INT64_MAX));
  const auto self = std::ranges::find(config.servers, number, &ServerLine::number);
  if (self == config.servers.end()) {
    throw Mistake("there is no line for server." + std::to_string(number));
  }
  return *self;
}

synod::Result<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  if (file.is_open()) file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    return Invalid("cannot read " + Quote(path) + ": " + std::generic_category().message(errno));
  }
  if (!file.eof()) return Invalid(Quote(path) + " is larger than 1 MiB");
  return text.substr(0, static_cast<std::size_t>(file.gcount()));
}

}  // namespace

std::string Address::ToString() const {
  return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' +
         std::to_string(port);
}

// Servers that find each other on loopback have no use for more.
std::string Config::PeerListenAddress() const {
  const std::string& host = self.peer.host;
  const bool on_loopback = host == "localhost" || host == "::1" || host.starts_with("127.");
  if (!listens_on_all_addresses || on_loopback) return {};
  return Address{host.find(':') == std::string::npos ? "0.0.0.0" : "::", self.peer.port}.ToString();
}

synod::Result<Config> ParseConfig(std::string_view zoo_cfg) {
  Config config;
  if (Status set = SetAll(zoo_cfg, Set, config); !set.ok()) return set;
  if (Status completed = Complete(config); !completed.ok()) return completed;
  return config;
}

// An empty file is one whose writer has failed. A standalone server would hide that.
Status ApplyDynamicConfig(std::string_view text, Config& config) {
  if (Status set = SetAll(text, SetDynamic, config); !set.ok()) return set;
  return config.servers.empty() ? Invalid("it has no server lines") : Status::Ok();
}

Status ApplyMyId(std::string_view myid, Config& config) {
  try {
    if (!config.servers.empty()) config.self = FindSelf(myid, config);
  } catch (const Mistake& mistake) {
    return Invalid(std::string("myid: ") + mistake.what());
  }
  const ServerLine& self = config.self;
  const std::string name = "server." + std::to_string(self.number);
  Address& client = config.client;
  if (client.port == 0) client.port = self.client.port;
  config.client_host_given = !client.host.empty() || !self.client.host.empty();
  if (client.host.empty() || (client.IsEveryInterface() && !self.client.host.empty())) {
    client.host = self.client.host.empty() ? kLoopback : self.client.host;
  }
  if (client.port == 0) {
    const bool wants_tls = std::ranges::count(config.ignored_keys, "secureClientPort") != 0;
    return Invalid(std::string("clientPort is missing") +
                   (wants_tls ? ", and secureClientPort is not supported" : ""));
  }
  if (self.client.port != 0 && self.client.port != client.port) {
    return Invalid("clientPort and " + name + " give different ports for clients");
  }
  if (!self.client.host.empty() && self.client.host != client.host) {
    return Invalid("clientPortAddress and " + name + " give different addresses for clients");
  }
  return Status::Ok();
}

synod::Result<Config> ReadConfig(const std::string& path) {
  const synod::Result<std::string> text = ReadFile(path);
  if (!text.ok()) return text.status();
  const auto in_file = [&](const Status& status) {
    return Invalid(path + ": " + status.message());
  };
  synod::Result<Config> parsed = ParseConfig(text.value());
  if (!parsed.ok()) return in_file(parsed.status());
  Config& config = parsed.value();
  if (!config.dynamic_config_file.empty()) {
    const synod::Result<std::string> lines = ReadFile(config.dynamic_config_file);
    if (!lines.ok()) return in_file(lines.status());
    if (Status applied = ApplyDynamicConfig(lines.value(), config); !applied.ok()) {
      return Invalid(config.dynamic_config_file + ": " + applied.message());
    }
  }
  const synod::Result<std::string> myid =
      config.servers.size() > 1
          ? ReadFile(config.data_dir + "/myid")
          : std::to_string(config.servers.empty() ? 0 : config.servers[0].number);
  if (!myid.ok()) return myid.status();
  if (Status applied = ApplyMyId(myid.value(), config); !applied.ok()) return in_file(applied);
  if (!config.password_file.empty()) {
    const synod::Result<samples::Password> password =
        samples::Password::FromFile(config.password_file);
    if (!password.ok()) return in_file(password.status());
    config.policy.password = password.value();
  }
  return parsed;
}

}  // namespace coordinator
