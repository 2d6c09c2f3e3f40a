// samples/bank on a TestCluster.

#include "bank/bank.h"

#include <gmock/gmock.h>

#include <array>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <atomic>
#include <chrono>
#include <ctime>
#include <random>
#include <thread>
#include <vector>

#include "cluster/process.h"
#include "support/must.h"
#include "synod/testing/test_cluster.h"

namespace synod::test {
namespace {

using bank::Reply;
using bank::Request;
using ::testing::HasSubstr;

class BankTest : public ::testing::Test {
 protected:
  void Start(int nodes, std::uint32_t replicas = 0) {
    const auto configure = [replicas](Options& options, const std::string& /*directory*/) {
      options.replicas = replicas;
      bank::Register(options);
    };
    cluster_ = Must(testing::TestCluster::Start({nodes, /*group_count=*/4, configure}));
    nodes_ = nodes;
  }

  Request Make(Request::Verb verb, const std::string& account, std::uint64_t cents = 0) {
    Request request;
    request.set_verb(verb);
    request.set_account(account);
    request.set_cents(cents);
    request.set_id(std::to_string(++ids_));
    request.set_first_tried(static_cast<std::uint32_t>(std::time(nullptr)));
    return request;
  }

  Reply Try(int id, const Request& request) {
    const std::shared_ptr<PNode> node = cluster_->node(NodeId{id});
    Reply reply = bank::Failure("the node is down", /*retry=*/true);
    if (!node) return reply;
    asio::io_context io;
    asio::co_spawn(io, bank::Handle(AsioNode(*node, io.get_executor()), request),
                   [&](const std::exception_ptr& thrown, Reply got) {
                     EXPECT_EQ(thrown, nullptr);
                     reply = std::move(got);
                   });
    io.run();
    return reply;
  }

  // As a client should: the same request through any node, until the bank has said yes or no.
  Reply Send(const Request& request, bool avoids_victim = true) {
    Reply reply;
    EXPECT_TRUE(Eventually([&] {
      const int id = 1 + turn_++ % nodes_;
      if (avoids_victim && id == victim_) return false;
      return !(reply = Try(id, request)).retry();
    })) << reply.error();
    return reply;
  }

  // Its balance, and what is held and being sent.
  std::array<std::uint64_t, 3> Look(const std::string& name) {
    const bank::Account account = Send(Make(Request::BALANCE, name)).account();
    return {account.balance(), account.held(), account.sending()};
  }

  bool Settles(const std::string& name, std::uint64_t balance) {
    return Eventually([&] { return Look(name) == std::array<std::uint64_t, 3>{balance, 0, 0}; });
  }

