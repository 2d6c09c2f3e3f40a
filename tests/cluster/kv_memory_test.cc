// The one budget for the memory of synod-kv's clients.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <future>
#include <utility>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "kv/memory_budget.h"

namespace synod::test {
namespace {

constexpr std::size_t kOneMib = 1 << 20;

// A client that takes what it wants as soon as it may.
struct Borrower {
  explicit Borrower(kv::MemoryBudget& shared)
      : budget(shared), account(budget, [this] { Want(wanted); }) {}

  void Want(std::size_t more) {
    wanted = more;
    if (account.Ask(held, wanted, /*blocked=*/true)) held += std::exchange(wanted, 0);
    account.EndRound(held);
    budget.WakeWaiters();
  }
  void Repay() {
    held = 0;
    Want(0);
  }

  kv::MemoryBudget& budget;
  kv::MemoryBudget::Account account;
  std::size_t held = 0;
  std::size_t wanted = 0;
};

TEST(MemoryBudgetTest, LargeClientsTakeTurnsAndSmallOnesPass) {
  kv::MemoryBudget budget(16 * kOneMib);
  std::deque<Borrower> large;
  for (int i = 0; i < 5; ++i) large.emplace_back(budget).Want(5 * kOneMib);
  EXPECT_EQ(budget.used(), 15 * kOneMib) << "two fit, and one overdraws";

  Borrower modest(budget);
  modest.Want(kOneMib);
  EXPECT_EQ(modest.held, kOneMib);
  Borrower small(budget);
  small.Want(kv::MemoryBudget::kAllowance);
  EXPECT_EQ(small.held, kv::MemoryBudget::kAllowance);

  large[2].Repay();
  large[2].Want(5 * kOneMib);
  EXPECT_THAT((std::vector{large[2].held, large[3].held, large[4].held}),
              testing::ElementsAre(0, 5 * kOneMib, 0));
}

TEST(MemoryBudgetTest, ClientsThatHoldSomeAndNeedMoreDoNotDeadlock) {
  kv::MemoryBudget budget(16 * kOneMib);
  std::deque<Borrower> clients;
  for (int i = 0; i < 4; ++i) clients.emplace_back(budget).Want(3 * kOneMib);
  for (Borrower& client : clients) client.Want(20 * kOneMib);
  for (Borrower& client : clients) {
    ASSERT_EQ(client.held, 23 * kOneMib);
    EXPECT_LE(budget.used(), 32 * kOneMib);
    client.Repay();
  }
  EXPECT_EQ(budget.used(), 0);
}

class KvMemoryTest : public testing::Test {
 protected:
  static constexpr std::size_t kBudget = 16 * kOneMib;

  int Start() {
    cluster_.StartAll();
    return cluster_.port(1);
  }

  // Also checks the bound, given what the largest of these tests' clients can hold.
  std::size_t Figure(const std::string& name) {
    const std::string info = client_.Call({"INFO", "memory"});
    const auto field = [&](const std::string& key) {
      return std::stoull(info.substr(info.find(key + ':') + key.size() + 1));
    };
    EXPECT_LE(field("client_memory"), kBudget + 36 * kOneMib);
    return field(name);
  }

  KvCluster cluster_{1, 1, {"--client_memory=16MiB"}};
  Client client_{Start()};
  const std::string value_ = std::string(3 * kOneMib, 'x');
};

TEST_F(KvMemoryTest, ClientsThatNeverReadOrFinishAreDroppedAndOthersServed) {
  ASSERT_EQ(client_.Call({"SET", "big", value_}), "+OK");
  std::deque<Client> hogs;
  const auto add_hog = [&](const std::string& command) {
    Client& hog = hogs.emplace_back(cluster_.port(1));
    for (int i = 0; i < 20; ++i) hog.Send(command);
  };
  for (int i = 0; i < 5; ++i) {
    add_hog("GET big\r\n");
    add_hog("MGET big big\r\n");
    add_hog("SET big v NX GET\r\n");
    add_hog("MULTI\r\nGET big\r\nEXEC\r\n");
    add_hog("*2\r\n$4\r\nECHO\r\n$9000000\r\n");
  }
  int count = 0;
  ASSERT_TRUE(Eventually([&] {
    EXPECT_EQ(client_.Call({"INCR", "n"}), ':' + std::to_string(++count));
    EXPECT_EQ(client_.Call({"GET", "n"}), '$' + std::to_string(count));
    return Figure("clients_dropped_for_memory") > 0;
  }));
  hogs.clear();
  EXPECT_TRUE(client_.Call({"GET", "big"}) == '$' + value_);
  EXPECT_TRUE(Eventually([&] { return Figure("client_memory") < kOneMib; }));
}

TEST_F(KvMemoryTest, WritersThatNeedMoreThanTheBudgetTogetherAreAllServed) {
  const auto write = [&](bool in_transaction) {
    Client writer(cluster_.port(1));
    const std::string set = Client::Encode({"SET", "k", value_});
    writer.Send(in_transaction ? "MULTI\r\n" + set + set + "EXEC\r\n" : set);
    for (int i = 0; in_transaction && i < 3; ++i) writer.Receive();
    EXPECT_EQ(writer.Receive(), in_transaction ? "*[+OK][+OK]" : "+OK");
  };
  std::deque<std::future<void>> writers;
  for (int i = 0; i < 20; ++i) writers.push_back(std::async(std::launch::async, write, i % 2 == 0));
  for (const std::future<void>& writer : writers) {
    do {
      EXPECT_EQ(Figure("clients_dropped_for_memory"), 0);
    } while (writer.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready);
  }
}

// Nothing is executed before the second node starts, so by then all the writes have arrived.
TEST(KvTurnsTest, ASmallWritePassesLargeOnesThatWait) {
  KvCluster cluster(2, 1);
  cluster.Start(1);
  const std::string set = Client::Encode({"SET", "k", std::string(9 * kOneMib, 'x')});
  std::deque<Client> large;
  for (int i = 0; i < 4; ++i) large.emplace_back(cluster.port(1)).Send(set);
  Client small(cluster.port(1));
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(small.Call({"PING"}), "+PONG");  // It reads meanwhile.
  small.Send("SET k small\r\n");
  cluster.Start(2);
  ASSERT_EQ(small.Receive(), "+OK");

  // On a slow machine the node may refuse the one that came last, for the delay of those before it.
  bool refused = false;
  for (Client& client : large) refused |= client.Receive().find("has waited") != std::string::npos;
  EXPECT_TRUE(refused || small.Call({"STRLEN", "k"}) == ':' + std::to_string(9 * kOneMib));
}

}  // namespace
}  // namespace synod::test
