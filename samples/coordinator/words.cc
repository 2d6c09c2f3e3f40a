#include "coordinator/words.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <ctime>
#include <iomanip>
#include <sstream>

#include "ascii.h"
#include "coordinator/cluster.h"

namespace coordinator {
namespace {

// Clients choose their behaviour by the number.
constexpr std::string_view kVersion = "3.8.0-synod";
constexpr std::array<std::string_view, 5> kModeNames{"", "standalone", "leader", "follower",
                                                     "observer"};

// The date is that of the program's file, in the only form that go-zookeeper parses.
std::string FullVersion() {
  struct stat program{};
  std::tm built{};
  const std::time_t seconds = stat("/proc/self/exe", &program) == 0 ? program.st_mtime : 0;
  gmtime_r(&seconds, &built);
  std::ostringstream out;
  out << kVersion << ", built on " << std::put_time(&built, "%m/%d/%Y %H:%M UTC");
  return out.str();
}

// Parsers take no exponent in a mean.
std::ostringstream NewReport() {
  std::ostringstream out;
  out << std::fixed << std::setprecision(4);
  return out;
}

struct Latency {
  explicit Latency(const Traffic& traffic)
      : min(traffic.min_latency / milliseconds(1)),
        mean(std::chrono::duration<double, std::milli>(traffic.total_latency).count() /
             static_cast<double>(std::max<std::uint64_t>(traffic.answered, 1))),
        max(traffic.max_latency / milliseconds(1)) {}

  std::int64_t min;
  double mean;
  std::int64_t max;
};

std::string Srvr(const Host& host, std::string_view mode, std::size_t connections) {
  const Latency latency(host.traffic);
  std::ostringstream out = NewReport();
  out << "Zookeeper version: " << FullVersion() << "\nLatency min/avg/max: " << latency.min << '/'
      << latency.mean << '/' << latency.max << "\nReceived: " << host.traffic.received
      << "\nSent: " << host.traffic.sent << "\nConnections: " << connections
      << "\nOutstanding: " << host.traffic.outstanding << "\nZxid: 0x" << std::hex
      << host.state.zxid << std::dec << "\nMode: " << mode
      << "\nNode count: " << host.state.tree.nodes().size() << '\n';
  return out.str();
}

std::string Mntr(const Host& host, std::string_view mode, std::size_t connections) {
  const Latency latency(host.traffic);
  std::ostringstream out = NewReport();
  const auto add = [&](std::string_view name, const auto& value) {
    out << "zk_" << name << '\t' << value << '\n';
  };
  add("version", FullVersion());
  add("server_state", mode);
  add("min_latency", latency.min);
  add("avg_latency", latency.mean);
  add("max_latency", latency.max);
  add("packets_received", host.traffic.received);
  add("packets_sent", host.traffic.sent);
  add("num_alive_connections", connections);
  add("outstanding_requests", host.traffic.outstanding);
  add("global_sessions", host.state.sessions.size());
  add("znode_count", host.state.tree.nodes().size());
  add("watch_count", host.watches.size());
  add("ephemerals_count", host.state.tree.ephemeral_count());
  add("approximate_data_size", host.state.tree.data_bytes());
  if (mode == "standalone") return out.str();

  const Overview cluster = host.cluster.overview();
  add("quorum_size", cluster.voters);
  if (mode != "leader") return out.str();
  // Solr compares the first with the followers and observers that it finds. ZooKeeper has renamed
  // it to the second.
  add("followers", cluster.followers + cluster.observers);
  add("learners", cluster.followers + cluster.observers);
  add("synced_followers", cluster.followers);
  add("synced_observers", cluster.observers);
  return out.str();
}

bool MaySeeStatistics(const std::string& word, std::string_view address,
                      const ClientPolicy& policy) {
  return !policy.password.required() || address.starts_with("127.") || address == "::1" ||
         policy.listed_words.contains(word) || policy.listed_words.contains("*");
}

}  // namespace

bool StartsWithWord(std::string_view input) {
  return input.size() >= 4 &&
         std::ranges::all_of(input.substr(0, 4), [](unsigned char c) { return std::isalpha(c); });
}

std::string AnswerWord(std::string_view letters, std::string_view address, const Host& host,
                       std::size_t connections) {
  const std::string word = samples::Lowercase(letters);
  const Mode mode = host.cluster.mode();
  if (word == "ruok") return "imok";
  if (word == "isro") return mode == Mode::kNotServing ? "null" : "rw";
  if (word == "envi") return "Environment:\nzookeeper.version=" + std::string(kVersion) + '\n';
  if (word != "srvr" && word != "mntr" && word != "conf") {
    return word + " is not supported. The words are ruok, envi, srvr, isro, mntr and conf.\n";
  }
  if (!MaySeeStatistics(word, address, host.policy)) {
    // Solr knows a refusal by these words.
    return word + " is answered only on loopback, because it is not in the whitelist " +
           "(4lw.commands.whitelist).\n";
  }
  if (mode == Mode::kNotServing) {
    return "This ZooKeeper instance is not currently serving requests\n";
  }
  if (word == "conf") return host.cluster.overview().conf;
  const std::string_view name = kModeNames.at(static_cast<std::size_t>(mode));
  return word == "srvr" ? Srvr(host, name, connections) : Mntr(host, name, connections);
}

}  // namespace coordinator
