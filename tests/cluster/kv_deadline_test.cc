// A client of synod-kv hears something before it would give up and send its commands again.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <deque>
#include <future>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "kv/deadlines.h"

namespace synod::test {
namespace {

using std::chrono::seconds;
using testing::HasSubstr;

kv::Instant At(int second) { return kv::Instant(seconds(second)); }

TEST(DeadlinesTest, TimeCountsFromArrivalOrFromLaterProgress) {
  kv::Deadlines deadlines(seconds(4));
  EXPECT_EQ(deadlines.For(At(10)), At(14));
  EXPECT_FALSE(deadlines.TooLateToStart(At(10), At(12)));
  EXPECT_TRUE(deadlines.TooLateToStart(At(10), At(13)));
  deadlines.NoteProgress(At(12));
  EXPECT_EQ(deadlines.For(At(10)), At(16));
  EXPECT_EQ(deadlines.For(At(20)), At(24));
}

class ArrivalsTest : public testing::Test {
 protected:
  // Reads a whole request, or the rest of one, and returns its arrival.
  kv::Instant Read(int asked, int now, bool without_break, std::size_t bytes = 100) {
    arrivals_.OnRead(bytes, At(asked), At(now), without_break);
    const kv::Instant arrival = arrivals_.current();
    arrivals_.OnRequestEnd();
    return arrival;
  }

  kv::Deadlines deadlines_{seconds(4)};
  kv::Arrivals arrivals_{deadlines_};
};

TEST_F(ArrivalsTest, OnlyTheNodesDelaysCountAgainstARequest) {
  EXPECT_EQ(Read(0, 10, false), At(10));
  // It waits two seconds for memory, and the client takes another thirty to send the rest.
  EXPECT_EQ(Read(12, 42, true), At(40));
  EXPECT_EQ(arrivals_.current(), At(42));
}

TEST_F(ArrivalsTest, ABacklogLastsUntilABreakOrAsMuchAsSocketsHold) {
  Read(0, 10, false);
  arrivals_.OnPause();
  EXPECT_EQ(Read(14, 14, true), At(10));
  EXPECT_EQ(Read(14, 14, true), At(10));
  EXPECT_EQ(Read(14, 15, false), At(15));

  arrivals_.OnPause();
  EXPECT_EQ(Read(19, 19, true, 20 << 20), At(15));
  Read(19, 19, true);
  EXPECT_EQ(arrivals_.current(), At(19));
}

TEST_F(ArrivalsTest, AClientThatHaltsAfterALongPipelineIsNotLate) {
  Read(0, 10, false);
  arrivals_.OnPause();
  deadlines_.NoteProgress(At(41));
  EXPECT_EQ(Read(40, 50, true), At(50));
}

// If each command had its own time, this would take an hour.
TEST(KvDeadlineTest, AllOfAPipelineThatIsStuckFailsTogether) {
  constexpr int kRounds = 500;
  for (const char* order : {"--order_per_group=false", "--order_per_group=true"}) {
    KvCluster cluster(2, 2, {"--timeout_ms=1000", order});
    cluster.Start(1);
    const std::string a = cluster.KeyIn(0);
    const std::string b = cluster.KeyIn(1);
    const std::string failed = "-(ERR|UNKNOWN) .*";
    const std::vector<std::pair<Arguments, std::string>> round{
        {{"INCR", a}, failed},    {{"GET", b}, failed},   {{"MGET", a, b}, failed},
        {{"DEL", a, b}, failed},  {{"WATCH", a}, failed}, {{"MULTI"}, ".OK"},
        {{"INCR", a}, ".QUEUED"}, {{"EXEC"}, "-.*"},      {{"PING"}, ".PONG"},
        {{"SCAN", "0"}, failed},  {{"DBSIZE"}, failed},   {{"INFO", "synod"}, ".# Synod.*"}};
    std::string pipeline;
    for (int i = 0; i < kRounds; ++i) {
      for (const auto& [words, reply] : round) pipeline += Client::Encode(words);
    }
    Client client(cluster.port(1));
    std::future<bool> sent = std::async(std::launch::async, [&] { return client.Send(pipeline); });
    int started = 0;
    for (int i = 0; i < kRounds; ++i) {
      for (const auto& [words, expected] : round) {
        const std::string reply = client.Receive();
        ASSERT_THAT(reply, testing::MatchesRegex(expected)) << words[0];
        if (expected == failed && reply.find("waited too long") == std::string::npos) ++started;
      }
    }
    EXPECT_TRUE(sent.get());
    EXPECT_LT(started, 30) << order;
  }
}

TEST(KvDeadlineTest, AWatchThatCameTooLateStillGuardsItsTransaction) {
  KvCluster cluster(2, 1, {"--timeout_ms=2000"});
  cluster.Start(1);
  Client client(cluster.port(1));
  client.Send("GET k\r\nWATCH k\r\n");
  EXPECT_THAT(client.Receive(), HasSubstr("the read failed"));
  EXPECT_THAT(client.Receive(), HasSubstr("waited too long"));
  client.Send("MULTI\r\nINCR k\r\nEXEC\r\n");
  for (const char* reply : {"+OK", "+QUEUED", "an earlier WATCH"}) {
    EXPECT_THAT(client.Receive(), HasSubstr(reply));
  }
}

class KvWaitTest : public testing::Test {
 protected:
  static constexpr std::size_t kMib = 1 << 20;

