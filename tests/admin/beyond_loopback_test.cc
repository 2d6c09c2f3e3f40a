// The admin server on all interfaces, but those of a network namespace that has only loopback.
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <optional>

#include "admin/browser.h"

namespace synod::test {
namespace {

class AdminBeyondLoopbackTest : public ::testing::Test {
 protected:
  // The threads and processes that this thread starts from here on are in the namespace too.
  void SetUp() override {
    if (unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "making a network namespace needs root";
    ifreq loopback{};
    std::strcpy(loopback.ifr_name, "lo");
    loopback.ifr_flags = IFF_UP;
    const int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    EXPECT_EQ(ioctl(control, SIOCSIFFLAGS, &loopback), 0);
    close(control);
    cluster_.emplace(1, 1);
  }

  ~AdminBeyondLoopbackTest() override {
    setns(outside_, CLONE_NEWNET);
    close(outside_);
  }

  ServedNode& node() { return (*cluster_)[1]; }

  Status Serve(const std::string& token, bool insecure = false) {
    return node().Serve({.address = "0.0.0.0:9101",
                         .token_file = token.empty() ? "" : node().Write("token", token),
                         .metrics = node().metrics,
                         .insecure_network = insecure});
  }

  const std::string url_ = "http://127.0.0.1:9101";
  const std::string bearer_ = std::string("Authorization: Bearer ") + kToken;

 private:
  const int outside_ = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
  std::optional<ServedCluster> cluster_;
};

TEST_F(AdminBeyondLoopbackTest, NeedsATokenUnlessToldToBeInsecure) {
  EXPECT_THAT(Serve("").message(),
              ::testing::AllOf(HasSubstr("--admin_token_file"), HasSubstr("--insecure_network")));
  for (const std::string token : {"", kToken}) {
    ASSERT_TRUE(Serve(token, /*insecure=*/true).ok());
    EXPECT_EQ(Fetch("GET", url_ + "/api/v1/status").code, 200);
    EXPECT_EQ(Fetch("POST", url_ + "/api/v1/drain").code, token.empty() ? 403 : 401);
  }
}

TEST_F(AdminBeyondLoopbackTest, ShowsStrangersNothingButHealth) {
  ASSERT_TRUE(Serve(kToken).ok());
  for (const char* path : {"/metrics", "/api/v1/status", "/api/v1/groups/0", "/api/v1/jobs"}) {
    EXPECT_TRUE(Refused(Fetch("GET", url_ + path), 401, "the token is missing")) << path;
    EXPECT_TRUE(Refused(Fetch("GET", url_ + path, "", {bearer_ + "0"}), 401, "is wrong")) << path;
    EXPECT_EQ(Fetch("GET", url_ + path, "", {bearer_}).code, 200) << path;
  }
  EXPECT_EQ(Fetch("GET", url_ + "/healthz").body, "ok\n");
  EXPECT_EQ(Fetch("GET", url_ + "/readyz").body, "ok\n");

  node().Break(0, "throw a customer's name");
  ASSERT_TRUE(Eventually([&] { return Fetch("GET", url_ + "/readyz").code == 503; }));
  EXPECT_THAT(Fetch("GET", url_ + "/readyz").body, ::testing::MatchesRegex("[A-Za-z]+\n"));
  EXPECT_THAT(Fetch("GET", url_ + "/readyz", "", {bearer_}).body, HasSubstr("group 0"));
}

TEST_F(AdminBeyondLoopbackTest, ThePageAsksForTheToken) {
  ASSERT_TRUE(Serve(kToken).ok());
  Browser browser;
  browser.Open(url_ + "/");
  const auto enter = [&](const std::string& token) {
    ASSERT_TRUE(
        Eventually([&] { return browser.Evaluate("document.activeElement.id") == "token"; }));
    browser.Call("Input.insertText", {{"text", token}});
    browser.Evaluate("document.querySelector('#login button').click()");
  };
  enter("wrong");
  EXPECT_TRUE(browser.Shows("#refusal", "not this node's token"));
  enter(std::string(kToken) + " ");
  EXPECT_TRUE(browser.Shows("#nodes", "Node 1 (this)"));
  EXPECT_TRUE(browser.Shows("#security", "Peers connect with plaintext."));
  EXPECT_EQ(browser.Evaluate("document.querySelector('#login').hidden"), true);
}

}  // namespace
}  // namespace synod::test
