// What clients of synod-kv see.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <map>
#include <random>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"

namespace synod::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class KvTest : public testing::Test {
 protected:
  int Start() {
    cluster_.StartAll();
    return cluster_.port(1);
  }

  KvCluster cluster_{1, 4};
  Client client_{Start()};
};

TEST_F(KvTest, CommandsAnswerAsRedisDoes) {
  const std::string binary("a\0\r\n\xff", 5);
  const std::vector<std::pair<Arguments, std::string>> script{
      {{"PING"}, "+PONG"},
      {{"ping", "hi"}, "$hi"},
      {{"ECHO", binary}, '$' + binary},
      {{"GET", "k"}, "(nil)"},
      {{"sEt", "k", "v"}, "+OK"},
      {{"APPEND", "k", "w"}, ":2"},
      {{"GET", "k"}, "$vw"},
      {{"INCR", "k"}, "-ERR value is not an integer or out of range"},
      {{"SET", "k", "x", "NX"}, "(nil)"},
      {{"GET", "k"}, "$vw"},
      {{"SET", binary, binary}, "+OK"},
      {{"GET", binary}, '$' + binary},
      {{"APPEND", "", ""}, ":0"},
      {{"GET", ""}, "$"},
      {{"INCR", ""}, "-ERR value is not an integer or out of range"},
      {{"INCR", "n"}, ":1"},
      {{"SET", "n", "9223372036854775806"}, "+OK"},
      {{"INCR", "n"}, ":9223372036854775807"},
      {{"INCR", "n"}, "-ERR increment or decrement would overflow"},
      {{"DEL", "k", "k", "n", "", binary, "missing"}, ":4"},
      {{"GET", "n"}, "(nil)"},
      {{"GET"}, "-ERR wrong number of arguments for 'get' command"},
      {{"INCR", "a", "b"}, "-ERR wrong number of arguments for 'incr' command"},
      {{"x\r\n+OK", "\n"}, "-ERR unknown command 'x  +OK', with args beginning with: ' ' "},
      {{"SELECT", "0"}, "+OK"},
      {{"SELECT", "1"}, "-ERR DB index is out of range"},
      {{"CONFIG", "GET", "appendonly"}, "*[$appendonly][$yes]"},
      {{"COMMAND", "DOCS"}, "*"},
  };
  for (const auto& [command, reply] : script) {
    EXPECT_EQ(client_.Call(command), reply) << testing::PrintToString(command);
  }
  const std::string info = client_.Call({"INFO"});
  EXPECT_THAT(info, testing::ContainsRegex("group3:master=1,term=[0-9]+,chosen=[0-9]+,"
                                           "executed=[0-9]+,checkpoint=0,trimmed=0,pin=[a-z]+"));
  EXPECT_THAT(info, testing::ContainsRegex("disk:ok\r\nlog_bytes:[0-9]+\r\n"));
}

TEST_F(KvTest, NothingRunsAfterQuitOrAnHttpRequest) {
  client_.Send("set a 1\r\nquit\r\nset a 2\r\n");
  EXPECT_EQ(client_.Receive(), "+OK");
  EXPECT_EQ(client_.Receive(), "+OK");
  EXPECT_EQ(client_.Receive(), kClosed);

  Client browser(cluster_.port(1));
  browser.Send("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nset a 3\r\n");
  EXPECT_THAT(browser.Receive(), HasSubstr("not HTTP"));
  EXPECT_EQ(browser.Receive(), kClosed);
  EXPECT_EQ(Client(cluster_.port(1)).Call({"GET", "a"}), "$1");
}

TEST_F(KvTest, AClientThatHasClosedItsHalfGetsItsReplies) {
  client_.Send("incr n\nget n\n*2\r\n$4\r\nincr\r\n$1\r\nn");
  client_.EndSending();
  EXPECT_EQ(client_.Receive(), ":1");
  EXPECT_EQ(client_.Receive(), "$1");
  EXPECT_EQ(client_.Receive(), kClosed);
  EXPECT_EQ(Client(cluster_.port(1)).Call({"GET", "n"}), "$1");
}

