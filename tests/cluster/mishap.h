// What the tests of damaged disks and operators' mistakes share.
#pragma once

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"

namespace synod::test {

// A KvCluster whose commands soon give up, so that a test can ask a node that must not answer.
class MishapCluster : public KvCluster {
 public:
  explicit MishapCluster(int nodes, std::uint64_t groups = 1, Arguments flags = {})
      : KvCluster(nodes, groups, WithShortTimeout(std::move(flags))) {}

  std::filesystem::path DataOf(int id) const { return directory() / std::to_string(id); }
  std::string Call(int id, const Arguments& words) const { return Client(port(id)).Call(words); }

  // Repeats the command until the reply is no error, and returns the last reply.
  std::string Insist(int id, const Arguments& words) const {
    std::string reply;
    static_cast<void>(Eventually([&] { return !(reply = Call(id, words)).starts_with('-'); }));
    return reply;
  }

  bool Logged(int id, const std::string& text) const {
    return Log(id).find(text) != std::string::npos;
  }

  bool Shows(int id, const std::string& text) const {
    return Call(id, {"INFO"}).find(text) != std::string::npos;
  }

  // Until then node `id` may serve as well, through the members.
  [[nodiscard]] bool BecomesMember(int id) const {
    return Eventually([&] { return Shows(id, "groups_held:" + std::to_string(groups()) + '\r'); });
  }

  void StopAll(const std::vector<int>& ids) {
    for (const int id : ids) Stop(id, SIGTERM);
  }

  // "key<n>" gets a value that is found nowhere else, and that LevelDB's compression leaves whole.
  static std::string Key(int n) { return "key" + std::to_string(n); }
  static std::string Value(int n) {
    std::string value;
    auto state = static_cast<std::uint32_t>(n);
    while (value.size() < 200) {
      state = state * 1664525 + 1013904223;
      value += static_cast<char>('0' + (state >> 26));
    }
    return value;
  }

  void WriteKeys(int id, int count) const {
    for (int n = 0; n < count; ++n) ASSERT_EQ(Insist(id, {"SET", Key(n), Value(n)}), "+OK");
  }

  void ExpectKeys(int id, int count) const {
    for (int n = 0; n < count; ++n) {
      ASSERT_EQ(Insist(id, {"GET", Key(n)}), '$' + Value(n)) << Key(n) << " on node " << id;
    }
  }

  // Of three nodes, with `other` dead, no write succeeds unless node `id` votes.
  void ExpectVotes(int id, int other) {
    ASSERT_TRUE(BecomesMember(id));
    ASSERT_EQ(Insist(id, {"SET", "votes", "not yet"}), "+OK");
    Kill({other});
    ASSERT_EQ(Insist(id, {"SET", "votes", "yes"}), "+OK");
  }

 private:
  static Arguments WithShortTimeout(Arguments flags) {
    flags.emplace_back("--timeout_ms=500");
    return flags;
  }
};

}  // namespace synod::test
