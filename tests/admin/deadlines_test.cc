// Which connections the admin server closes, without a server.

#include <gtest/gtest.h>

#include <array>
#include <chrono>

#include "admin/client_deadlines.h"

namespace synod::test {
namespace {

struct FakeConnection final : HttpConnection {
  int socket() const override { return -1; }
  std::string client_address() const override { return ""; }
  Fields query() const override { return {}; }
  Fields headers() const override { return {}; }
  std::string_view Header(const char* /*name*/) const override { return ""; }
  std::string BasicPassword() const override { return ""; }
  void Respond(HttpResponse /*response*/) override {}
  void Close() override { ++closes; }

  int closes = 0;
};

TEST(ClientDeadlinesTest, ClosesAnOverdueConnectionOnceAndNoneThatIsPausedOrGone) {
  admin::ClientDeadlines deadlines(std::chrono::milliseconds(0), 3);
  std::array<FakeConnection, 3> connections;
  auto& [overdue, paused, gone] = connections;
  for (FakeConnection& connection : connections) deadlines.Add(connection);
  deadlines.Pause(paused);
  deadlines.Remove(gone);
  EXPECT_EQ(deadlines.CloseOverdue(std::chrono::seconds(1)).count(), 1000);
  EXPECT_EQ(paused.closes, 0);

  for (FakeConnection& connection : connections) deadlines.Restart(connection);
  deadlines.CloseOverdue(std::chrono::seconds(1));
  EXPECT_EQ(overdue.closes, 1);
  EXPECT_EQ(paused.closes, 1);
  EXPECT_EQ(gone.closes, 0);
}

TEST(ClientDeadlinesTest, MakesRoomByClosingOneThatWaitsForItsClient) {
  admin::ClientDeadlines deadlines(std::chrono::hours(1), 2);
  FakeConnection paused;
  FakeConnection idle;
  FakeConnection newest;
  deadlines.Add(paused);
  deadlines.Add(idle);
  deadlines.Pause(paused);
  deadlines.Add(newest);
  EXPECT_EQ(idle.closes, 1);
  EXPECT_LE(deadlines.CloseOverdue(std::chrono::hours(2)), std::chrono::hours(1));
  EXPECT_EQ(paused.closes + newest.closes, 0);
}

}  // namespace
}  // namespace synod::test
