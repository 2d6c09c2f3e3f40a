#include "group/calls/call_queue.h"

#include <gtest/gtest.h>

#include <chrono>
#include <vector>

#include "group/fakes.h"

namespace synod::test {
namespace {

struct CallQueueTest : testing::Test, FakeNode {
  void Add(int request, Duration timeout = std::chrono::seconds(1)) {
    queue.Add(
        request, [this](const Result<int>& answer) { ends.push_back(answer.status().code()); },
        timeout);
  }

  CallQueue<int, int> queue{kGroup, queue_env};
  std::vector<StatusCode> ends;
};

TEST_F(CallQueueTest, ServesCallsInOrderAndEndsEachOnce) {
  Add(10);
  Add(20);
  EXPECT_EQ(scheduler.wakes, 2);
  const auto first = *queue.Front();
  EXPECT_EQ(first.request, 10);
  queue.Finish(first.id, 1);
  queue.Finish(first.id, 1);
  EXPECT_EQ(queue.Front()->request, 20);
  EXPECT_TRUE(ends.empty());
  RunTasks();
  EXPECT_EQ(ends, std::vector{StatusCode::kOk});
}

TEST_F(CallQueueTest, OnlyCallsThatAreDueAndNotProlongedTimeOut) {
  Add(1);
  Add(2);
  Add(3, std::chrono::seconds(5));
  queue.Prolong(queue.Front()->id);
  queue.Tick(clock.now + std::chrono::seconds(2));
  RunTasks();
  EXPECT_EQ(ends, std::vector{StatusCode::kDeadlineExceeded});
  EXPECT_EQ(queue.Front()->request, 1);
}

TEST_F(CallQueueTest, AbandonTakesLaterCallsAndCloseDoesNot) {
  Add(1);
  queue.Abandon({StatusCode::kNotMember, "removed"});
  Add(2);
  queue.Close({StatusCode::kStopped, "stopped"});
  Add(3);
  RunTasks();
  EXPECT_EQ(ends,
            (std::vector{StatusCode::kNotMember, StatusCode::kStopped, StatusCode::kStopped}));
  EXPECT_EQ(budgets.calls.used(), 0U);
}

}  // namespace
}  // namespace synod::test
