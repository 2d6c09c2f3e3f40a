#include "synod/queued_logger.h"

#include <gmock/gmock.h>

#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "support/held_logger.h"
#include "support/no_new_threads.h"

namespace synod::test {
namespace {

constexpr std::chrono::seconds kLongFlush{60};

TEST(QueuedLoggerTest, DropsWhatDoesNotFitAndSaysSoInItsPlace) {
  const auto target = std::make_shared<HeldLogger>();
  const auto queue = QueuedLogger::Start(target, "mine: ").value();
  target->Hold(true);
  std::vector<std::string> kept;
  for (int i = 0; i < 3000; ++i) {
    const std::string line = std::to_string(i) + std::string(1000, 'x');
    if (queue->TryLog(LogLevel::kInfo, line)) kept.push_back(line);
  }
  EXPECT_GT(kept.size(), 900);
  EXPECT_LT(kept.size(), 1050);
  EXPECT_EQ(queue->dropped_lines(), 3000 - kept.size());

  target->Hold(false);
  queue->Flush(kLongFlush);
  queue->Log(LogLevel::kInfo, "after");
  queue->Flush(kLongFlush);
  kept.push_back("mine: dropped " + std::to_string(queue->dropped_lines()) +
                 " log lines here, because the logger was too slow");
  kept.emplace_back("after");
  EXPECT_TRUE(target->lines() == kept);
}

TEST(QueuedLoggerTest, AbandonsAStuckTargetAndCallsItNoMore) {
  const auto target = std::make_shared<HeldLogger>();
  auto queue = QueuedLogger::Start(target).value();
  target->Hold(true);
  queue->Log(LogLevel::kInfo, "begun");
  queue->Log(LogLevel::kInfo, "waiting");
  while (!target->blocked()) std::this_thread::yield();
  queue.reset();
  target->Hold(false);
  while (target.use_count() > 1) std::this_thread::yield();
  EXPECT_THAT(target->lines(), testing::ElementsAre("begun"));
}

TEST(QueuedLoggerTest, NeedsAThreadUnlessItsTargetHasOne) {
  const auto queue = QueuedLogger::Start(nullptr).value();
  const NoNewThreads limit;
  EXPECT_EQ(QueuedLogger::Start(queue).value(), queue);
  EXPECT_THAT(QueuedLogger::Start(nullptr).status().message(),
              testing::HasSubstr("the system refused a thread"));
}

}  // namespace
}  // namespace synod::test
