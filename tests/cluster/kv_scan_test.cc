// SCAN and DBSIZE.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <random>
#include <set>

#include "cluster/client.h"
#include "cluster/kv_bare_node.h"
#include "kv/glob.h"
#include "kv/listing.h"

namespace synod::test {
namespace {

using KeySet = std::multiset<std::string>;

TEST(GlobTest, APatternThatWouldBacktrackForEverTakesOnePass) {
  std::string pattern;
  for (int i = 0; i < 500; ++i) pattern += "*a";
  const kv::Glob glob(pattern + 'b');
  EXPECT_FALSE(glob.Matches(std::string(100'000, 'a')));
  EXPECT_FALSE(glob.Matches(std::string(499, 'a') + 'b'));
  EXPECT_TRUE(glob.Matches(std::string(500, 'a') + 'b'));
}

// Adds one page to `found`, and returns the next cursor. No key may have a bracket.
std::string ScanPage(Client& client, const std::string& cursor, Arguments options, KeySet& found) {
  options.insert(options.begin(), {"SCAN", cursor});
  const std::string reply = client.Call(options);
  if (!reply.starts_with("*[$")) throw std::runtime_error(reply);
  Arguments words;
  for (std::size_t at = 0; (at = reply.find("[$", at)) != std::string::npos;) {
    at += 2;
    words.push_back(reply.substr(at, reply.find(']', at) - at));
  }
  found.insert(words.begin() + 1, words.end());
  EXPECT_LT(std::stoull(words.front()), std::uint64_t{1} << 53);
  return words.front();
}

// `between` runs after each page, and returns the port for the next.
KeySet ScanAll(int port, const Arguments& options, const std::function<int()>& between = nullptr) {
  KeySet found;
  std::string cursor = "0";
  for (int page = 0; page < 1000; ++page) {
    Client client(port);
    cursor = ScanPage(client, cursor, options, found);
    if (cursor == "0") return found;
    if (between) port = between();
  }
  throw std::runtime_error("the scan does not end");
}

KeySet FillWith(int port, const std::string& prefix, int count) {
  KeySet keys;
  Client client(port);
  for (int i = 0; i < count; ++i) {
    client.Send(Client::Encode({"SET", *keys.insert(prefix + std::to_string(i)), "v"}));
  }
  for (int i = 0; i < count; ++i) EXPECT_EQ(client.Receive(), "+OK");
  return keys;
}

TEST(KvScanTest, AKeyThatStaysIsFoundOnceThroughAnyNodesRestartsAndChanges) {
  KvCluster cluster(3, 2, {"--order_per_group"});
  cluster.StartAll();
  cluster.Start(cluster.AddJoiner(1));
  const std::string prefix = "a long prefix that no cursor could hold:";
  const KeySet staying = FillWith(cluster.port(1), prefix, 100);
  std::mt19937 random(1);
  int page = 0;
  KeySet found = ScanAll(cluster.port(4), {"COUNT", "5"}, [&] {
    if (++page == 3) {
      cluster.Kill({1, 2, 3});
      for (const int id : {1, 2, 3}) cluster.Start(id);
    }
    Client client(cluster.port(1));
    for (const char* command : {"INCR", "INCR", "DEL", "DEL"}) {
      EXPECT_EQ(client.Call({command, prefix + std::to_string(random() % 20) + '!'}).front(), ':');
    }
    return cluster.port(1 + page % 4);
  });
  std::erase_if(found, [](const std::string& key) { return key.ends_with('!'); });
  EXPECT_EQ(found, staying);
  EXPECT_GE(page, 19);
}

class KvScanOneNodeTest : public testing::Test {
 protected:
  int Start() {
    cluster_.StartAll();
    return cluster_.port(1);
  }

  KvCluster cluster_{1, 1};
  const int port_ = Start();
  Client client_{port_};
};

TEST_F(KvScanOneNodeTest, BookmarksAreNeitherListedNorCountedAndALostOneLosesNoKey) {
  KeySet keys = FillWith(port_, "k", 10);
  keys.merge(FillWith(port_, "\xff\xff\xff", 3));
  EXPECT_EQ(client_.Call({"DBSIZE"}), ":13");
  EXPECT_EQ(ScanAll(port_, {"COUNT", "1"}), keys);
  EXPECT_EQ(client_.Call({"DBSIZE"}), ":13");
  EXPECT_THAT(ScanAll(port_, {"MATCH", std::string(kv::kBookmarkPrefix) + '*'}),
              testing::IsEmpty());

  KeySet found;
  const std::string cursor = ScanPage(client_, "0", {"COUNT", "4"}, found);
  const std::string bookmark = kv::BookmarkKey(std::stoull(cursor));
  EXPECT_NEAR(std::stoi(client_.Call({"TTL", bookmark}).substr(1)), 3450, 151);
  ASSERT_EQ(client_.Call({"DEL", bookmark}), ":1");
  found.clear();
  EXPECT_EQ(ScanPage(client_, cursor, {}, found), "0");
  EXPECT_EQ(found, keys);

  cluster_.Stop(1, SIGTERM);
  cluster_.Start(1);
  EXPECT_EQ(Client(port_).Call({"DBSIZE"}), ":13");
}

TEST_F(KvScanOneNodeTest, ACallDoesBoundedWorkAndAPrefixSkipsTheRest) {
  FillWith(port_, "a", kv::kSliceKeys + 10);
  const KeySet last = FillWith(port_, "b", 3);
  KeySet found;
  EXPECT_NE(ScanPage(client_, "0", {"MATCH", "*b*", "COUNT", "1000000"}, found), "0");
  EXPECT_THAT(found, testing::IsEmpty());
  EXPECT_EQ(ScanPage(client_, "0", {"MATCH", "b?", "COUNT", "3"}, found), "0");
  EXPECT_EQ(found, last);
  EXPECT_EQ(client_.Call({"DBSIZE"}), ':' + std::to_string(kv::kSliceKeys + 13));

  for (const char* key : {"c1", "c2", "c3"}) {
    ASSERT_EQ(client_.Call({"SET", key, std::string(kv::kSliceBytes, 'v')}), "+OK");
  }
  found.clear();
  EXPECT_NE(ScanPage(client_, "0", {"MATCH", "c*"}, found), "0");
  EXPECT_THAT(found, testing::ElementsAre("c1"));
}

TEST_F(KvScanOneNodeTest, KeysThatOutgrowTheUsualReplyAreFound) {
  KeySet keys = FillWith(port_, std::string(2 << 20, 'k'), 2);
  keys.merge(FillWith(port_, "a", 2));
  EXPECT_TRUE(ScanAll(port_, {}) == keys);
}

TEST_F(KvScanOneNodeTest, AKeyThatHasExpiredIsNotListed) {
  for (int round = 0; round < 5; ++round) {
    ASSERT_EQ(client_.Call({"SET", "k", "v", "PX", "5"}), "+OK");
    ASSERT_TRUE(Eventually([&] { return ScanAll(port_, {}).empty(); }));
    EXPECT_EQ(client_.Call({"GET", "k"}), "(nil)");
  }
  ASSERT_EQ(client_.Call({"SET", "k", "v", "PXAT", "1"}), "+OK");
  EXPECT_THAT(ScanAll(port_, {}), testing::IsEmpty());
  EXPECT_TRUE(Eventually([&] { return client_.Call({"DBSIZE"}) == ":0"; }));
}

TEST_F(KvScanOneNodeTest, ATransactionThatIsUndoneLeavesTheCount) {
  ASSERT_EQ(client_.Call({"SET", "big", std::string(12 << 20, 'v')}), "+OK");
  ASSERT_EQ(client_.Call({"DBSIZE"}), ":1");
  client_.Send("MULTI\r\nSET a 1\r\nMGET big big big\r\nEXEC\r\n");
  for (int i = 0; i < 3; ++i) client_.Receive();
  ASSERT_THAT(client_.Receive(), testing::StartsWith("-EXECABORT"));
  EXPECT_EQ(client_.Call({"DBSIZE"}), ":1");
}

TEST(KvScanTest, ACallVisitsOnlySomeOfManyGroupsAndDbsizeAll) {
  KvCluster cluster(1, 100, {"--order_per_group"});
  cluster.StartAll();
  const KeySet keys = FillWith(cluster.port(1), "k", 150);
  int pages = 1;
  const auto count_page = [&] {
    ++pages;
    return cluster.port(1);
  };
  EXPECT_EQ(ScanAll(cluster.port(1), {}, count_page), keys);
  EXPECT_EQ(pages, 4);
  EXPECT_EQ(Client(cluster.port(1)).Call({"DBSIZE"}), ":150");
}

TEST(KvScanTest, ACountInSlicesIsExactWhateverIsWrittenBetweenThem) {
  const KvCluster cluster(1, 1);
  const BareNode bare(cluster, 1);
  std::mt19937 random(1);
  const auto any_key = [&] { return "k" + std::to_string(random() % 20000); };
  std::set<std::string> model;
  const auto write = [&](kv::Request request, int keys) {
    const bool sets = request[0] == "MSET";
    for (int i = 0; i < keys; ++i) {
      const std::string key = request.emplace_back(any_key());
      if (sets) request.emplace_back("v");
      sets ? void(model.insert(key)) : void(model.erase(key));
    }
    EXPECT_TRUE(bare.Write(request).ok());
  };
  const auto count = [&] {
    return kv::DecodeCount(bare.node->Read(GroupId{0}, kv::kStoreSmid, kv::EncodeCount({})))
        .value();
  };
  write({"MSET"}, 15000);
  int slices = 1;
  for (; !count(); ++slices) {
    ASSERT_LT(slices, 10);
    write({"MSET"}, 300);
    write({"DEL"}, 300);
  }
  EXPECT_EQ(slices, 3);
  for (const char* command : {"MSET", "DEL"}) {
    write({command}, 300);
    EXPECT_EQ(count(), model.size());
  }

  write({"MSET"}, 30000);
  EXPECT_EQ(count(), std::nullopt) << "writes go on paying for a count that nobody asks for";
  EXPECT_TRUE(Eventually([&] { return count() == model.size(); }));
}

}  // namespace
}  // namespace synod::test
