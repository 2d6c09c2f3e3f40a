// The samples' flags for the admin server.

#include <csignal>
#include <iterator>
#include <set>
#include <sstream>

#include "admin/harness.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

Arguments SampleCommand(const std::string& sample, const TemporaryDirectory& directory,
                        const Arguments& more) {
  const std::vector<int> ports = FreePorts(2);
  Arguments command{Program(sample), "--id=1", "--members=1@127.0.0.1:" + std::to_string(ports[0]),
                    "--data_dir=" + (directory.path() / sample).string()};
  if (sample == "synod-kv") command.push_back("--listen=127.0.0.1:" + std::to_string(ports[1]));
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

TEST(AdminFlags, MakeEverySampleServe) {
  const ServedNode files;
  for (const std::string sample : {"synod-echo", "synod-election", "synod-kv"}) {
    const std::string port = std::to_string(FreePorts(1)[0]);
    const std::string url = "http://127.0.0.1:" + port;
    Process process(SampleCommand(sample, files.directory,
                                  {"--admin=" + port, "--admin_hosts=a.test, b.test",
                                   "--admin_token_file=" + files.Write("token", kToken)}));
    ASSERT_TRUE(Eventually([&] { return Fetch("GET", url + "/readyz").code == 200; }))
        << process.errors();
    EXPECT_THAT(Fetch("GET", url + "/metrics", "", {"Host: b.test"}).body,
                HasSubstr("synod_elections_won_total 1"));
    EXPECT_EQ(Fetch("POST", url + "/api/v1/trimming/pause", "",
                    {std::string("Authorization: Bearer ") + kToken})
                  .code,
              200);
    sample == "synod-echo" ? process.EndInput() : process.Signal(SIGTERM);
    EXPECT_EQ(process.Wait(), 0) << process.errors();
  }
}

// Where a process listens, as /proc writes it: "0100007F:1F90" is 127.0.0.1:8080.
std::vector<std::string> ListenersOf(const std::filesystem::path& process) {
  std::set<std::string> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator(process / "fd")) {
    std::error_code closed;
    descriptors.insert(std::filesystem::read_symlink(entry, closed));
  }
  std::vector<std::string> addresses;
  std::istringstream table(ReadFile(process / "net/tcp") + ReadFile(process / "net/tcp6"));
  for (std::string line; std::getline(table, line);) {
    std::istringstream words(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
    if (fields.at(3) == "0A" && descriptors.contains("socket:[" + fields.at(9) + "]")) {
      addresses.push_back(fields[1]);
    }
  }
  return addresses;
}

TEST(AdminFlags, OpenNoPortUnlessGivenAndThenOneOnLoopback) {
  const auto listeners = [](const Arguments& flags) {
    const TemporaryDirectory directory;
    Arguments command = SampleCommand("synod-echo", directory, flags);
    command.insert(command.begin(), {"sh", "-c", "echo $$; exec \"$@\"", "sh"});
    Process process(command);
    process.Type("it has started\n");
    EXPECT_TRUE(process.Prints("it has started"));
    return ListenersOf("/proc/" + std::to_string(std::stoi(process.output())));
  };
  const auto loopback = ::testing::StartsWith("0100007F:");
  EXPECT_THAT(listeners({}), ::testing::ElementsAre(loopback));  // For its peers.
  EXPECT_THAT(listeners({"--admin=0"}), ::testing::ElementsAre(loopback, loopback));
}

TEST(AdminFlags, AreChecked) {
  const TemporaryDirectory directory;
  const auto run = [&](const Arguments& flags, int exit_code) {
    Process process(SampleCommand("synod-echo", directory, flags));
    process.EndInput();
    EXPECT_EQ(process.Wait(), exit_code);
    return process.errors();
  };
  EXPECT_THAT(run({"--admin=0"}, 0), HasSubstr("the admin server is at http://127.0.0.1:"));
  EXPECT_THAT(run({"--admin_token_file=token"}, 1), HasSubstr("need --admin"));
  EXPECT_THAT(run({"--admin=0", "--admin_token_file=/absent"}, 1), HasSubstr("No such file"));
  EXPECT_THAT(run({"--admin=true"}, 1), HasSubstr("'true' is not host:port"));
}

TEST(AdminFlags, OpenNoDoorBeyondLoopbackByAccident) {
  // All interfaces, but those of a network namespace that has none.
  Arguments command{"unshare", "--map-root-user", "--net"};
  if (Process({command[0], command[1], command[2], "true"}).Wait() != 0) {
    GTEST_SKIP() << "this system allows no network namespaces";
  }
  const TemporaryDirectory directory;
  const auto run = [&](const Arguments& flags, int exit_code) {
    Arguments line = SampleCommand("synod-echo", directory, flags);
    line.insert(line.begin(), command.begin(), command.end());
    Process process(line);
    process.EndInput();
    EXPECT_EQ(process.Wait(), exit_code) << process.errors();
    return process.errors();
  };
  const std::string peers = "--peer_listen=0.0.0.0:7001";
  const std::string admin = "--admin=0.0.0.0:9101";
  const ServedNode files;
  const std::string key = "--cluster_key_file=" + files.Write("key", kToken);
  EXPECT_THAT(run({peers}, 1), HasSubstr("the node would listen beyond loopback, on 0.0.0.0:7001"));
  EXPECT_THAT(run({peers, "--cluster_key_file= "}, 1), HasSubstr("names no file"));
  EXPECT_THAT(run({peers, key, admin}, 1), HasSubstr("0.0.0.0:9101, without a token"));
  EXPECT_THAT(run({peers, admin, "--insecure_network"}, 0),
              HasSubstr("the admin server listens beyond loopback, on 0.0.0.0:9101"));
  EXPECT_THAT(run({peers, key}, 0), HasSubstr("listening on 0.0.0.0:7001 with TLS"));
}

}  // namespace
}  // namespace synod::test
