// Processes of synod-kv that place their groups by themselves, while clients write.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <sstream>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "cluster/writer.h"
#include "kv/rows.h"
#include "leveldb/database.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

using GroupSet = std::set<std::uint64_t>;

// The groups that have any row in the database. It reads a copy, which may be torn and then has
// none.
GroupSet GroupsOnDisk(const std::filesystem::path& database) {
  const TemporaryDirectory copy;
  std::error_code vanished;
  std::filesystem::copy(database, copy.path() / "kv", vanished);
  const auto cursor =
      std::make_shared<ldb::Database>(kv::DatabaseOptions(copy.path() / "kv"))->Scan("g", "h");
  if (!cursor.ok()) return {};
  const Result<ldb::Rows> rows = cursor.value()->Next(SIZE_MAX);
  if (!rows.ok()) return {};
  GroupSet groups;
  for (const auto& [key, value] : rows.value()) {
    groups.insert(kv::DecodeNumber(key.substr(1, kv::kNumberBytes)));
  }
  return groups;
}

class KvPlacementTest : public testing::Test {
 protected:
  static constexpr std::uint64_t kGroupCount = 64;
  static constexpr std::size_t kReplicas = 3;
  static constexpr std::size_t kMostSpread = 4;

  using Shares = std::map<int, GroupSet>;  // By node.

  void SetUp() override {
    std::ofstream(token_file_) << "a-token-for-the-tests-0123456789";
    std::filesystem::permissions(token_file_, std::filesystem::perms::owner_read);
    cluster_.Start(1, {}, {"--admin=" + admin_, "--admin_token_file=" + token_file_});
    for (const int id : {2, 3}) cluster_.Start(id);
    cluster_.AwaitMasters(1);
    Client client(cluster_.port(1));
    for (std::uint64_t group = 0; group < kGroupCount; ++group) {
      const std::string key = cluster_.KeyIn(group);
      ASSERT_EQ(client.Call({"SET", key, "of " + key}), "+OK");
      read_all_.push_back(key);
      all_values_ += "[$of " + key + ']';
    }
    for (const int id : {1, 2, 3}) Serve(id);
  }

  void Serve(int id) {
    running_.insert(id);
    writers_[id] = std::make_unique<Writer>(cluster_.port(id), id);
  }

  void KillForGood(int id) {
    cluster_.Kill({id});
    running_.erase(id);
    writers_.at(id)->Stop();
  }

  // By node `id`'s replies to MEMBERS. Empty while a group has other than three voters.
  Shares SharesSeenBy(int id) const {
    Client client(cluster_.port(id));
    for (std::uint64_t group = 0; group < kGroupCount; ++group) {
      client.Send(Client::Encode({"MEMBERS", std::to_string(group)}));
    }
    const std::string start = "*[$voters][$";
    Shares shares;
    for (std::uint64_t group = 0; group < kGroupCount; ++group) {
      const std::string reply = client.Receive();
      if (!reply.starts_with(start)) throw std::runtime_error("MEMBERS got " + reply);
      if (std::ranges::count(reply, ',') != kReplicas - 1) return {};
      if (reply.find("[$observers][$]") == std::string::npos) return {};
      std::istringstream voters(reply.substr(start.size()));
      for (int voter = 0; voters >> voter; voters.ignore()) shares[voter].insert(group);
    }
    return shares;
  }

  // How many groups each running node says that it holds.
  std::map<int, std::size_t> CountShares() const {
    const std::string field = "groups_held:";
    std::map<int, std::size_t> counts;
    for (const int id : running_) {
      const std::string info = Client(cluster_.port(id)).Call({"INFO", "share"});
      counts[id] = std::stoull(info.substr(info.find(field) + field.size()));
    }
    return counts;
  }