  int Start() {
    cluster_.StartAll();
    return cluster_.port(1);
  }

  // A slow machine may need several tries for what is not under test.
  bool Succeeds(const Arguments& command, const std::string& reply) {
    return Eventually([&] { return client_.Call(command) == reply; });
  }

  // Returns once a command that arrived before the call has had all its time.
  static void AwaitTimeout() {
    const kv::Instant end = kv::Now() + std::chrono::milliseconds(600);
    ASSERT_TRUE(Eventually([&] { return kv::Now() > end; }));
  }

  // Overdraws the budget by beginning a large value. It is dropped after two seconds of a shortage.
  void AddHog() {
    hogs_.emplace_back(cluster_.port(1))
        .Send("*2\r\n$4\r\nECHO\r\n$16000000\r\n" + std::string(20000, 'x'));
    ASSERT_TRUE(Eventually([&] {
      const std::string info = client_.Call({"INFO", "memory"});
      return std::stoull(info.substr(info.find(':') + 1)) > 15 * kMib;
    }));
  }

  // Sends each command while memory is short, and expects that part in its reply. On a slow machine
  // the hog may go too early.
  void ExpectWhileShort(const std::vector<std::pair<Arguments, std::string>>& script) {
    Arguments replies;
    const auto as_expected = [&] {
      AddHog();
      Client waiter(cluster_.port(1));
      replies.clear();
      bool all = true;
      for (const auto& [words, part] : script) {
        all &=
            replies.emplace_back(waiter.Call(words).substr(0, 200)).find(part) != std::string::npos;
      }
      hogs_.clear();
      EXPECT_TRUE(Eventually([&] {
        return client_.Call({"INFO", "clients"}).find("connected_clients:2\r") != std::string::npos;
      }));
      return all;
    };
    EXPECT_TRUE(Eventually(as_expected)) << testing::PrintToString(replies);
  }

  KvCluster cluster_{1, 1, {"--client_memory=1MiB", "--timeout_ms=400"}};
  Client client_{Start()};
  std::deque<Client> hogs_;
  const std::string large_ = std::string(3 * kMib, 'x');
};

TEST_F(KvWaitTest, AWaitForMemoryEndsWithAnErrorAndTheConnectionGoesOn) {
  const std::string late = "not executed: it waited too long";
  const Arguments set{"SET", "k", large_};
  ExpectWhileShort({{{"GETSET", "k", "v"}, late}, {{"PING"}, "+PONG"}});
  ExpectWhileShort({{set, late}, {{"ECHO", "whole"}, "$whole"}});
  ExpectWhileShort(
      {{{"MULTI"}, "+OK"}, {{"INCR", "k"}, "+QUEUED"}, {set, late}, {{"EXEC"}, "-EXECABORT"}});
  ExpectWhileShort({{{"WATCH", large_}, late}, {{"MULTI"}, "+OK"}, {{"EXEC"}, "an earlier WATCH"}});
}

TEST_F(KvWaitTest, AClientThatIsSlowToSendOrReadLosesNoCommand) {
  ASSERT_TRUE(Succeeds({"SET", "big", large_}, "+OK"));
  const std::string set = Client::Encode({"SET", "k", "v"});
  EXPECT_TRUE(Eventually([&] {
    client_.Send(set.substr(0, 10));
    AwaitTimeout();
    client_.Send(set.substr(10));
    return client_.Receive() == "+OK";
  }));
  EXPECT_TRUE(Eventually([&] {
    constexpr int kGets = 10;
    std::string pipeline;
    for (int i = 0; i < kGets; ++i) pipeline += "GET big\r\n";
    client_.Send(pipeline);
    AwaitTimeout();
    int whole = 0;
    for (int i = 0; i < kGets; ++i) whole += client_.Receive().size() > large_.size() ? 1 : 0;
    return whole == kGets;
  }));
}

TEST_F(KvWaitTest, APipelineThatKeepsMovingMayOutlastTheTimeout) {
  int pairs = 100;
  EXPECT_TRUE(Eventually([&] {
    std::string pipeline;
    for (int i = 0; i < pairs; ++i) pipeline += "INCR n\r\nGET n\r\n";
    const kv::Instant start = kv::Now();
    client_.Send(pipeline);
    bool served = true;
    for (int i = 0; i < 2 * pairs; ++i) served &= !client_.Receive().starts_with('-');
    if (served) pairs *= 2;
    return served && kv::Now() - start > std::chrono::milliseconds(800);
  }));
}

}  // namespace
}  // namespace synod::test
