#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cluster/process.h"

namespace synod::test {

// "--members=1@127.0.0.1:port,..."
std::string MembersFlag(const std::vector<int>& ports);

// Processes of synod-kv, with ids from 1. Those that run at the end must stop with exit code 0,
// which is also how a sanitizer's findings fail the test.
class KvCluster {
 public:
  // Starts none of them.
  KvCluster(int nodes, std::uint64_t groups, Arguments flags = {});
  KvCluster(const KvCluster&) = delete;
  KvCluster& operator=(const KvCluster&) = delete;
  ~KvCluster();

  Arguments CommandLine(int id) const;

  // Returns once the node takes clients. `wrapper` goes before its command line, `flags` after.
  void Start(int id, Arguments wrapper = {}, const Arguments& flags = {});
  void StartAll();

  // Makes room for one more node, which will join knowing only `contact`. Returns its id.
  int AddJoiner(int contact);

  void Kill(const std::vector<int>& ids);
  void Stop(int id, int signal);

  // Waits until node `id` knows a master for every group, and returns that of group 0.
  int AwaitMasters(int id) const;

  [[nodiscard]] bool Prints(int id, const std::string& text) {
    return nodes_.at(id - 1)->Prints(text);
  }

  // What the running node `id` has logged so far.
  std::string Log(int id) const { return nodes_.at(id - 1)->errors(); }

  // A number in node `id`'s INFO, such as "executed".
  std::uint64_t Info(int id, std::uint64_t group, const std::string& field) const;

  int size() const { return static_cast<int>(nodes_.size()); }
  std::uint64_t groups() const { return groups_; }
  int port(int id) const { return client_ports_.at(id - 1); }
  int peer_port(int id) const { return peer_ports_.at(id - 1); }
  const std::filesystem::path& directory() const { return directory_.path(); }
  std::string KeyIn(std::uint64_t group) const;

 private:
  std::uint64_t groups_;
  Arguments flags_;
  TemporaryDirectory directory_;
  std::vector<int> peer_ports_;
  std::vector<int> client_ports_;
  std::map<int, int> contacts_;  // Of the joiners.
  std::vector<std::unique_ptr<Process>> nodes_;
  std::string logs_;
};

}  // namespace synod::test