  static bool AreEven(const std::map<int, std::size_t>& counts) {
    const auto sizes = counts | std::views::values;
    const auto [least, most] = std::ranges::minmax(sizes);
    return most - least <= kMostSpread &&
           std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}) == kReplicas * kGroupCount;
  }

  // Whether all nodes list the same members, of these counts, and store just their own groups.
  bool AllAgreeOn(const std::map<int, std::size_t>& counts) const {
    std::vector<std::future<Shares>> views;
    views.reserve(running_.size());
    for (const int id : running_) {
      views.push_back(std::async(std::launch::async, [this, id] { return SharesSeenBy(id); }));
    }
    const Shares shares = views.back().get();
    views.pop_back();
    const auto is_stored = [&](const auto& share) {
      const auto& [id, groups] = share;
      return groups.size() == counts.at(id) &&
             GroupsOnDisk(cluster_.directory() / std::to_string(id) / "kv") == groups;
    };
    return std::ranges::all_of(views, [&](auto& view) { return view.get() == shares; }) &&
           std::ranges::equal(shares | std::views::keys, running_) &&
           std::ranges::all_of(shares, is_stored);
  }

  // Waits until the running nodes have even shares. Meanwhile they take turns to read every group.
  testing::AssertionResult Settles() {
    std::map<int, std::size_t> counts;
    auto turn = running_.begin();
    const bool settled = Eventually([&] {
      if (++turn == running_.end()) turn = running_.begin();
      EXPECT_EQ(Client(cluster_.port(*turn)).Call(read_all_), all_values_) << "node " << *turn;
      counts = CountShares();
      return AreEven(counts) && AllAgreeOn(counts);
    });
    if (settled) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the shares are " << testing::PrintToString(counts);
  }

  bool AllWritersGoOn() const {
    return std::ranges::all_of(writers_, [&](const auto& entry) {
      const int goal = entry.second->acknowledged() + 3;
      return !running_.contains(entry.first) ||
             Eventually([&] { return entry.second->acknowledged() >= goal; });
    });
  }

  void ExpectEveryWrite(int port) const {
    Client client(port);
    EXPECT_EQ(client.Call(read_all_), all_values_);
    for (const auto& [node, writer] : writers_) writer->Check(client);
  }

  static void Control(Arguments arguments) {
    arguments.insert(arguments.begin(), Program("synodctl"));
    Process process(arguments);
    ASSERT_EQ(process.Wait(), 0) << process.output() << process.errors();
  }

  KvCluster cluster_{3, kGroupCount, {"--replicas=3", "--replace_after_ms=2000"}};
  const std::string admin_ = "127.0.0.1:" + std::to_string(FreePorts(1)[0]);
  const std::string token_file_ = cluster_.directory() / "token";
  Arguments read_all_{"MGET"};  // A key of each group.
  std::string all_values_ = "*";
  std::set<int> running_;
  std::map<int, std::unique_ptr<Writer>> writers_;  // By node.
};

TEST_F(KvPlacementTest, ThreeNodesGrowToSixReplaceADeadOneAndAreRestored) {
  ASSERT_TRUE(AllWritersGoOn());
  for (const int contact : {1, 2, 4}) {
    const int id = cluster_.AddJoiner(contact);
    cluster_.Start(id);
    Serve(id);
  }
  ASSERT_TRUE(Settles());
  ASSERT_TRUE(AllWritersGoOn());

  KillForGood(2);
  ASSERT_TRUE(Settles());
  ASSERT_TRUE(AllWritersGoOn());

  for (const auto& [id, writer] : writers_) {
    writer->Stop();
    if (!running_.contains(id)) continue;
    for (const char* doubt : {"-NOTMEMBER ", "-UNKNOWN ", kClosed}) {
      EXPECT_THAT(writer->failures(), testing::Each(testing::Not(testing::StartsWith(doubt))));
    }
  }
  for (const int id : running_) ExpectEveryWrite(cluster_.port(id));

  const std::string backup = cluster_.directory() / "backup";
  ASSERT_NO_FATAL_FAILURE(
      Control({"--admin=" + admin_, "--token_file=" + token_file_, "backup", backup}));
  cluster_.Kill({running_.begin(), running_.end()});
  KvCluster restored(1, kGroupCount, {"--replicas=3"});
  ASSERT_NO_FATAL_FAILURE(Control({"restore", backup, restored.directory() / "1", "--yes"}));
  restored.StartAll();
  ExpectEveryWrite(restored.port(1));
}

}  // namespace
}  // namespace synod::test
