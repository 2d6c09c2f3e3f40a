// synod-kv beside redis-server, and under Redis's own clients.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <random>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

using namespace std::string_literals;

// All the bytes that a new connection gets for `requests`.
std::string Exchange(int port, const std::string& requests) {
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const timeval patience{.tv_sec = 90, .tv_usec = 0};
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  EXPECT_EQ(connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  EXPECT_EQ(send(connection, requests.data(), requests.size(), MSG_NOSIGNAL), std::ssize(requests));
  std::string replies;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = recv(connection, buffer.data(), buffer.size(), 0)) > 0;) {
    replies.append(buffer.data(), got);
  }
  close(connection);
  return replies;
}

// Leaves out the two values in HELLO's replies that differ between servers.
std::string WithoutVersionAndId(std::string replies) {
  for (const auto& [before, after] :
       {std::pair{"$7\r\nversion\r\n"s, "$5\r\nproto"}, std::pair{"$2\r\nid\r\n:"s, "\r\n"}}) {
    for (std::size_t at = 0; (at = replies.find(before, at)) != std::string::npos;) {
      at += before.size();
      replies.erase(at, replies.find(after, at) - at);
    }
  }
  return replies;
}

// The parameter is the version of the protocol.
class KvRedisTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    cluster_.StartAll();
    ASSERT_TRUE(redis_.Prints("Ready to accept connections")) << redis_.output();
  }

  // The requests must end the connection.
  void CompareRaw(const std::string& requests) {
    const std::string all = (GetParam() == 3 ? "HELLO 3\r\n" : "") + requests;
    const std::string expected = WithoutVersionAndId(Exchange(redis_port_, all));
    ASSERT_NE(expected, "");
    ASSERT_EQ(WithoutVersionAndId(Exchange(cluster_.port(1), all)), expected)
        << requests.substr(0, 2000);
  }

  void Compare(const std::string& requests) { CompareRaw(requests + "\r\nQUIT\r\n"); }

  // A '|' stands for the end of a line.
  void CompareLines(std::string_view lines) {
    std::string requests;
    for (const char c : lines) requests += c == '|' ? "\r\n"s : std::string{c};
    Compare(requests);
  }

  // Each round is one connection of 30 commands, drawn from `shapes`. A capital letter in them is
  // drawn from `choices`.
  void CompareRandom(const Arguments& shapes, const std::map<char, Arguments>& choices) {
    std::mt19937 random(1);
    for (int round = 0; round < 60; ++round) {
      std::string requests;
      for (int i = 0; i < 30; ++i) {
        for (const char c : shapes[random() % shapes.size()]) {
          const auto found = choices.find(c);
          requests += found == choices.end() ? std::string{c}
                                             : found->second[random() % found->second.size()];
        }
        requests += '\n';
      }
      ASSERT_NO_FATAL_FAILURE(Compare(requests)) << "round " << round;
    }
  }

  KvCluster cluster_{1, 4};
  const int redis_port_ = FreePorts(1)[0];
  Process redis_{{TestProgram("redis-server"), "--bind", "127.0.0.1", "--port",
                  std::to_string(redis_port_), "--save", "", "--appendonly", "no", "--databases",
                  "1", "--dir", cluster_.directory()}};
};

INSTANTIATE_TEST_SUITE_P(Resp, KvRedisTest, testing::Values(2, 3),
                         testing::PrintToStringParamName());

