// Runs synodctl as an operator would.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "cluster/kv_cluster.h"
#include "cluster/process.h"

namespace synod::test {

using Json = nlohmann::json;
using Variables = std::map<std::string, std::string>;

inline constexpr const char* kAdminToken = "0123456789abcdef0123456789abcdef";

struct Outcome {
  int exit = 0;
  std::string out;
  std::string err;

  Json json() const { return Json::parse(out); }

  // For EXPECT_TRUE: it ended with `code`, and one of its streams holds `text`.
  testing::AssertionResult Is(int code, const std::string& text = "") const;
};

// Neither sees the SYNOD_ADMIN variables of whoever runs the tests.
Outcome Ctl(const Arguments& arguments, const Variables& variables = {});

// With synodctl on the path. `typed` waits on a terminal, which is then standard input.
Outcome Shell(const std::string& script, const Variables& variables,
              const std::optional<std::string>& typed = std::nullopt);

void WriteFile(const std::filesystem::path& path, const std::string& bytes);

// Each file and directory below `root`, with its time of change and a hash of its bytes.
std::map<std::string, std::string> Fingerprint(const std::filesystem::path& root);

// The admin servers of some nodes, and their one token.
class Admins {
 public:
  Admins();

  std::string address(int id) const { return "127.0.0.1:" + std::to_string(ports_.at(id - 1)); }
  std::string token_file() const { return directory_.path() / "token"; }
  Arguments NodeFlags(int id) const;

  // Asks node `id`, with the token.
  Outcome Ask(int id, const Arguments& arguments) const;

 private:
  TemporaryDirectory directory_;
  std::vector<int> ports_;
};

// Processes of synod-kv that serve the admin API.
class AdminCluster : public KvCluster, public Admins {
 public:
  static constexpr int kGroups = 4;

  explicit AdminCluster(int nodes, Arguments flags = {});

  void Launch(int id, const Arguments& flags = {});
  void LaunchAll();

  std::string data_dir(int id) const { return directory() / std::to_string(id); }
  std::string Call(int id, const Arguments& words) const;

 private:
  int founders_;
};

}  // namespace synod::test
