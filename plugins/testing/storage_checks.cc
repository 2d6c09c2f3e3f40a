#include "storage_checks.h"

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "synod/internal/parse_number.h"

namespace synod::testing {
namespace {

constexpr std::uint64_t kNumberedGroups = 8;

// The writes of these checks are numbered from 1. The first record of each gives its number, so a
// storage shows how many it holds. `slots` is how many instances they go round.
std::vector<LogRecord> NumberedWrite(std::uint64_t number, std::uint64_t slots) {
  const std::string text = std::to_string(number);
  std::vector<LogRecord> records = {StorageTrial::State(0, 1, text)};
  for (std::uint64_t group = 0; group < kNumberedGroups; ++group) {
    // Some span several blocks of a disk.
    const std::size_t padding = (number + group) % 16 == 0 ? 9000 : 20;
    records.push_back(
        StorageTrial::Entry(group, (number - 1) % slots + 1, text + std::string(padding, '.')));
  }
  records.push_back(StorageTrial::State(kNumberedGroups, 1, text));
  return records;
}

std::uint64_t WritesHeld(const StorageTrial& trial) {
  const std::optional<Bytes> state =
      StorageTrial::Must("ReadState", trial.storage().ReadState(GroupId{0}, 1));
  const std::string_view text = state ? state->view() : "0";
  const std::uint64_t number = ParseNumber<std::uint64_t>(text).value_or(0);
  if (text != std::to_string(number)) {
    StorageTrial::Fail("ReadState gave ", Excerpt(text, 0), ", which was never written");
  }
  return number;
}

constexpr std::uint64_t kCrashSlots = 16;

// How far the numbered writes have got.
struct WriteCounts {
  std::uint64_t assumed = 0;  // By the model.
  std::uint64_t synced = 0;
  std::uint64_t begun = 0;
};

// Opens the storage after a crash. It must hold exactly the first so many writes.
void ExpectPrefix(StorageTrial& trial, WriteCounts& counts) {
  trial.Close();
  trial.Open();
  const std::uint64_t held = WritesHeld(trial);
  if (held < counts.synced || held > counts.begun) {
    StorageTrial::Fail("after a crash the last write is number ", held, ", but ", counts.synced,
                       " was synced and ", counts.begun, " was the last begun");
  }
  while (counts.assumed < held) trial.Assume(NumberedWrite(++counts.assumed, kCrashSlots));
  try {
    trial.ExpectAll();
    for (std::uint64_t group = 0; group < kNumberedGroups; ++group) {
      trial.ExpectEntries(group, held % kCrashSlots + 1);
    }
    trial.ExpectState(kNumberedGroups, 1);
  } catch (const StorageTrial::Breach& breach) {
    StorageTrial::Fail("after a crash it does not hold exactly the first ", held,
                       " writes: ", breach.what());
  }
  counts.begun = held;
  trial.Write({StorageTrial::State(0, 2, "a start syncs what it finds")});
  counts.synced = held;
}

}  // namespace

// This thread reads and trims what the other has written, while that one goes on.
void CheckReadsBesideWrites(StorageTrial& trial) {
  constexpr std::uint64_t kWrites = 400;
  std::atomic<std::uint64_t> written = 0;
  std::future<void> writer = std::async(std::launch::async, [&] {
    for (std::uint64_t number = 1; number <= kWrites; written = number++) {
      StorageTrial::Must("Write", trial.storage().Write(NumberedWrite(number, kWrites),
                                                        {.sync = number % 32 == 0}));
      std::this_thread::yield();
    }
  });
  std::uint64_t assumed = 0;
  std::uint64_t trimmed = 0;
  for (bool last = false; !last;) {
    last = writer.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    const std::uint64_t returned = written;
    if (const std::uint64_t held = WritesHeld(trial); held < returned) {
      StorageTrial::Fail("a read saw write ", held, " after write ", returned, " had returned");
    }
    while (assumed < returned) trial.Assume(NumberedWrite(++assumed, kWrites));
    if (assumed <= trimmed) continue;
    const std::uint64_t group = trial.Draw(kNumberedGroups);
    trial.ExpectEntries(group, group == 0 ? trimmed + 1 : 1 + trial.Draw(assumed), assumed);
    StorageTrial::Must("Size", trial.storage().Size({GroupId{group}, 1, StorageTrial::kLastKey}));
    if (assumed >= trimmed + 20) {
      trial.Trim(0, trimmed + 1, assumed - 10);
      trimmed = assumed - 10;
    }
  }
  writer.get();
  trial.ExpectAll();
}

void CheckCrashDurability(StorageTrial& trial) {
  WriteCounts counts;
  for (int round = 0; round < 8; ++round) {
    // A synced write covers those before it. Every other round ends with some that are not covered.
    const std::uint64_t synced = counts.begun + 1 + trial.Draw(4);
    const std::uint64_t last = synced + (round % 2 == 0 ? 0 : 1 + trial.Draw(4));
    while (counts.begun < last) {
      const std::vector<LogRecord> records = NumberedWrite(++counts.begun, kCrashSlots);
      StorageTrial::Must("Write", trial.storage().Write(records, {.sync = counts.begun == synced}));
    }
    counts.synced = synced;
    trial.Crash();
    ExpectPrefix(trial, counts);
  }
}

// The crash comes at some moment of a stream of writes.
void CheckCrashAtomicity(StorageTrial& trial) {
  constexpr int kCrashes = 24;
  WriteCounts counts;
  for (int round = 0; round < kCrashes; ++round) {
    std::atomic<bool> crashing = false;
    std::atomic<bool> crashed = false;  // Writes go on until then, so that the crash meets one.
    std::promise<void> started;
    const std::future<void> start = started.get_future();
    std::future<void> writer = std::async(std::launch::async, [&] {
      started.set_value();
      while (!crashed) {
        const bool sync = ++counts.begun % 3 != 0;
        try {
          const std::vector<LogRecord> records = NumberedWrite(counts.begun, kCrashSlots);
          StorageTrial::Must("Write", trial.storage().Write(records, {.sync = sync}));
        } catch (...) {
          if (crashing) return;
          throw;
        }
        if (sync && !crashing) counts.synced = counts.begun;
      }
    });
    start.wait();
    std::this_thread::sleep_for(std::chrono::microseconds(500 + trial.Draw(5000)));
    crashing = true;
    try {
      trial.Crash();
    } catch (...) {
      crashed = true;
      throw;
    }
    crashed = true;
    writer.get();
    ExpectPrefix(trial, counts);
  }
}

}  // namespace synod::testing
