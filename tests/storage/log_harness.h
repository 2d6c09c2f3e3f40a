// A log whose executors and clock the test drives by hand.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <limits>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "storage/custom/custom_log.h"
#include "storage/log.h"
#include "support/map_index_store.h"
#include "support/sim_file_system.h"

#define ASSERT_STATUS_OK(expression) ASSERT_EQ((expression).ToString(), Status::Ok().ToString())

namespace synod::test {

using Strings = std::vector<std::string>;
using EntryNames = std::set<std::pair<GroupId, std::uint64_t>>;

inline constexpr GroupId kGroup{3};
inline constexpr std::uint64_t kAll = std::numeric_limits<std::uint64_t>::max();
inline constexpr std::uint64_t kSegmentBytes = 16384;
inline constexpr const char* kFirstSegment = "data/0000000001.segment";
inline constexpr const char* kManifest = "data/synod.manifest";
inline constexpr const char* kManifestCopy = "data/synod.manifest.copy";

// With the summary of a similar write, an entry of this size nearly fills a block.
inline constexpr std::size_t kBigValueBytes = 3900;

inline Record Entry(std::uint64_t key, std::string value, GroupId group = kGroup) {
  return {RecordKind::kEntry, group, key, "meta", Value(std::move(value))};
}

inline Record State(std::uint64_t key, std::string meta) {
  return {RecordKind::kState, kGroup, key, std::move(meta)};
}

inline Record Trim(std::uint64_t through, GroupId group = kGroup) {
  return {RecordKind::kTrim, group, through, ""};
}

// A failure shows as its code's name.
inline Strings ValuesOf(const Result<std::vector<Record>>& records) {
  if (!records.ok()) return {std::string(ToString(records.status().code()))};
  Strings values;
  for (const Record& record : records.value()) values.emplace_back(record.value.view());
  return values;
}

struct LogHarness {
  struct Queue final : Executor {
    bool Post(Task&& task) override {
      tasks.push_back(std::move(task));
      return true;
    }
    void PostAfter(Duration /*delay*/, Task /*task*/) override { FAIL() << "the log set a timer"; }
    bool RunOne() {
      if (tasks.empty()) return false;
      Task task = std::move(tasks.front());
      tasks.pop_front();
      task();
      return true;
    }
    std::deque<Task> tasks;
  };

  struct ManualClock final : Clock {
    Time Now() const override { return now; }
    std::chrono::system_clock::time_point WallTime() const override { return {}; }
    Time now;
  };

  struct Warnings final : Logger {
    void Log(LogLevel /*level*/, std::string_view message) override { lines.emplace_back(message); }
    Strings lines;
  };

  LogHarness(FileSystem& file_system, IndexStoreOpener opener)
      : files(file_system), open_index(std::move(opener)) {}
  explicit LogHarness(SimFileSystem& disk) : LogHarness(disk, MapIndexOpener(disk)) {}

  // Drops the log that is open, as the death of its process would.
  void Crash() {
    writer.tasks.clear();
    background.tasks.clear();
    log.reset();
  }

  Status Open() {
    Crash();
    synced = 0;
    failed = false;
    const auto on_synced = [this](Ticket ticket) {
      EXPECT_FALSE(failed) << "acknowledged before on_recovery";
      EXPECT_GT(ticket, std::exchange(synced, ticket));
    };
    const auto on_failure = [this](const Status& status) {
      failures.push_back(status);
      failed = true;
    };
    LogEnvironment environment{
        .files = files,
        .clock = clock,
        .writer = writer,
        .background = background,
        .open_index = open_index,
        .reporter = Reporter(warnings, LogLevel::kWarning, ""),
        .on_synced = on_synced,
        .on_failure = on_failure,
        .on_recovery = [this] { EXPECT_TRUE(std::exchange(failed, false)); },
        .on_usage = [this](LogUsage usage) { usages.push_back(std::move(usage)); },
        .on_damage = [this](GroupId group, std::uint64_t instance,
                            const Status&) { damaged.emplace(group, instance); },
        .on_repair = [this](const std::string& what) { repairs.push_back(what); }};
    auto opened = storage ? OpenCustomLog(storage, NodeId{1}, options, std::move(environment))
                          : Log::Open(options, std::move(environment));
    if (opened.ok()) log = std::move(opened.value());
    return opened.status();
  }

  void Run() {
    while (writer.RunOne() || background.RunOne()) {
    }
  }

  void Commit(std::vector<Record> records) {
    log->Append(std::move(records), true);
    Run();
  }

  void Idle() {
    for (int tick = 0; tick < 4; ++tick) {
      log->Tick();
      Run();
    }
  }

  void Pass(Duration time) {
    for (const Time end = clock.now + time; clock.now < end;) {
      clock.now += std::chrono::milliseconds(100);
      log->Tick();
      Run();
    }
  }

  ScrubStep ScrubOnce(std::size_t bytes) {
    ScrubStep step;
    log->Scrub(bytes, [&](ScrubStep done) { step = done; });
    Run();
    return step;
  }

  // One whole pass, and time for the work that follows from it.
  void Scrub() {
    int steps = 0;
    while (!ScrubOnce(kSegmentBytes).ended) ASSERT_LT(++steps, 1000);
    Pass(std::chrono::seconds(3));
  }

  Strings Read(EntryRange range = {kGroup, 1, kAll, kAll}) {
    Strings values{"no answer"};
    log->Read(range, [&](const Result<std::vector<Record>>& read) { values = ValuesOf(read); });
    Run();
    return values;
  }

  // Opens the log and loads all of kGroup.
  Strings Reopen() {
    const Status opened = Open();
    return ValuesOf(opened.ok() ? log->LoadEntries({kGroup, 1, kAll, kAll}) : opened);
  }

  // The entries from 1 through `last`, each loaded by itself. One that is missing shows as "none".
  Strings LoadEach(std::uint64_t last, GroupId group = kGroup) const {
    Strings values;
    for (std::uint64_t key = 1; key <= last; ++key) {
      const Strings one = ValuesOf(log->LoadEntries({group, key, key, kAll}));
      values.push_back(one.empty() ? "none" : one.front());
    }
    return values;
  }

  FileSystem& files;
  IndexStoreOpener open_index;
  LogStorageFactory storage;  // If it is set, the log is a custom one.
  LogOptions options{.directory = "data", .segment_bytes = kSegmentBytes, .random = 42};
  ManualClock clock;
  Queue writer;
  Queue background;
  std::shared_ptr<Warnings> warnings = std::make_shared<Warnings>();
  Ticket synced = 0;
  std::vector<Status> failures;
  bool failed = false;  // And not recovered.
  std::vector<LogUsage> usages;
  EntryNames damaged;
  Strings repairs;
  std::unique_ptr<Log> log;
};

inline void Flip(SimFileSystem& disk, const std::string& path, std::size_t byte) {
  std::string bytes = disk.Contents(path);
  bytes.at(byte) = static_cast<char>(bytes.at(byte) ^ (1 << byte % 8));
  disk.SetContents(path, bytes);
}

}  // namespace synod::test