  std::unique_ptr<testing::TestCluster> cluster_;
  std::atomic<int> nodes_ = 0;
  std::atomic<int> victim_ = 0;
  std::atomic<int> turn_ = 0;
  std::atomic<int> ids_ = 0;
};

TEST_F(BankTest, ARepeatedDepositCountsOnceAndOneThatComesTooLateNotAtAll) {
  Start(3);
  Request deposit = Make(Request::DEPOSIT, "ann", 500);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Send(deposit).account().balance(), 500U);
  deposit.set_account("bob");
  EXPECT_EQ(Send(deposit).account().balance(), 500U) << "ids are the account's own";
  deposit.set_id("forgotten");
  deposit.set_first_tried(deposit.first_tried() - 3600);
  EXPECT_THAT(Send(deposit).error(), HasSubstr("TooLate"));
  EXPECT_EQ(Send(Make(Request::DEPOSIT, "ann", UINT64_MAX)).error(), "the bank takes no more");
  EXPECT_TRUE(Settles("ann", 500) && Settles("bob", 500));
}

TEST_F(BankTest, AHoldKeepsMoneyUntilItIsSpentOrExpires) {
  Start(1);
  Send(Make(Request::DEPOSIT, "ann", 100));
  Request hold = Make(Request::HOLD, "ann", 70);
  hold.set_hold_ms(3'600'000);
  EXPECT_EQ(Send(hold).account().held(), 70U);
  const auto pay = [&](std::uint64_t cents, const std::string& from_hold) {
    Request transfer = Make(Request::TRANSFER, "ann", cents);
    transfer.set_to("bob");
    transfer.set_hold(from_hold);
    return Send(transfer).error();
  };
  EXPECT_EQ(pay(31, ""), "not enough money");
  EXPECT_EQ(pay(101, hold.id()), "not enough money");
  EXPECT_EQ(Look("ann"), (std::array<std::uint64_t, 3>{30, 70, 0}));
  EXPECT_EQ(pay(60, hold.id()), "");
  EXPECT_TRUE(Settles("ann", 40) && Settles("bob", 60));

  hold = Make(Request::HOLD, "ann", 40);
  hold.set_hold_ms(50);
  EXPECT_EQ(Send(hold).account().balance(), 0U);
  EXPECT_TRUE(Settles("ann", 40));
  EXPECT_THAT(pay(1, hold.id()), HasSubstr("no such hold"));
}

TEST_F(BankTest, ItsTotalSurvivesCrashesPartitionsAndGrowth) {
  constexpr int kAccounts = 12;
  Start(3, /*replicas=*/3);
  std::array<std::atomic<std::uint64_t>, kAccounts> expected{};
  for (int i = 0; i < kAccounts; ++i) {
    ASSERT_EQ(Send(Make(Request::DEPOSIT, std::to_string(i), expected[i] = 1000)).error(), "");
  }
  std::atomic<int> transfers = 0;
  const auto work = [&](const std::stop_token& stop, unsigned seed) {
    for (std::minstd_rand random(seed); !stop.stop_requested() && !HasFailure();) {
      const auto from = random() % kAccounts;
      const auto to = random() % kAccounts;
      const bool holds = random() % 4 == 0;
      Request request =
          Make(holds ? Request::HOLD : Request::TRANSFER, std::to_string(from), random() % 400);
      request.set_to(std::to_string(to));
      request.set_hold_ms(random() % 100);
      const Reply reply = Send(request, /*avoids_victim=*/seed > 2);
      EXPECT_THAT(reply.error(), ::testing::AnyOf("", "not enough money"));
      if (holds || !reply.error().empty()) continue;
      expected[from] -= request.cents();
      expected[to] += request.cents();
      ++transfers;
    }
  };
  const auto goes_on = [&] {
    return Eventually([&, goal = transfers + 25] { return transfers >= goal || HasFailure(); });
  };
  std::vector<std::jthread> clients;
  for (unsigned seed = 1; seed <= 6; ++seed) clients.emplace_back(work, seed);
  for (int round = 0; round < 10 && !HasFailure(); ++round) {
    if (round == 4 || round == 5) nodes_ = static_cast<int>(Must(cluster_->AddNode()).value());
    const NodeId victim{victim_ = 1 + round % nodes_};
    const bool crashes = round % 2 == 0;
    ASSERT_TRUE((crashes ? cluster_->Crash(victim) : cluster_->Isolate(victim)).ok());
    EXPECT_TRUE(goes_on());
    cluster_->Heal();
    ASSERT_TRUE(!crashes || cluster_->Restart(victim).ok());
    victim_ = 0;
    EXPECT_TRUE(goes_on());
  }
  EXPECT_TRUE(Eventually([&] { return !cluster_->node(NodeId{5})->ListGroups().empty(); }));
  clients.clear();

  // Once nothing is being sent, a late copy of a delivery must not change a balance either.
  for (int i = 0; i < kAccounts; ++i) ASSERT_TRUE(Settles(std::to_string(i), expected[i])) << i;
  EXPECT_EQ(cluster_->CheckAgreement().message(), "");
  std::uint64_t total = 0;
  for (int i = 0; i < kAccounts; ++i) total += Look(std::to_string(i))[0];
  EXPECT_EQ(total, kAccounts * 1000U);
}

TEST_F(BankTest, ADeliveryThatComesAgainCreditsOnlyWhatIsNew) {
  Start(1);
  const auto node = cluster_->node(NodeId{1});
  bank::Command command;
  for (const int number : {1, 2, 3}) {
    bank::Payment& transfer = *command.mutable_delivery()->add_transfers();
    transfer.set_to("bob");
    transfer.set_cents(10);
    transfer.set_number(number);
    Must(node->Propose(node->GroupOf("bob"), bank::kLedger, command.SerializeAsString()));
  }
  EXPECT_EQ(Look("bob")[0], 30U);
}

}  // namespace
}  // namespace synod::test
