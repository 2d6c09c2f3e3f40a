// Who can reach synod-kv's data: its password, its port and its directory.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <deque>
#include <fstream>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "password.h"

namespace synod::test {
namespace {

using testing::HasSubstr;
using namespace std::string_literals;

Result<samples::Password> PasswordFrom(const std::string& bytes) {
  const TemporaryDirectory directory;
  std::ofstream(directory.path() / "password") << bytes;
  return samples::Password::FromFile(directory.path() / "password");
}

TEST(PasswordTest, IsReadAsPeopleSaveIt) {
  for (const char* bytes : {"s3#=t", "s3#=t\n", "\xEF\xBB\xBFs3#=t\r\n", "\n \ts3#=t \r\n\r\n"}) {
    const samples::Password password = PasswordFrom(bytes).value();
    EXPECT_TRUE(password.Matches("s3#=t"));
    for (const std::string& wrong : {""s, "s3#="s, "s3#=t\n"s, "s3#=t\0"s, "S3#=T"s}) {
      EXPECT_FALSE(password.Matches(wrong));
    }
  }
  EXPECT_FALSE(samples::Password().Matches(""));
}

TEST(PasswordTest, AnAmbiguousFileIsRefusedAndNotQuoted) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "is empty"},
      {"# mine\nxyzzy\n", "several lines or words"},
      {"\"xyzzy\"\n", "quotes"},
      {"\xFF\xFEx\0y\0"s, "not UTF-8"},
      {"xyzzy\xC2\xA0", "printable ASCII"},
      {std::string(5000, 'x'), "over 4096 bytes"}};
  for (const auto& [bytes, cause] : cases) {
    EXPECT_THAT(PasswordFrom(bytes).status().message(),
                testing::AllOf(HasSubstr(cause), testing::Not(HasSubstr("xyzzy"))));
  }
}

class KvAccessTest : public testing::Test {
 protected:
  KvAccessTest() { std::ofstream(file_) << "sesame\n"; }

  KvCluster cluster_{1, 1};
  const std::string file_ = cluster_.directory() / "password";
  const std::string flag_ = "--password_file=" + file_;
};

// Each node has a network namespace of its own, so that no other machine can reach it.
TEST_F(KvAccessTest, APortBeyondLoopbackNeedsAPasswordOrConsent) {
  if (Process({"unshare", "-rn", "true"}).Wait() != 0) GTEST_SKIP() << "no network namespaces";
  const auto start = [&](const Arguments& flags) {
    Arguments command{"unshare", "-rn", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"};
    for (const Arguments& more : {cluster_.CommandLine(1), flags}) {
      command.insert(command.end(), more.begin(), more.end());
    }
    Process node(command);
    if (node.Prints("serving clients")) return "serves"s;
    EXPECT_EQ(node.Wait(), 1);
    return node.errors();
  };
  for (const char* listen : {"--listen=0.0.0.0:6379", "--listen=0:6379"}) {
    EXPECT_THAT(start({listen}), testing::ContainsRegex("--password_file.*--insecure_network"));
  }
  EXPECT_THAT(start({"--password_file="}), HasSubstr("cannot be read"));
  EXPECT_FALSE(std::filesystem::exists(cluster_.directory() / "1"));
  EXPECT_EQ(start({"--listen=0.0.0.0:6379", flag_}), "serves");
  EXPECT_EQ(start({"--listen=0.0.0.0:6379", "--insecure_network"}), "serves");
  EXPECT_EQ(start({"--listen=127.0.0.2:6379"}), "serves");
}

TEST_F(KvAccessTest, ClientsWithoutThePasswordGiveWayToOthers) {
  cluster_.Start(1, {}, {flag_, "--max_clients=3"});
  std::deque<Client> clients;
  for (int i = 0; i < 3; ++i) {
    ASSERT_THAT(clients.emplace_back(cluster_.port(1)).Call({"PING"}), HasSubstr("NOAUTH"));
  }
  ASSERT_EQ(clients[0].Call({"AUTH", "sesame"}), "+OK");
  for (const int stranger : {1, 2}) {
    ASSERT_EQ(clients.emplace_back(cluster_.port(1)).Call({"AUTH", "sesame"}), "+OK");
    EXPECT_EQ(clients[stranger].Receive(), kClosed);
  }
  EXPECT_EQ(Client(cluster_.port(1)).Receive(), "-ERR max number of clients reached");
  EXPECT_EQ(clients[0].Call({"PING"}), "+PONG");
  EXPECT_THAT(cluster_.Log(1), testing::Not(HasSubstr("sesame")));
}

TEST_F(KvAccessTest, TheDatabaseAndWhatWasSetAsideArePrivate) {
  using std::filesystem::perms;
  const std::filesystem::path database = cluster_.directory() / "1/kv";
  const std::filesystem::path aside = cluster_.directory() / "1/kv.damaged-1";
  cluster_.Start(1);
  EXPECT_EQ(status(database).permissions(), perms::owner_all);
  cluster_.Stop(1, SIGTERM);

  create_directory(aside);
  for (const auto& directory : {database, aside}) permissions(directory, perms{0755});
  cluster_.Start(1);
  EXPECT_EQ(status(database).permissions(), perms::owner_all);
  EXPECT_EQ(status(aside).permissions(), perms::owner_all);
}

}  // namespace
}  // namespace synod::test
