// The admin server's guards, limits and life.

#include <csignal>
#include <deque>
#include <thread>

#include "admin/harness.h"
#include "support/free_port.h"
#include "support/held_logger.h"
#include "support/hooked_transport.h"

namespace synod::test {
namespace {

using ::testing::Not;
using ::testing::StartsWith;

class AdminServerTest : public ::testing::Test {
 protected:
  Reply Drain(const std::vector<std::string>& headers) const {
    return Fetch("POST", node_.Url("/api/v1/drain"), "", headers);
  }
  bool Drained() const { return node_.node->GetNodeStatus().value().master_priority == 0; }

  const std::string bearer_ = std::string("Authorization: Bearer ") + kToken;
  ServedCluster cluster_{1, 1};
  ServedNode& node_ = cluster_[1];
};

TEST_F(AdminServerTest, ChangesNeedTheToken) {
  EXPECT_TRUE(Refused(Drain({}), 401, "the token is missing"));
  EXPECT_TRUE(Refused(Drain({std::string("Cookie: token=") + kToken}), 401, "is missing"));
  EXPECT_TRUE(Refused(Drain({std::string("Authorization: Basic ") + kToken}), 401, "is missing"));
  EXPECT_TRUE(Refused(Drain({bearer_ + "0"}), 401, "the token is wrong"));
  EXPECT_TRUE(Refused(Drain({bearer_.substr(0, bearer_.size() - 1)}), 401, "is wrong"));
  EXPECT_TRUE(Refused(Drain({bearer_.substr(0, bearer_.size() - 1) + "F"}), 401, "is wrong"));
  EXPECT_TRUE(Refused(Fetch("PATCH", node_.Url("/api/v1/settings"), "{}"), 401, "is missing"));
  EXPECT_FALSE(Drained());
  EXPECT_EQ(Drain({std::string("authorization:  BEARER   ") + kToken + " "}).code, 200);
  EXPECT_TRUE(Drained());
  node_.admin.reset();  // Its last lines are logged now.
  EXPECT_THAT(node_.log->text(), Not(HasSubstr(kToken)));
}

TEST_F(AdminServerTest, IsReadOnlyWithoutATokenFile) {
  ASSERT_TRUE(node_.Serve({}).ok());
  EXPECT_TRUE(Refused(Drain({bearer_}), 403, "read-only"));
  EXPECT_TRUE(Refused(Drain({"Authorization: Bearer "}), 403, "--admin_token_file"));
  EXPECT_FALSE(Drained());
  EXPECT_EQ(node_.Get("status")["read_only"], true);
  EXPECT_TRUE(Refused(Fetch("GET", node_.Url("/metrics")), 404, "AdminOptions::metrics"));
}

TEST_F(AdminServerTest, ReadsTheTokenFileAsPeopleWriteIt) {
  const std::string token = kToken;
  for (const std::string& text :
       {token + "\n", "\xEF\xBB\xBF" + token + "\r\n\r\n", "\n \t" + token + " "}) {
    ASSERT_TRUE(node_.Serve({.token_file = node_.Write("token", text)}).ok());
    EXPECT_EQ(node_.Change("undrain").code, 200);
  }
  const auto refusal = [&](const std::string& text) {
    return node_.Serve({.token_file = node_.Write("token", text)}).message();
  };
  EXPECT_THAT(refusal(" \r\n"), HasSubstr("is empty"));
  EXPECT_THAT(refusal("# mine\n" + token), HasSubstr("several lines or words"));
  EXPECT_THAT(refusal({"\xFF\xFEx\0y\0", 6}), HasSubstr("not UTF-8"));
  EXPECT_THAT(refusal("caf\xC3\xA9"), HasSubstr("printable ASCII"));
  EXPECT_THAT(refusal(std::string(5000, 'x')), HasSubstr("over 4096 bytes"));
  EXPECT_THAT(node_.Serve({.token_file = node_.directory.path() / "absent"}).message(),
              HasSubstr("No such file"));
  EXPECT_THAT(node_.log->text(), Not(HasSubstr("warning")));
  EXPECT_EQ(refusal("abc"), "");
  EXPECT_THAT(node_.log->text(), HasSubstr("warning: node 1: the admin token is short"));
}

TEST_F(AdminServerTest, RefusesForeignOriginsAndHostNames) {
  ASSERT_TRUE(
      node_.Serve({.token_file = node_.Write("token", kToken), .hosts = {" Node-1.Test "}}).ok());
  for (const std::string origin : {"http://other.test", "null", "http://127.0.0.1:1"}) {
    EXPECT_TRUE(Refused(Drain({bearer_, "Origin: " + origin}), 403, "another origin"));
  }
  for (const std::string path : {"/", "/metrics", "/healthz", "/api/v1/status"}) {
    for (const std::string host : {"other.test", "127.0.0.1.other.test:80", "localhost.test"}) {
      EXPECT_TRUE(
          Refused(Fetch("GET", node_.Url(path), "", {"Host: " + host}), 403, "--admin_hosts"));
    }
  }
  EXPECT_TRUE(
      Refused(Drain({bearer_, "Host: other.test", "Origin: http://other.test"}), 403, "host"));
  const Reply preflight =
      Fetch("OPTIONS", node_.Url("/api/v1/drain"), "",
            {"Origin: http://other.test", "Access-Control-Request-Method: POST"});
  EXPECT_EQ(preflight.code, 403);
  EXPECT_THAT(preflight.headers, Not(HasSubstr("Access-Control")));
  EXPECT_FALSE(Drained());

  for (const std::string host : {"localhost:9", "NODE-1.test.:9", "[::1]:9", "127.0.0.2"}) {
    EXPECT_EQ(Drain({bearer_, "Host: " + host, "Origin: http://" + host}).code, 200) << host;
  }
  const Reply page = Fetch("HEAD", node_.Url("/"));
  EXPECT_EQ(page.code, 200);
  for (const char* header : {"default-src 'none'", "frame-ancestors 'none'", "nosniff", "no-store",
                             "Cross-Origin-Resource-Policy: same-origin"}) {
    EXPECT_THAT(page.headers, HasSubstr(header));
  }
}

TEST_F(AdminServerTest, ListensOnLoopbackUnlessToldOtherwise) {
  const std::string port = std::to_string(FreePorts(1)[0]);
  for (const std::string& address : {port, ":" + port, " 127.0.0.1 : " + port + "\r\n"}) {
    ASSERT_TRUE(node_.Serve({.address = address}).ok());
    EXPECT_EQ(node_.admin->address(), "127.0.0.1:" + port);
    EXPECT_EQ(Fetch("GET", node_.Url("/healthz")).code, 200);
  }
  EXPECT_THAT(node_.log->text(), Not(HasSubstr("warning")));
  EXPECT_THAT(AdminServer::Start(*node_.node, {.address = port}).status().ToString(),
              ::testing::ContainsRegex("AddressUnavailable.*already in use"));
  EXPECT_THAT(node_.Serve({.address = "localhost"}).message(), HasSubstr("port must be a number"));
  EXPECT_THAT(node_.Serve({.address = "65536"}).message(), HasSubstr("up to 65535"));
  EXPECT_THAT(node_.Serve({.address = "::1:9"}).message(), HasSubstr("needs brackets"));
  EXPECT_THAT(node_.Serve({.address = "http://localhost:9"}).message(), HasSubstr("scheme"));
  EXPECT_THAT(node_.Serve({.hosts = {"*.test"}}).message(), HasSubstr("not one host name"));
}

TEST_F(AdminServerTest, RefusesRequestsOverItsLimits) {
  const auto ask = [&](const std::string& request) {
    const RawClient client(node_.admin->address());
    client.Send(request);
    return client.ReadToEnd();
  };
  const std::string drain =
      "POST /api/v1/drain HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n" + bearer_ + "\r\n";
  // The answer comes without the body having been sent.
  EXPECT_THAT(ask(drain + "Content-Length: 10000000000\r\n\r\n"), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(ask(drain + "Transfer-Encoding: chunked\r\n\r\n4001\r\n" + std::string(0x4001, ' ') +
                  "\r\n0\r\n\r\n"),
              HasSubstr("the body is over 16384 bytes"));
  EXPECT_THAT(ask(drain + "Padding: " + std::string(33'000, 'x') + "\r\n\r\n"),
              StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(ask("\x16\x03\x01 not HTTP\r\n\r\n"), Not(HasSubstr(" 200 ")));
  EXPECT_FALSE(Drained());

  EXPECT_THAT(ask("GET /healthz HTTP/1.0\r\n\r\n"), HasSubstr(" 200 OK"));
  EXPECT_THAT(ask("GET /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\n\r\n" + drain + "\r\n"),
              ::testing::ContainsRegex("\"jobs\".*\"drained\":true"));
  EXPECT_EQ(node_.Change("undrain", std::string(16384, ' ')).code, 200);
}

TEST_F(AdminServerTest, SlowClientsDoNotStarveHealthChecks) {
  ASSERT_TRUE(node_.Serve({.client_timeout = std::chrono::hours(1)}).ok());
  std::deque<RawClient> slow;
  for (int i = 0; i < 200; ++i) {
    slow.emplace_back(node_.admin->address())
        .Send(i % 2 == 0 ? "GET / HT" : "GET / HTTP/1.1\r\nContent-Length: 9\r\n\r\n");
  }
  EXPECT_EQ(Fetch("GET", node_.Url("/healthz")).code, 200);
  EXPECT_EQ(node_.Get("status")["node"], "1");
  EXPECT_EQ(slow.front().ReadToEnd(), "");
}

TEST_F(AdminServerTest, ClosesAConnectionThatTrickles) {
  ASSERT_TRUE(node_.Serve({.client_timeout = std::chrono::milliseconds(100)}).ok());
  const RawClient silent(node_.admin->address());
  const RawClient trickling(node_.admin->address());
  trickling.Send("GET /");
  EXPECT_TRUE(Eventually([&] { return !trickling.Send("x"); }));
  EXPECT_EQ(silent.ReadToEnd(), "");
}

TEST_F(AdminServerTest, ALoggerThatBlocksHoldsUpNoRequest) {
  const auto log = std::make_shared<HeldLogger>();
  node_.admin =
      AdminServer::Start(
          *node_.node, {.address = "0", .token_file = node_.Write("token", kToken), .logger = log})
          .value();
  log->Hold(true);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(node_.Change("undrain").code, 200);
  log->Hold(false);
  EXPECT_TRUE(Eventually([&] { return log->lines().size() == 6; }));
}

TEST(AdminWorkers, DoNotStarveHealthChecksWhileBusy) {
  std::atomic<int> stalled = 0;
  std::atomic<bool> released = false;
  const auto stall = [&] {
    ++stalled;
    released.wait(false);
  };
  ServedCluster cluster(1, 1, [&](Options& options) {
    options.transport = HookedTransport::Factory({.reload = stall});
  });
  ServedNode& node = cluster[1];
  std::atomic<int> refused = 0;
  std::atomic<int> served = 0;
  std::vector<std::jthread> clients(33);
  for (std::jthread& client : clients) {
    client = std::jthread([&] { ++(node.Change("tls/reload").code == 200 ? served : refused); });
  }
  EXPECT_TRUE(Eventually([&] { return stalled == 2 && refused == 1; }));
  EXPECT_TRUE(Refused(Fetch("GET", node.Url("/api/v1/jobs")), 429, "32 requests are waiting"));
  EXPECT_EQ(Fetch("GET", node.Url("/healthz")).code, 200);
  released = true;
  released.notify_all();
  clients.clear();
  EXPECT_EQ(served, 32);
}

TEST_F(AdminServerTest, StopsAmidRequestsAndJobs) {
  ASSERT_TRUE(node_.node->Propose(GroupId{0}, kPuppet, "x").ok());
  node_.strings->snapshots_hang = true;
  const AdminOptions options{.address = std::to_string(FreePorts(1)[0]),
                             .token_file = node_.Write("token", kToken)};
  for (int round = 0; round < 5; ++round) {
    ASSERT_TRUE(node_.Serve(options).ok());
    EXPECT_EQ(node_.Change("checkpoint").json()["state"], "running");
    const RawClient halfway(node_.admin->address());
    halfway.Send("GET / HT");
    std::atomic<int> answers = 0;
    std::vector<std::jthread> clients(6);
    for (std::jthread& client : clients) {
      client = std::jthread([&answers, url = node_.Url("/api/v1/groups")] {
        while (Fetch("GET", url).code == 200) ++answers;
      });
    }
    EXPECT_TRUE(Eventually([&] { return answers > 20; }));
    node_.admin.reset();
    EXPECT_EQ(halfway.ReadToEnd(), "");
  }
  node_.strings->snapshots_hang = false;
  EXPECT_TRUE(node_.node->Checkpoint(GroupId{0}).ok());
}

TEST_F(AdminServerTest, LeavesSignalsAloneAndSurvivesClientsThatLeave) {
  const auto before = std::signal(SIGPIPE, SIG_DFL);
  ASSERT_TRUE(node_.Serve({}).ok());
  std::string requests;
  for (int i = 0; i < 10; ++i) requests += "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
  for (int i = 0; i < 20; ++i) RawClient(node_.admin->address()).Send(requests);
  EXPECT_EQ(Fetch("GET", node_.Url("/")).code, 200);
  EXPECT_EQ(std::signal(SIGPIPE, before), SIG_DFL);
}

}  // namespace
}  // namespace synod::test
