// synodctl's command line, and what it makes of servers that misbehave.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <sstream>
#include <thread>

#include "ctl/harness.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string ClosedPort() { return std::to_string(FreePorts(1)[0]); }

std::string Http(int status, const std::string& body) {
  return "HTTP/1.1 " + std::to_string(status) +
         " X\r\nConnection: close\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
         body;
}

// Answers each request with the next of `answers`, the last for ever.
class CannedServer {
 public:
  explicit CannedServer(std::vector<std::string> answers) : answers_(std::move(answers)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port_));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener_ = internal::Bind(AF_INET, address);
    EXPECT_EQ(listen(listener_, 8), 0);
    thread_ = std::thread([this] {
      for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
        Serve(client);
        close(client);
      }
    });
  }

  ~CannedServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

  Outcome Ask(const Arguments& arguments, Variables variables = {}) const {
    variables["SYNOD_ADMIN"] = address();
    return Ctl(arguments, variables);
  }

  std::vector<std::string> requests() const {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

 private:
  void Serve(int client) {
    std::string request;
    std::array<char, 4096> buffer{};
    while (!request.ends_with(request.starts_with("GET") ? "\r\n\r\n" : "}")) {
      const ssize_t count = read(client, buffer.data(), buffer.size());
      if (count <= 0) return;
      request.append(buffer.data(), count);
    }
    std::unique_lock lock(mutex_);
    const std::string& answer = answers_[std::min(requests_.size(), answers_.size() - 1)];
    requests_.push_back(request);
    lock.unlock();
    send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
  }

  const std::vector<std::string> answers_;
  const int port_ = FreePorts(1)[0];
  int listener_ = -1;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

// The lines under `title` in a help text.
std::vector<std::string> HelpSection(const std::string& help, const std::string& title) {
  std::istringstream in(help.substr(help.find('\n' + title + ":\n") + title.size() + 3));
  std::vector<std::string> lines;
  for (std::string line; std::getline(in, line) && !line.empty();) lines.push_back(line.substr(2));
  return lines;
}

TEST(CtlCommandLine, EachCommandIsInTheManualAndHasExamplesThatParse) {
  const TemporaryDirectory scratch;
  const std::string manual = ReadFile(SYNOD_DOCS "/synodctl.md");
  const std::vector<std::string> commands = HelpSection(Ctl({"--help"}).out, "Commands");
  ASSERT_GT(commands.size(), 20U);
  for (const std::string& line : commands) {
    const std::string name = line.substr(0, line.find("  "));
    if (name.empty()) continue;
    EXPECT_THAT(manual, HasSubstr('`' + name.substr(0, name.find(' '))));
    const Outcome help = Shell("synodctl " + name + " --help", {});
    ASSERT_TRUE(help.Is(0, "Usage: synodctl " + name));
    for (const std::string& example : HelpSection(help.out, "Examples")) {
      const std::string command = example.substr(0, example.find_first_of("&>"));
      const Outcome ran = Shell("cd $DIR; " + command + " --timeout=1ms --admin=" + ClosedPort(),
                                {{"DIR", scratch.path()}});
      EXPECT_TRUE(ran.Is(3, "no answer from") || ran.Is(1, "data/1") || ran.Is(1, "monday"))
          << example << ": " << ran.err;
    }
  }
}

TEST(CtlCommandLine, NamesTheMistake) {
  const std::vector<std::pair<Arguments, std::string>> mistakes{
      {{}, "no command is given"},
      {{"stauts"}, "did you mean 'status'?"},
      {{"members", "remvoe", "3"}, "did you mean 'remove'?"},
      {{"members", "lst"}, "did you mean 'list'?"},
      {{"groups", "--troubel"}, "did you mean '--trouble'?"},
      {{"status", "--wait=redy"}, "did you mean 'ready'?"},
      {{"status", "--force"}, "status does not take --force"},
      {{"status", "extra"}, "'extra' is one argument too many"},
      {{"status", "--timeout=30"}, "with its unit"},
      {{"status", "--timeout"}, "--timeout"},
      {{"status", "--json=maybe"}, "--json = maybe"},
      {{"status", "--", "--json"}, "'--json' is one argument too many"},
      {{"status", "--admin=localhost"}, "must be HOST:PORT"},
      {{"status", "--admin=file:///x"}, "must be HOST:PORT"},
      {{"placement"}, "needs one of: pause, resume"},
      {{"decommission"}, "NODE is missing"},
      {{"decommission", "0"}, "start at 1"},
      {{"cluster", "--wait=setled"}, "did you mean 'settled'?"},
      {{"undrain", "3", "--priority=2"}, "leave out NODE"},
      {{"trimming"}, "needs one of: pause, resume"},
      {{"members", "replace", "3"}, "BY is missing"},
      {{"members", "remove", "0"}, "start at 1"},
      {{"members", "remove", "3", "--group="}, "--group has an empty value"},
      {{"members", "remove", "3", "--group", ""}, "--group must be a whole number"},
      {{"members", "add", "4", "--if_version=2"}, "needs --group"},
      {{"checkpoint", ""}, "GROUP is missing"},
      {{"groups", "-1"}, "GROUP must be a whole number"},
      {{"groups", "18446744073709551616"}, "GROUP must be a whole number"},
      {{"backup", "here"}, "absolute path"},
      {{"dump", "x", "--from=9", "--to=8"}, "--from is after --to"}};
  for (const auto& [arguments, message] : mistakes) {
    EXPECT_TRUE(Ctl(arguments, {{"SYNOD_ADMIN", ClosedPort()}}).Is(2, message)) << message;
  }
  EXPECT_TRUE(Ctl({"status"}).Is(2, "SYNOD_ADMIN"));
  EXPECT_EQ(Ctl({"--nope", "--json"}).json()["error"]["exit"], "usage");
}

TEST(CtlCommandLine, TakesFlagsAnywhereAndAsPeopleSpellThem) {
  const CannedServer server({Http(200, R"({"total": 3, "matched": 0, "groups": []})")});
  const std::string port = server.address().substr(server.address().find(':') + 1);
  const std::vector<Arguments> spellings{
      {"--admin", server.address(), "--limit=010", "--trouble", "groups"},
      {"Groups", "--TROUBLE", "--limit", " 10", "--admin=:" + port, "--token-file=unread"},
      {"groups", "--json", "--json=No", "--trouble=1", "--limit=3", "--limit=10", "--admin", port},
      {"--trouble", "groups", "--admin=http://" + server.address() + "/", "--limit=10"}};
  for (const Arguments& arguments : spellings) {
    ASSERT_TRUE(Ctl(arguments).Is(0, "None of the node's 3 groups is in trouble."));
    EXPECT_THAT(server.requests().back(), HasSubstr("groups?trouble=true&offset=0&limit=10 "));
  }
}

TEST(CtlCommandLine, KeepsTheTokenFromArgumentsProxiesAndReads) {
  for (const Arguments& arguments : {Arguments{"drain", "--token=s3cret"},
                                     {"--token", "s3cret"},
                                     {"drain", "--admin", "--token=s3cret"}}) {
    const Outcome refused = Ctl(arguments);
    EXPECT_TRUE(refused.Is(2, "--token_file"));
    EXPECT_THAT(refused.err, Not(HasSubstr("s3cret")));
  }
  const CannedServer server({Http(200, "{}")});
  const CannedServer proxy({Http(200, "{}")});
  const Variables variables{{"SYNOD_ADMIN_TOKEN", "s3cret"},
                            {"no_proxy", ""},
                            {"NO_PROXY", ""},
                            {"http_proxy", proxy.address()},
                            {"ALL_PROXY", proxy.address()}};
  ASSERT_TRUE(server.Ask({"reload-tls"}, variables).Is(0));
  ASSERT_TRUE(server.Ask({"settings"}, variables).Is(0));
  EXPECT_THAT(server.requests(), testing::ElementsAre(HasSubstr("Authorization: Bearer s3cret\r\n"),
                                                      Not(HasSubstr("s3cret"))));
  EXPECT_TRUE(proxy.requests().empty());
}

TEST(CtlCommandLine, ShowsTheTokenForAReadOnceTheServerAsks) {
  const std::string refusal =
      Http(401, R"({"error": {"code": "InvalidArgument", "message": "no"}})");
  const Variables token{{"SYNOD_ADMIN_TOKEN", "s3cret"}};
  const CannedServer server({refusal, Http(200, "{}"), refusal});
  ASSERT_TRUE(server.Ask({"settings"}, token).Is(0));
  EXPECT_THAT(server.requests(),
              testing::ElementsAre(Not(HasSubstr("s3cret")),
                                   HasSubstr("Authorization: Bearer s3cret\r\n")));
  EXPECT_TRUE(server.Ask({"settings"}).Is(4, "a server beyond loopback needs the admin token"));
  EXPECT_TRUE(server.Ask({"settings"}, token).Is(4, "no"));
}

TEST(CtlCommandLine, ReadsTokenFilesAsEditorsSaveThem) {
  const CannedServer server({Http(200, "{}")});
  const TemporaryDirectory scratch;
  const std::string path = scratch.path() / "token";
  const auto ask = [&] { return server.Ask({"reload-tls", "--token_file", path}); };
  EXPECT_TRUE(ask().Is(4, "No such file"));
  for (const std::string& bad :
       {std::string("\n"), std::string("a\r\nb"), std::string(5000, 'a')}) {
    WriteFile(path, bad);
    EXPECT_TRUE(ask().Is(4, path));
  }
  EXPECT_TRUE(server.requests().empty());
  WriteFile(path, "\xef\xbb\xbf s3cret \r\n\r\n");
  ASSERT_TRUE(ask().Is(0));
  EXPECT_THAT(server.requests().back(), HasSubstr("Bearer s3cret\r\n"));
}

TEST(CtlAnswers, TellsUnreachableFromUnknown) {
  EXPECT_TRUE(Ctl({"checkpoint", "--admin=" + ClosedPort()}).Is(3, "no answer"));
  const CannedServer mute({""});
  EXPECT_TRUE(mute.Ask({"status"}).Is(3));
  EXPECT_TRUE(mute.Ask({"checkpoint"}).Is(5, "may have happened"));
  EXPECT_EQ(mute.requests().size(), 2U);

  const std::string running = Http(202, R"({"job": "9", "state": "running", "progress": null})");
  const std::string gone = Http(404, R"({"error": {"code": "NotFound", "message": "no job"}})");
  EXPECT_TRUE(CannedServer({running, gone}).Ask({"checkpoint"}).Is(5, "lost sight of job 9"));
}

TEST(CtlAnswers, ShowsProgressAndRidesOutALostPoll) {
  std::vector<std::string> answers(12, Http(200, R"({"job": "9", "state": "running",
      "progress": {"groups_done": 3, "groups": 16, "bytes": 1572864}})"));
  answers[2] = "";
  answers.push_back(Http(200, R"({"state": "succeeded", "result": {"groups": 16, "bytes": 9}})"));
  const Outcome backup = CannedServer(answers).Ask({"backup", "/b", "--json"});
  EXPECT_TRUE(backup.Is(0));
  EXPECT_THAT(backup.err, HasSubstr("Backing up: 3 of 16 groups, 1.5 MiB\n"));
  EXPECT_EQ(backup.json(), (Json{{"groups", 16}, {"bytes", 9}}));
}

TEST(CtlAnswers, RefusesWhatNoNodeSends) {
  const std::vector<std::pair<std::string, std::string>> answers{
      {Http(200, "<html>"), "is no Synod admin server"},
      {Http(200, "{}"), "not that of a Synod node"},
      {Http(200, std::string(100'000, '[')), "nested too deeply"},
      {Http(200, std::string(17 << 20, ' ')), "larger than 16.0 MiB"}};
  for (const auto& [answer, message] : answers) {
    EXPECT_TRUE(CannedServer({answer}).Ask({"status"}).Is(1, message));
  }
}

TEST(CtlAnswers, PassesNoControlCharacterToTheTerminal) {
  const CannedServer server(
      {Http(409, R"({"error": {"code": "IoError", "message": "a\u001b[2J\n\u009b\u007f"}})")});
  EXPECT_EQ(server.Ask({"jobs"}).err, "error: a\\x1b[2J\\x0a\\xc2\\x9b\\x7f\n");
  EXPECT_THAT(server.Ask({"jobs", "--json"}).out, HasSubstr(R"("a\u001b[2J\n\u009b\u007f")"));
}

TEST(CtlAnswers, ListsMoreGroupsThanFitOnAPage) {
  const auto page = [](int first, int count) {
    Json groups = Json::array();
    for (int id = first; id < first + count; ++id) {
      const Json voters{"1", id == 1001 ? "4" : "2"};
      groups.push_back({{"group", std::to_string(id)},
                        {"members", {{"voters", voters}, {"observers", Json::array()}}}});
    }
    return Http(200, Json{{"matched", 1002}, {"groups", groups}}.dump());
  };
  const CannedServer server({page(0, 1000), page(1000, 2)});
  EXPECT_EQ(server.Ask({"members"}).out,
            "VOTERS  OBSERVERS  GROUPS\n"
            "1,2     -          0, 1, 2, 3, 4, 5, 6, 7, and 993 more\n"
            "1,4     -          1001\n");
  EXPECT_THAT(server.requests().back(), HasSubstr("&offset=1000&"));
}

TEST(CtlAnswers, NeverTakesSomeGroupsForAll) {
  const auto list = [](const std::string& complete, const std::string& health) {
    return Http(200, R"({"matched": 1, "complete": )" + complete + R"(, "groups": [{"group": "0",
        "members": {"voters": [], "observers": []}, "health": ")" +
                         health + "\"}]}");
  };
  const CannedServer lacking({list(R"({"ok": false, "message": "4 is down"})", "healthy")});
  EXPECT_TRUE(lacking.Ask({"members"}).Is(6, "only a part: 4 is down"));
  const CannedServer unknown({list(R"({"ok": true})", "unknown")});
  EXPECT_TRUE(unknown.Ask({"members"}).Is(6, "no node that answers holds 1 group"));
  EXPECT_TRUE(unknown.Ask({"compare"}).Is(6, "group 0 is not compared"));
}

TEST(CtlAnswers, SaysWhatANodeOfTheFirstReleaseCannotTell) {
  const std::string no_path = Http(404, R"({"error": {"code": "NotFound", "message": "no path"}})");
  const std::string groups = Http(200, R"({"total": 1, "matched": 1, "groups": [{"group": "0",
      "members": {"voters": ["1", "2"], "observers": []}}]})");
  const Outcome members = CannedServer({no_path, groups}).Ask({"members"});
  EXPECT_TRUE(members.Is(0, "covers only its own groups"));
  EXPECT_THAT(members.out, HasSubstr("1,2     -          all 1"));
  EXPECT_TRUE(CannedServer({no_path}).Ask({"decommission", "2"}).Is(1, "release 1.0"));

  const std::string status = Http(200, R"({"node": "1", "address": "a:1", "cluster_name": "synod",
      "cluster_id": "7", "live": {"ok": true}, "ready": {"ok": true}, "disk": {"ok": true},
      "safe_to_stop": {"ok": true}, "log_bytes": 0, "queued_bytes": 0, "master_priority": 1,
      "drained": false, "trimming_paused": false, "pinning_groups": [], "restart_heals": false,
      "groups": {"total": 1, "led": 1, "no_master": 0, "in_trouble": 0},
      "masters": [{"node": "1", "groups": 1}],
      "peers": [{"node": "2", "address": "a:2", "up": false, "master_priority": 1}]})");
  const Outcome shown = CannedServer({status, no_path}).Ask({"status"});
  EXPECT_TRUE(shown.Is(0, "only this node's view is shown: it runs release 1.0"));
  EXPECT_THAT(shown.out, testing::ContainsRegex("this node +- +1 +- +1 +1.0 .*a:2 +- +DOWN"));
}

}  // namespace
}  // namespace synod::test