// No reply here depends on the time: deadlines are past or far off, and TTL is asked only where it
// is negative. Those at a fixed time are probed with GT and LT.
TEST_P(KvRedisTest, EdgeCasesGetTheSameBytes) {
  for (const char* line : {
           "ping|PING a|ping a b|echo|echo ''|echo a b|select 0|select 1|select x|select -1",
           "get|get a b|set a|mget|mset a|mset a 1 b|msetnx a 1 b|setnx a|exists|del|strlen a b",
           "ttl|pttl a b|expire a|pexpire a|persist|incrby a|decr a 1|decrby a|setex a 1|getset a",
           "nosuch|NoSuch a 'b c'|\"a\\r\\nb\" \"\\t\\n\"|\"a\\x00b\" \"c\\x00d\"|''",
           "get a|strlen a|exists a|ttl a|pttl a|persist a|expire a 9|getdel a|mget a|del a",
           "set a 1 xx|set a 1 xx get|set a 1 nx get|set a 2 nx get|set a 3 Nx|set a 4 XX get",
           "set a 1 nx xx|set a 1 xx nx|set a 1 nx nx|set a 1 get get|set a 1 no|set a 1 ''",
           "set a 1 ex|set a 1 ex x|set a 1 ex 0|set a 1 px -1|set a 1 ex 1.5|set a 1 ex 01",
           "set a 1 ex 9 px 9|set a 1 ex 9 keepttl|set a 1 keepttl px 9|set a 1 exat 9 pxat 9",
           "set a 1 ex x no|set a 1 ex x ex 9999|persist a|set a 1 ex nx|set a 1 persist",
           "set a 1 ex 9223372036854775|set a 1 ex 9223372036854776|set a 1 ex -9223372036854776",
           "set a 1 px 9223372036854775807|set a 1 pxat 9223372036854775807|persist a",
           "set a 1 exat 0|set a 2 exat 1 get|get a|set a 1 pxat 1|exists a|set a 1 keepttl|ttl a",
           "set a 1 ex 9999|set a 2 keepttl|incr a|append a 0|persist a|persist a|ttl a|get a",
           "setex a 9999 1|set a 2|ttl a|psetex a 9999999 1|getset a 3|ttl a|getdel a|get a",
           "setex a 0 1|SETEX a x 1|PSETEX a -1 1|setex a 9223372036854775807 1",
           "set a 1 ex 9999|mset a 2|ttl a|setnx a 3|msetnx a 4|get a",
           "expire a x|expire a x no|expire a 9 nx xx|expire a 9 gt nx|expire a 9 gt lt",
           "EXPIRE a 9223372036854775807|expire a -9223372036854775808|expire a 9223372036854775",
           "pexpire a 9223372036854775807|expireat a 9223372036854776|expire a 9999 No",
           "expire a 9999 xx|expire a 9999 gt|expire a 9999 xx lt|expire a 9999 lt|expire a 9 nx",
           "expireat a 9000000000|expireat a 9000000000 gt|pexpireat a 9000000000000 lt",
           "pexpireat a 9000000000001 gt xx|expire a -1 gt|get a|expire a 0|exists a",
           "set a 1|pexpire a -9223372036854775808|get a|set a 1|pexpireat a -1 lt|get a",
           "decr n|incrby n 0|incrby n -9223372036854775807|decr n|decrby n -1|get n",
           "decrby n -9223372036854775808|incrby n 9223372036854775808|incrby n +1|incrby n -0",
           "set n 9223372036854775807|incr n|decrby n -1|incrby n -9223372036854775808",
           "set n ' 1'|decr n|set n 01|incr n|set n ''|incrby n 1|strlen n|exists n|incrby n ''",
           "mset {t}a 1 {t}b 2 {t}a 3|mget {t}a n x {t}b {t}a|exists {t}a {t}a x n|strlen {t}a",
           "msetnx {t}c 1 {t}a 1|msetnx {t}c 1 {t}c 2|get {t}c|del {t}a {t}c {t}c n x|mget '' ''",
           "type|type a b|type none|set a 1|type a|set a 1 pxat 1|type a|config get x|info x",
           "set a \"$-1\\r\\n\"|get a|mget a none a|echo \"*-1\\r\\n\"|config get save",
           "  echo\t\"a\\x41\\x4\\xzz\\n\\r\\t\\b\\a\\q\\\\\\\"\"  |echo 'a\\'\\n\"'|echo a\"b c\"",
           "||echo a\\n|echo a\vb|\fecho 'a'\v|echo \"a\"\fb|echo \xff|*0|*-1|ping",
       }) {
    CompareLines(line);
  }
  const std::string binary = "a\0\r\n\xff"s;
  Compare(Client::Encode({"SET", binary, binary}) + Client::Encode({"MGET", binary, "a"}));
  Compare(
      Client::Encode({std::string(200, 'x'), std::string(100, 'y'), std::string(99, 'z'), "!"}));
}

TEST_P(KvRedisTest, HelloAndClientGetTheSameBytes) {
  for (const char* lines : {
           "hello|get a|hello 3|get a|hello|HELLO 2|get a|hello 3|hello 4|get a|hello 1|hello x",
           "hello 03|hello 3 x|hello 3 auth a|hello 3 setname|hello 3 auth other pw|get a",
           "hello 3 setname 'a b'|get a|hello 3 AUTH default x SetName me|client getname|get a",
           "client|client x|client id x|client info x|client getname x|client setname",
           "client getname|client setname a|CLIENT GETNAME|client setname 'a b'|client getname",
           "client setname \xff|client setname ''|client getname|client maint_notifications on",
           "client setname a|multi|client getname|exec|multi|client x|exec",
       }) {
    CompareLines(lines);
  }
}

