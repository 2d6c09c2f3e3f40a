// Runs the commands of docs/tls.md, with free ports in place of the page's.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "cluster/process.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

class TlsPageTest : public ::testing::Test {
 protected:
  TlsPageTest() { std::ofstream(directory_.path() / "admin.token") << "the-token-of-this-test\n"; }

  // The first block of the page that holds `text`.
  static std::string Block(const std::string& text) {
    const std::string page = ReadFile(SYNOD_TLS_PAGE);
    const std::string opening = "```sh\n";
    const std::size_t begin = page.rfind(opening, page.find(text)) + opening.size();
    std::string block = page.substr(begin, page.find("\n```", begin) - begin);
    if (block.find(text) == std::string::npos) throw std::runtime_error("no block has " + text);
    return block;
  }

  std::string PortFor(const std::string& documented) {
    if (!ports_.contains(documented)) ports_[documented] = std::to_string(FreePorts(1)[0]);
    return ports_[documented];
  }

  std::unique_ptr<Process> Shell(std::string script, int id = 0) {
    if (id != 0) {
      for (std::size_t at = 0; (at = script.find("$id", at)) != std::string::npos;) {
        script.replace(at, 3, std::to_string(id));
      }
    }
    const std::string host = "127.0.0.1:";
    for (std::size_t at = 0; (at = script.find(host, at)) != std::string::npos;) {
      at += host.size();
      script.replace(at, 4, PortFor(script.substr(at, 4)));
    }
    return std::make_unique<Process>(Arguments{"sh", "-ec", "cd \"$1\"; PATH=$2:$PATH\n" + script,
                                               "sh", directory_.path(), SYNOD_PROGRAMS});
  }

  void Run(const std::string& script, int id = 0) {
    const std::unique_ptr<Process> shell = Shell(script, id);
    EXPECT_EQ(shell->Wait(), 0) << script << '\n' << shell->errors();
  }

  // `flags` is a block that sets them. Without one, the node has certificates.
  void StartNode(int id, const std::string& flags = "") {
    nodes_[id] =
        Shell(flags + "\nexec " + Block(flags.empty() ? "synod-kv --id" : "synod-kv $flags") +
                  " --timeout_ms=60000 --segment_size=4MiB --disk_reserve=1MiB",
              id);
    ASSERT_TRUE(nodes_[id]->Prints("serving clients")) << nodes_[id]->errors();
    EXPECT_EQ(nodes_[id]->errors().find(" with TLS") != std::string::npos,
              flags.empty() || flags.find("key") != std::string::npos);
  }

  void Restart(int id, const std::string& flags) {
    Run(Block("--wait=safe_to_stop"), id);
    nodes_[id]->Signal(SIGTERM);
    EXPECT_EQ(nodes_[id]->Wait(), 0);
    StartNode(id, flags);
    WriteThroughEach();
  }

  void ReloadAll() {
    for (const int id : {1, 2, 3}) Run(Block("synodctl --admin"), id);
  }

  // Restarts one node, so that new connections must be made, and writes through each.
  void ExpectAllServe() {
    nodes_[3]->Signal(SIGTERM);
    EXPECT_EQ(nodes_[3]->Wait(), 0);
    StartNode(3);
    WriteThroughEach();
  }

  void WriteThroughEach() {
    for (const int id : {1, 2, 3}) {
      const auto client = Shell("redis-cli -u redis://127.0.0.1:638$id INCR writes", id);
      EXPECT_EQ(client->Wait(), 0) << client->errors();
      EXPECT_EQ(client->output(), std::to_string(++writes_) + '\n') << nodes_[id]->errors();
    }
  }

  const TemporaryDirectory directory_;
  std::map<std::string, std::string> ports_;
  std::map<int, std::unique_ptr<Process>> nodes_;
  int writes_ = 0;
};

TEST_F(TlsPageTest, MakesAClusterAndChangesItsAuthority) {
  const std::string make_authority = Block("-keyout ca.key");
  const std::string make_certificates = Block("-CAkey ca.key");
  Run(make_authority);
  Run(make_certificates);
  for (const int id : {1, 2, 3}) ASSERT_NO_FATAL_FAILURE(StartNode(id));
  ExpectAllServe();

  // The new authority has the same name as the old one.
  Run("mv ca.pem old.pem\n" + make_authority + "\ncp ca.pem new.pem");
  const std::unique_ptr<Process> early = Shell(Block("synodctl --admin"), 1);
  EXPECT_EQ(early->Wait(), 1);
  EXPECT_THAT(early->errors(), ::testing::HasSubstr("is not signed by an authority in the CA"));

  Run("cat old.pem >>ca.pem");
  ReloadAll();
  Run(make_certificates);
  Run(Block("synodctl --admin"), 1);
  ExpectAllServe();  // Node 2 still shows its old certificate.
  ReloadAll();
  Run("cp new.pem ca.pem");
  ReloadAll();
  EXPECT_TRUE(nodes_[1]->Prints("it is no longer trusted"));
  ExpectAllServe();
}

TEST_F(TlsPageTest, TurnsOnAndRotatesAClusterKey) {
  const auto holds = [&](const std::string& check, int id) {
    return Shell(check, id)->Wait() == 0;
  };
  const auto await_on_each = [&](const std::string& check) {
    for (const int id : {1, 2, 3})
      EXPECT_TRUE(Eventually([&] { return holds(check, id); })) << check;
  };
  const std::string both = Block("flags=\"--insecure_network --cluster_key_file");
  const std::string no_plaintext = Block("in plaintext now: none");
  const std::string reload = Block("synodctl reload-tls");
  const std::string has_key = Block("sha256sum");

  Run(Block("openssl rand -hex 32 > cluster.key"));
  for (const int id : {1, 2, 3}) {
    ASSERT_NO_FATAL_FAILURE(StartNode(id, Block("flags=\"--insecure_network\"")));
  }
  for (const int id : {1, 2, 3}) {
    EXPECT_FALSE(holds(no_plaintext, 1));
    Restart(id, both);
  }
  await_on_each(no_plaintext);
  for (const int id : {1, 2, 3}) Restart(id, Block("flags=\"--cluster_key_file"));

  Run("cp cluster.key old.key\n" + Block("> new.key"));
  for (const int id : {1, 2, 3}) {
    EXPECT_FALSE(holds(has_key, id));
    Run(reload, id);
  }
  await_on_each(has_key);
  Run(Block("sed -i"));
  for (const int id : {1, 2, 3}) {
    Run(reload, id);
    WriteThroughEach();
  }

  Run("cp old.key cluster.key\n" + reload, 3);
  EXPECT_TRUE(nodes_[3]->Prints("has left the key file"));
  EXPECT_TRUE(Eventually([&] { return !holds("synodctl status --admin=127.0.0.1:910$id", 3); }));
}

}  // namespace
}  // namespace synod::test