TEST_F(KvTest, BadInputEndsOnlyItsOwnConnection) {
  for (const std::string& bad :
       {std::string("*x\r\n"), std::string("*99999999\r\n"), std::string("*1\r\n$9999999999\r\n"),
        std::string("*1\r\n+PING\r\n"), std::string("get \"k\r\n"), std::string(200000, 'x')}) {
    Client sender(cluster_.port(1));
    sender.Send("set k v\r\n" + bad);
    EXPECT_EQ(sender.Receive(), "+OK");
    EXPECT_THAT(sender.Receive(), StartsWith("-ERR Protocol error: "));
    EXPECT_EQ(sender.Receive(), kClosed);
  }
  EXPECT_EQ(client_.Call({"GET", "k"}), "$v");
}

TEST_F(KvTest, ValuesStopAtTheLimit) {
  const std::string half(8 << 20, 'x');
  EXPECT_EQ(client_.Call({"APPEND", "k", half}), ":8388608");
  EXPECT_EQ(client_.Call({"APPEND", "k", half}), ":16777216");
  EXPECT_THAT(client_.Call({"APPEND", "k", "x"}), StartsWith("-ERR string exceeds"));
  EXPECT_TRUE(client_.Call({"GET", "k"}) == '$' + half + half);
  EXPECT_THAT(client_.Call({"SET", "k", half + half}), HasSubstr("may have 16 MiB"));
}

TEST_F(KvTest, AClientThatDoesNotReadIsHeldBackAndLosesNothing) {
  constexpr int kGets = 200;
  const std::string value(1 << 19, 'x');
  ASSERT_EQ(client_.Call({"SET", "big", value}), "+OK");
  std::string pipeline;
  for (int i = 0; i < kGets; ++i) pipeline += "GET big\r\n";
  client_.Send(pipeline + "SET last 1\r\n");

  // More turns of the server than the whole pipeline would need.
  Client other(cluster_.port(1));
  for (int i = 0; i < 2 * kGets; ++i) ASSERT_EQ(other.Call({"GET", "last"}), "(nil)");

  for (int i = 0; i < kGets; ++i) ASSERT_TRUE(client_.Receive() == '$' + value) << i;
  EXPECT_EQ(client_.Receive(), "+OK");
}

TEST_F(KvTest, StopsOnEitherSignalWithCommandsInFlight) {
  int count = 0;
  for (const int signal : {SIGTERM, SIGINT}) {
    Client client(cluster_.port(1));
    ASSERT_EQ(client.Call({"INCR", "n"}), ':' + std::to_string(++count));
    std::string pipeline;
    for (int i = 0; i < 2000; ++i) pipeline += "SET " + std::to_string(i) + " v\r\n";
    client.Send(pipeline);
    ASSERT_EQ(client.Receive(), "+OK");
    cluster_.Stop(1, signal);
    cluster_.Start(1);
  }
  EXPECT_EQ(Client(cluster_.port(1)).Call({"GET", "n"}), "$2");
}

TEST(KvLimitTest, ClientsBeyondTheLimitAreRefused) {
  KvCluster cluster(1, 1, {"--max_clients=1"});
  cluster.Start(1);
  Client first(cluster.port(1));
  ASSERT_EQ(first.Call({"PING"}), "+PONG");
  EXPECT_EQ(Client(cluster.port(1)).Receive(), "-ERR max number of clients reached");
  first.EndSending();
  EXPECT_TRUE(Eventually([&] { return Client(cluster.port(1)).Call({"PING"}) == "+PONG"; }));
}

TEST(KvLimitTest, TheDefaultTimeoutIsBelowTheClientsFiveSecondsAndOnlyHere) {
  for (const auto& [program, flag] : {std::pair{"synod-kv", "--timeout_ms=4000\n"},
                                      std::pair{"synod-overseer", "--timeout_ms=10000\n"}}) {
    Process help({Program(program), "--help"});
    ASSERT_EQ(help.Wait(), 0);
    EXPECT_THAT(help.output(), HasSubstr(flag));
  }
}