// With one key, neither the order nor the cursors differ.
TEST_P(KvRedisTest, ScanAndDbsizeGetTheSameBytes) {
  for (const char* lines : {
           "dbsize|scan 0|set a 1|dbsize|dbsize x|scan|scan 0|scan 00|scan x|scan ' 0'|scan 0 x y",
           "scan 18446744073709551616|scan 0 count 0|scan 0 count -1|scan 0 count x|scan 0 count",
           "scan 0 COUNT 9223372036854775807|scan 0 type STRING|scan 0 type hash|scan 0 match ''",
           "scan 0 match b match a type x type string|del a|set '' 1|scan 0 match *",
           "scan 0 match ''|scan 0 match ?|del ''|dbsize",
       }) {
    CompareLines(lines);
  }
  std::mt19937 random(1);
  const auto draw = [&](std::string_view letters, std::size_t most) {
    std::string word(1 + random() % most, ' ');
    for (char& letter : word) letter = letters[random() % letters.size()];
    return word;
  };
  for (int round = 0; round < 30; ++round) {
    const std::string key = draw("aab]-^\\*", 3);
    std::string requests = Client::Encode({"SET", key, "v"});
    for (int i = 0; i < 100; ++i) {
      requests += Client::Encode({"SCAN", "0", "MATCH", draw("aab**?[[]]-^\\", 6)});
    }
    ASSERT_NO_FATAL_FAILURE(Compare(requests + Client::Encode({"DEL", key})));
  }
}

TEST_P(KvRedisTest, ProtocolErrorsGetTheSameBytes) {
  const std::string long_line(65537, '1');
  for (const std::string& bad :
       Arguments{"*x\r\n", "*\r\n", "*01\r\n", "*2147483648\r\n", "*1\r\n+PING\r\n", "*1\r\n\r\n",
                 "*1\r\n$-1\r\n", "*1\r\n$x\r\n", "*1\r\n$536870913\r\n", "get \"k\r\n",
                 "get 'k\r\n", "get \"k\"x\r\n", "get 'k'x\r\n", "quit now\r\nping\r\n", long_line,
                 '*' + long_line, "*1\r\n$" + long_line}) {
    CompareRaw(bad);
  }
}

TEST_P(KvRedisTest, ARandomSequenceGetsTheSameBytes) {
  // K is any key, T one of the same tag, V a value, S a time from now and A a time since 1970.
  const Arguments shapes{
      "get K",         "mget K K K",     "exists K K K", "strlen K",       "del K K",
      "set K V",       "set K V O",      "set K V O O",  "set K V O ex S", "set K V exat A O",
      "setnx K V",     "setex K S V",    "getset K V",   "getdel K",       "mset T V T V",
      "append K V",    "msetnx T V T V", "incr K",       "decr K",         "incrby K V",
      "decrby K V",    "persist K",      "expireat K A", "expireat K A C", "expireat K A C C",
      "expire K S nx", "type K"};
  // Two deadlines from now are never compared with each other.
  const std::map<char, Arguments> choices{
      {'K', {"a", "b", "c", "''", "{t}1", "{t}2", "x{t}", "{u}1", "{}1"}},
      {'T', {"{t}1", "{t}2", "x{t}"}},
      {'V', {"0", "1", "-7", "42", "x", "''", "9223372036854775807", "-9223372036854775808"}},
      {'O', {"nx", "xx", "get", "keepttl"}},
      {'C', {"nx", "xx", "gt", "lt"}},
      {'S', {"100000", "100000", "0", "-1", "x"}},
      {'A', {"1", "8000000000", "9000000000"}}};
  CompareRandom(shapes, choices);
}

