#include "base/serial_executor.h"

#include <gtest/gtest.h>

#include <deque>
#include <string>
#include <utility>

namespace synod {
namespace {

struct OneThread final : Executor {
  bool Post(Task&& task) override {
    if (!stopped) tasks.push_back(std::move(task));
    return !stopped;
  }
  void PostAfter(Duration /*delay*/, Task /*task*/) override { ADD_FAILURE(); }

  void RunAll() {
    for (; !tasks.empty(); tasks.pop_front()) tasks.front()();
  }

  std::deque<Task> tasks;
  bool stopped = false;
};

TEST(SerialExecutor, GivesItsThreadBackBetweenTasks) {
  OneThread thread;
  SerialExecutor serial(thread);
  std::string order;
  serial.Post([&] { order += 'a'; });
  serial.Post([&] { order += 'b'; });
  thread.Post([&] { order += '-'; });
  thread.RunAll();
  EXPECT_EQ(order, "a-b");
}

TEST(SerialExecutor, FinishesItsQueueIfTheExecutorStops) {
  OneThread thread;
  SerialExecutor serial(thread);
  std::string order;
  serial.Post([&] { thread.stopped = true; });
  serial.Post([&] { order += 'a'; });
  serial.Post([&] { order += 'b'; });
  thread.RunAll();
  EXPECT_EQ(order, "ab");
}

}  // namespace
}  // namespace synod
