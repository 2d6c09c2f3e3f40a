#include "coordinator/config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace coordinator {
namespace {

// Everything that the files decide, or the error.
std::string Describe(std::string_view zoo_cfg, std::string_view myid = "2") {
  synod::Result<Config> parsed = ParseConfig(zoo_cfg);
  if (!parsed.ok()) return parsed.status().message();
  Config& config = parsed.value();
  if (const synod::Status applied = ApplyMyId(myid, config); !applied.ok())
    return applied.message();
  std::string text = config.data_dir + ' ' + config.client.ToString() + ' ' +
                     std::to_string(config.timeouts.min.count()) + '-' +
                     std::to_string(config.timeouts.max.count());
  for (const ServerLine& server : config.servers) {
    text += ' ' + server.peer.ToString() + (server.observer ? "o" : "") +
            (server.number == config.self.number ? "*" : "");
  }
  for (const std::string& key : config.ignored_keys) text += " -" + key;
  for (const std::string& key : config.overridden_keys) text += " +" + key;
  return text;
}

TEST(ConfigTest, UntidyFilesReadLikeACleanOne) {
  const std::string expected = "/my data 127.0.0.1:2181 4000-40000 a:1 [::1]:3* c:5o -initLimit";
  for (const char* text :
       {"tickTime=2000\ndataDir=/my data\nclientPort=2181\ninitLimit=5\nserver.1=a:1:2\n"
        "server.2=[::1]:3:4\nserver.3=c:5:6:observer\n",
        "\xEF\xBB\xBF# comment\r\n\r\n  TICKTIME = 2000 \r\ndatadir:/my data\t\r\n! comment \\\r\n"
        "clientPort 2181  # the usual\r\ninitLimit=5\rServer.1 = a : 1 : 2 : Participant\r\n"
        "server.2=[::1]:3:4\r\nserver.3=c:5:6:OBSERVER\r\nclientPort=2181",
        "tickTime=2000\ndataDir=/my\\ data\ninitLimit=5\nserver.1=a\\:1\\:2\nmaxSessionTimeout=-1\n"
        "server.2=[::1]:3:4:\\\n    participant;2181\nserver.3=c:5:observer;0.0.0.0:2183\\"}) {
    for (const char* myid : {"2", "2\n", "\xEF\xBB\xBF 02 \r\n\r\n"}) {
      EXPECT_EQ(Describe(text, myid), expected) << text;
    }
  }
}

TEST(ConfigTest, ClientsAreServedBeyondLoopbackOnlyIfItSaysSo) {
  EXPECT_EQ(Describe("dataDir=d\nclientPort=1", ""), "d 127.0.0.1:1 6000-60000");
  EXPECT_EQ(Describe("dataDir=d\nclientPort=1\nclientPortAddress=::"), "d [::]:1 6000-60000");
  EXPECT_EQ(Describe("dataDir=d\nserver.0=a:1:2;0.0.0.0:3", "0"), "d 0.0.0.0:3 6000-60000 a:1*");
}

TEST(ConfigTest, FilesThatGrowAtEachStartReadAsAtTheFirst) {
  const std::string lines =
      "dataDir=d\nclientPort=1\ninitLimit=5\nserver.1=a:1:2\nserver.2=b:1:2\n";
  EXPECT_EQ(Describe(lines + lines + lines, "2\n2\n2\n"), Describe(lines));
  EXPECT_EQ(Describe(lines), "d 127.0.0.1:1 6000-60000 a:1 b:1* -initLimit");
}

TEST(ConfigTest, TheLastLineOfAKeyCountsWhateverTheEarlierOnesSay) {
  EXPECT_EQ(Describe("dataDir=/tmp/zookeeper\nclientPort=\ninitLimit=5\nsslQuorum=true\n"
                     "server.1=b:1:2\nserver.2=\n"
                     "dataDir=d\nclientPort=1\ninitLimit=9\nsslQuorum=false\n"
                     "server.1=a:1:2\nserver.2=b:1:2\n"),
            "d 127.0.0.1:1 6000-60000 a:1 b:1* -initLimit -sslQuorum "
            "+dataDir +clientPort +server.1 +server.2");
}

TEST(ConfigTest, WhatTemplatesLeaveEmptyOrSwitchOffIsUnset) {
  EXPECT_EQ(Describe("dataDir=d\nclientPort=0\nclientPortAddress=\nmaxClientCnxns=-1\n"
                     "4lw.commands.whitelist=\nserver.1=a:1:2;\nserver.2=0.0.0.0:1:2:observer;3"),
            "d 127.0.0.1:3 6000-60000 a:1 0.0.0.0:1o*");
  EXPECT_EQ(Describe("dataDir=d\nclientPortAddress=0.0.0.0\nserver.2=a:1:2;h:3"),
            "d h:3 6000-60000 a:1*");
}

TEST(ConfigTest, ADynamicFileHoldsTheServerLinesAndNothingElse) {
  const auto apply = [](std::string_view lines) {
    Config config = ParseConfig("dataDir=d\ndynamicConfigFile=f\ndynamicConfigFile=f").value();
    const synod::Status status = ApplyDynamicConfig(lines, config);
    return status.ok() ? std::to_string(config.servers.size()) : status.message();
  };
  EXPECT_EQ(apply("server.1=a:1:2:participant;0.0.0.0:3\nserver.2=b:1:2:observer;3\nversion=1f"),
            "2");
  EXPECT_EQ(apply("\n"), "it has no server lines");
  EXPECT_EQ(apply("server.1=a:1:2:observer"), "every server is an observer, so none could vote");
  EXPECT_EQ(apply("tickTime=1"), "line 1, 'tickTime': only server lines belong in this file");
}

TEST(ConfigTest, QuorumListenOnAllIpsOpensNothingForServersOnLoopback) {
  const auto address = [](const std::string& flag, const std::string& host) {
    Config config =
        ParseConfig("dataDir=d\nquorumListenOnAllIPs=" + flag + "\nserver.1=" + host + ":5:6;7")
            .value();
    EXPECT_TRUE(ApplyMyId("1", config).ok());
    return config.PeerListenAddress();
  };
  EXPECT_EQ(address("true", "zk-0.zk"), "0.0.0.0:5");
  EXPECT_EQ(address("True", "[2001:db8::1]"), "[::]:5");
  EXPECT_EQ(address("false", "zk-0.zk"), "");
  for (const char* host : {"localhost", "127.0.0.2", "[::1]"}) EXPECT_EQ(address("true", host), "");
}

TEST(ConfigTest, TheKeysThatProtectAServer) {
  const Config config = ParseConfig(
                            "dataDir=d\r\nsynod.ClusterKeyFile = a key \r\nsynod.passwordFile: p\n"
                            "synod.insecureNetwork=TRUE # for now\nsynod.clientMemoryMb=4096\n"
                            "4lw.commands.whitelist=Mntr, ruok,")
                            .value();
  EXPECT_EQ(config.cluster_key_file, "a key");
  EXPECT_EQ(config.password_file, "p");
  EXPECT_TRUE(config.insecure_network);
  EXPECT_EQ(config.policy.memory_bytes, std::size_t{4} << 30);
  EXPECT_THAT(config.policy.listed_words, ::testing::ElementsAre("mntr", "ruok"));
}

TEST(ConfigTest, AMistakeIsNamed) {
  const std::string base = "dataDir=d\nclientPort=1\nserver.2=a:1:2\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "dataDir is missing"},
      {"dataDir=d", "clientPort is missing"},
      {"dataDir=~/d", "line 1, 'dataDir': nothing expands a ~"},
      {"dataDir=\"d\"", "leave out the quotes"},
      {std::string("d\0a\0", 4), "UTF-16"},
      {base + "clientport=2", "line 4, 'clientport': line 2 gives another value"},
      {base + "tickTime=2s", "'2s' is not a number from 1 to"},
      {base + "minSessionTimeout=70000", "is above maxSessionTimeout (60000)"},
      {base + "server.3=b", "'b' is not host:port:port"},
      {base + "server.3=::1:1:2", "is not host:port:port"},
      {base + "server.3=b:1:2:obsrver", "is not host:port:port"},
      {base + "server.3=b:65536:2", "'65536' is not a number from 1 to 65535"},
      {base + "server.3=:1:2", "the host is missing"},
      {base + "server.x=b:1:2", "'x' is not a number"},
      {base + "server.02=b:1:2", "server.2 is given twice"},
      {base + "server.3=a:1:3", "server.2 has that address"},
      {base + "server.3=b:1:2|c:1:2", "only one address"},
      {base + "dynamicConfigFile=x", "server lines beside dynamicConfigFile"},
      {"dataDir=d\nsecureClientPort=1", "secureClientPort is not supported"},
      {base + "synod.containerGraceMs=0", "'0' is not a number from 1"},
      {base + "weight.1=2", "quorums are not supported"},
      {base + "quorum.auth.learnerRequireSasl=true", "this protection is not supported"},
      {base + "sslQuorum=True", "this protection is not supported"},
      {base + "enforce.auth.enabled=true", "synod.passwordFile"},
      {base + "synod.passwordFile=", "the path is missing"},
      {base + "synod.clusterKeyFile=~/key", "nothing expands a ~"},
      {base + "synod.insecureNetwork=yes", "'yes' is not true or false"},
      {base + "synod.password_file=x", "own keys are synod.clusterKeyFile"},
      {base + "synod.clientMemoryMb=1", "'1' is not a number from 16"},
      {"dataDir=d\nserver.2=a:1:2:observer", "every server is an observer"},
      {"dataDir=d\nserver.1=a:1:2", "myid: there is no line for server.2"},
      {"dataDir=d\nclientPort=1\nserver.2=a:1:2;3", "different ports"},
      {"dataDir=d\nclientPortAddress=a\nserver.2=a:1:2;b:3", "different addresses"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(Describe(text), ::testing::HasSubstr(message));
  }
  for (const char* myid : {"", "1 2", "2\n3", "two", "-2", "myid=2"}) {
    EXPECT_THAT(Describe(base, myid), ::testing::StartsWith("myid: ")) << myid;
  }
}

}  // namespace
}  // namespace coordinator