TEST_P(KvRedisTest, TransactionsGetTheSameBytes) {
  for (const char* lines : {
           "multi|incr n|incr n|discard|get n|multi|incr n|get n|incr n|mget n {n}x|exec|get n",
           "exec|discard|unwatch|multi|exec|multi|multi|watch n|ping|exec|watch|multi x|unwatch x",
           "multi|incr n|nosuch|incr n|exec|get n|multi|get|discard|multi|incr n|exec",
           "multi|incr n|exec x|exec|get n|exec x|multi|discard x|exec|multi|config get|exec",
           "multi|set n x|incr n|set n 1 no|ping a b|mset n 1 n|select 1|expire n x|get n|exec",
           "multi|echo a|auth x|auth default x|unwatch|config get save|exec|multi|del n|quit",
           "multi|set n 1 px 9999999|persist n|ttl n|strlen n|exists n n {n}x|getdel n|pttl n|exec",
           "multi|type n|get n|info x|mget n n|set n 1|type n|exists n|config get save|exec",
           "multi|info x|config get x|exec|watch n|del n|multi|type n|exec",
           "watch n|set n 1|multi|exec|multi|exec|watch n n|set n 1|watch n|multi|get n|exec",
           "watch n|incr n|unwatch|multi|exec|watch n|incr n|multi|discard|multi|exec",
           "watch n|incr n|multi|unwatch|exec|watch n|incr n|exec|discard|multi|exec",
           "watch n|incr n|multi|nosuch|exec|multi|exec|watch n|incr n|exec x|multi|exec",
           "del n|watch n|set n 1|del n|multi|exec|watch n|del n|getdel n|set n 1 xx|multi|exec",
           "set n x|watch n|incr n|setnx n 1|persist n|expire n 9 xx|multi|exec",
           "expireat n 9000000000|watch n|expireat n 9000000000|multi|exec",
       }) {
    CompareLines(lines);
  }
}

TEST_P(KvRedisTest, RandomTransactionsGetTheSameBytes) {
  CompareRandom(
      {"multi",     "multi\nexec",    "exec",           "exec",     "discard",    "watch T",
       "watch T T", "watch T",        "unwatch",        "get T",    "mget T T",   "exists T T",
       "del T",     "set T V O",      "setnx T V",      "getdel T", "append T V", "incr T",
       "persist T", "msetnx T V T V", "expireat T A C", "type T"},
      {{'T', {"{t}1", "{t}2", "x{t}", "t"}},
       {'V', {"1", "x", "''"}},
       {'O', {"", "nx", "xx", "get", "keepttl", "no", "ex 1 x"}},
       {'C', {"", "nx", "xx", "gt", "lt"}},
       {'A', {"1", "8000000000", "9000000000"}}});
}

TEST_P(KvRedisTest, AuthGetsTheSameBytes) {
  const char* const tries = "auth|auth x|auth default x|auth other pw|auth a b c|auth ''|";
  CompareLines(tries);

  const std::string file = cluster_.directory() / "password";
  std::ofstream(file) << "pw\n";
  cluster_.Stop(1, SIGTERM);
  cluster_.Start(1, {}, {"--password_file=" + file});
  ASSERT_EQ(Client(redis_port_).Call({"CONFIG", "SET", "requirepass", "pw"}), "+OK");
  CompareLines(tries +
               "set a 1|ping|info|get|nosuch|set a 1 no|multi|exec|watch a|auth DEFAULT pw"s);
  CompareLines("auth pw|get a|auth x|set a 1|multi|auth x|auth pw|exec");
  Compare("auth default pw\r\n" + Client::Encode({"ECHO", std::string(20000, 'x')}));
  CompareLines("hello|hello 3|hello 4|hello 3 x|hello 3 auth default x|client id|client x|get no");
  CompareLines("hello 3 auth default pw setname me|client getname|get no|hello 2|get no");
  Compare("hello 3 auth default pw\r\n" + Client::Encode({"ECHO", std::string(20000, 'x')}));
  CompareRaw("*11\r\n");
  CompareRaw("*1\r\n$16385\r\n");
  EXPECT_EQ(Exchange(cluster_.port(1), "members\r\n" + std::string(16385, 'x')),
            "-NOAUTH Authentication required.\r\n-ERR Protocol error: too big inline request\r\n");
}

