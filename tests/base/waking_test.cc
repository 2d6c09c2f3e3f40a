// Locks, latches and batches of wake-ups, on real threads.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <latch>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "base/thread_pool.h"
#include "base/wake_batch.h"

namespace synod {
namespace {

TEST(MutexTest, ThreadsThatTakeTurnsLoseNoUpdateAndNoWakeUp) {
  constexpr int kThreads = 4;
  constexpr int kTurns = 2000;
  Mutex mutex;
  CondVar changed;
  int turn = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int own = 0; own < kThreads; ++own) {
    threads.emplace_back([&, own] {
      for (int i = 0; i < kTurns; ++i) {
        MutexLock lock(mutex);
        while (turn % kThreads != own) changed.Wait(mutex);
        ++turn;
        lock.Unlock();
        changed.NotifyAll();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(turn, kThreads * kTurns);
}

TEST(MutexTest, AWaitEndsAtItsDeadline) {
  Mutex mutex;
  CondVar never;
  const MutexLock lock(mutex);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  while (never.WaitUntil(mutex, deadline)) continue;
  EXPECT_GE(std::chrono::steady_clock::now(), deadline);
  EXPECT_FALSE(never.WaitUntil(mutex, std::chrono::steady_clock::time_point::min()));
}

// More threads come and go than there are seats, and each sees what was done before its own Open.
TEST(LatchTest, EachWaiterIsWokenByABatchOrByItself) {
  WakeBatch wake_ups;
  ThreadPool batching("batching", 2, nullptr, &wake_ups);
  ThreadPool sharing("sharing", 1, nullptr, &wake_ups);
  ThreadPool plain("plain", 1, nullptr);
  std::atomic<int> answered = 0;
  for (int wave = 0; wave < 30; ++wave) {
    std::vector<std::jthread> waiters;
    waiters.reserve(40);
    for (int i = 0; i < 40; ++i) {
      waiters.emplace_back([&] {
        for (ThreadPool* pool : {&batching, &plain, &sharing}) {
          Latch latch;
          int answer = 0;
          pool->Post([&] {
            answer = 1;
            latch.Open();
          });
          latch.Wait();
          answered += answer;
        }
      });
    }
  }
  EXPECT_EQ(answered, 30 * 40 * 3);
}

TEST(WakeBatchTest, ASlowTaskHoldsUpItsWakeUpsOnlyUntilSomebodySendsThem) {
  std::latch added(1);
  std::latch finish(1);
  int sent = 0;
  WakeBatch wake_ups;
  ThreadPool pool("test", 1, nullptr, &wake_ups);
  pool.Post([&] {
    WakeBatch::Current()->Add([&] { ++sent; });
    added.count_down();
    finish.wait();
  });
  added.wait();
  EXPECT_EQ(sent, 0);
  wake_ups.Send();
  EXPECT_EQ(sent, 1);
  finish.count_down();
  pool.Stop();
  EXPECT_EQ(sent, 1);
}

TEST(WakeBatchTest, OnceItIsClosedATaskMayWaitForTheThreadThatItWakes) {
  Latch answered;
  std::latch returned(1);
  WakeBatch wake_ups;
  ThreadPool pool("test", 1, nullptr, &wake_ups);
  wake_ups.Close();
  pool.Post([&] {
    answered.Open();
    returned.wait();
  });
  answered.Wait();
  EXPECT_TRUE(wake_ups.empty());
  returned.count_down();
}

}  // namespace
}  // namespace synod