TEST(KvPipelineTest, ARandomPipelineActsAsIfSentOneByOne) {
  KvCluster cluster(3, 2);
  cluster.StartAll();
  std::mt19937 random(1);
  std::map<std::string, std::string> model;
  std::string pipeline;
  std::vector<std::string> replies;
  const std::vector<std::string> keys{cluster.KeyIn(0), cluster.KeyIn(1)};
  std::string key = keys[0];
  for (int i = 0; i < 1500; ++i) {
    if (random() % 10 == 0) key = keys[random() % 2];
    const auto choice = random() % 20;
    if (choice < 10) {
      pipeline += Client::Encode({"APPEND", key, std::to_string(i)});
      replies.push_back(':' + std::to_string((model[key] += std::to_string(i)).size()));
    } else if (choice < 18) {
      pipeline += Client::Encode({"GET", key});
      replies.push_back(model.contains(key) ? '$' + model[key] : "(nil)");
    } else if (choice == 18) {
      pipeline += Client::Encode({"DEL", keys[0], keys[1]});
      replies.push_back(':' + std::to_string(std::exchange(model, {}).size()));
    } else {
      pipeline += Client::Encode({"PING"});
      replies.emplace_back("+PONG");
    }
  }
  Client client(cluster.port(2));
  client.Send(pipeline);
  for (const std::string& reply : replies) ASSERT_EQ(client.Receive(), reply);
}

TEST(KvPipelineTest, NobodySeesAWriteBeforeAnEarlierOneToAnotherGroup) {
  constexpr int kRounds = 300;
  KvCluster cluster(3, 2);
  cluster.StartAll();
  const std::string first = cluster.KeyIn(0);
  const std::string second = cluster.KeyIn(1);
  Client writer(cluster.port(1));
  ASSERT_EQ(writer.Call({"SET", first, "0"}), "+OK");
  ASSERT_EQ(writer.Call({"SET", second, "0"}), "+OK");
  std::string pipeline;
  for (int i = 0; i < kRounds; ++i) {
    pipeline += Client::Encode({"INCR", first}) + Client::Encode({"INCR", second});
  }
  writer.Send(pipeline);

  // The writer keeps second <= first <= second + 1 at every moment.
  Client reader(cluster.port(2));
  const auto next = [&] { return std::stoi(reader.Receive().substr(1)); };
  EXPECT_TRUE(Eventually([&] {
    for (const std::string& key : {second, first, second})
      reader.Send(Client::Encode({"GET", key}));
    const int before = next();
    const int between = next();
    const int after = next();
    EXPECT_LE(before, between);
    EXPECT_LE(between, after + 1);
    return after == kRounds;
  }));
}

TEST(KvToolsTest, RedisCliReadsOnOneNodeWhatItWroteOnAnother) {
  KvCluster cluster(3, 16);
  cluster.StartAll();
  const auto run = [&](const std::string& tool, int id, Arguments arguments) {
    arguments.insert(arguments.begin(), {tool, "-p", std::to_string(cluster.port(id))});
    Process process(arguments);
    EXPECT_EQ(process.Wait(), 0);
    EXPECT_EQ(process.errors(), "");
    return process.output();
  };
  EXPECT_EQ(run("redis-cli", 1, {"set", "greeting", "hello world"}), "OK\n");
  EXPECT_EQ(run("redis-cli", 2, {"get", "greeting"}), "hello world\n");
  EXPECT_THAT(
      run("redis-benchmark", 3, {"-t", "ping,set,get,incr", "-n", "200", "-c", "4", "--csv"}),
      HasSubstr("\"INCR\""));
  EXPECT_EQ(run("redis-cli", 1, {"get", "counter:__rand_int__"}), "200\n");
}

}  // namespace
}  // namespace synod::test