// What Redis 7.0 lacks, or does otherwise.
TEST(KvClientsTest, AConnectionDescribesItselfAndIsToldWhatIsLeftOut) {
  KvCluster cluster(1, 1);
  cluster.Start(1);
  Client client(cluster.port(1));
  const std::string not_queued = "-ERR Command not allowed inside a transaction";
  const std::vector<std::pair<Arguments, std::string>> script{
      {{"CLIENT", "SETINFO", "LIB-NAME", "lib(x)"}, ".OK"},
      {{"CLIENT", "SETINFO", "lib-ver", "1.2"}, ".OK"},
      {{"CLIENT", "SETINFO", "lib-ver", "1 2"}, "-ERR lib-ver cannot contain spaces.*"},
      {{"CLIENT", "SETINFO", "x", "y"}, "-ERR Unrecognized option 'x'"},
      {{"CLIENT", "SETNAME", "me"}, ".OK"},
      {{"CLIENT", "SETNAME", std::string(1025, 'x')}, "-ERR Client names may have 1024 bytes"},
      {{"HELLO", "3", "SETNAME", "you", "AUTH", "other", "x"}, "-WRONGPASS .*"},
      {{"CLIENT", "TRACKING", "ON"}, "-ERR unknown subcommand .*"},
      {{"CLIENT", "HELP"}, ".*CLIENT SETINFO.*"},
      {{"MULTI"}, ".OK"},
      {{"HELLO", "3"}, not_queued},
      {{"CLIENT", "SETNAME", "you"}, not_queued},
      {{"SCAN", "0"}, not_queued},
      {{"DBSIZE"}, not_queued},
      {{"SCAN", "0", "TYPE", "hash"}, not_queued},
      {{"EXEC"}, "-EXECABORT .*"},
      {{"CLIENT", "ID"}, ":1"},
      {{"CLIENT", "INFO"},
       ".id=1 addr=127.0.0.1:[0-9]+ laddr=127.0.0.1:" + std::to_string(cluster.port(1)) +
           " .* name=me .* resp=2 lib-name=lib.x. lib-ver=1.2\n"},
      {{"SCAN", "0", "MATCH", std::string(1025, '*')}, "-ERR a pattern may have 1024 bytes"},
      {{"SCRIPT", "LOAD", "return 1"}, "-ERR 'SCRIPT' is not supported: .* no scripts.*"},
      {{"MULTI"}, ".OK"},
      {{"EVAL", "return 1", "0"}, "-ERR 'EVAL' is not supported: .* no scripts.*"},
      {{"EXEC"}, "-EXECABORT .*"}};
  for (const auto& [words, reply] : script) {
    EXPECT_THAT(client.Call(words), testing::MatchesRegex(reply)) << words[0];
  }
  EXPECT_EQ(Client(cluster.port(1)).Call({"CLIENT", "ID"}), ":2");
}

TEST(KvClientsTest, RedisBenchmarkAndRedisPyWorkUnmodified) {
  KvCluster cluster(1, 4);
  const std::string file = cluster.directory() / "password";
  std::ofstream(file) << "pw\n";
  cluster.Start(1, {}, {"--password_file=" + file});
  const std::string port = std::to_string(cluster.port(1));
  Process benchmark(
      {"redis-benchmark", "-p", port, "-a", "pw", "-t", "ping,set,get,incr", "-n", "500"});
  EXPECT_EQ(benchmark.Wait(), 0);
  EXPECT_EQ(benchmark.errors(), "");
  EXPECT_THAT(benchmark.output(), testing::Not(testing::ContainsRegex("WARN|ERR")));
  for (const std::string name : {"PING_INLINE", "PING_MBULK", "SET", "GET", "INCR"}) {
    EXPECT_THAT(benchmark.output(), testing::HasSubstr("====== " + name + " ======"));
  }
  Process cli({"redis-cli", "-p", port, "-a", "pw", "get", "counter:__rand_int__"});
  EXPECT_EQ(cli.Wait(), 0);
  EXPECT_EQ(cli.output(), "500\n");

  Process third({"redis-cli", "-3", "-p", port, "-a", "pw", "--scan", "--pattern", "c*"});
  EXPECT_EQ(third.Wait(), 0);
  EXPECT_EQ(third.output(), "counter:__rand_int__\n");
  Process biggest({"redis-cli", "-p", port, "-a", "pw", "--bigkeys"});
  EXPECT_EQ(biggest.Wait(), 0);
  EXPECT_THAT(biggest.output(), testing::HasSubstr("2 strings with 6 bytes"));

  Process python({"/usr/bin/python3", SYNOD_REDIS_PY, port, "pw"});
  EXPECT_EQ(python.Wait(), 0) << python.errors();
}

}  // namespace
}  // namespace synod::test
