// CheckLogStorage, on sound storages and on storages with planted faults.
#include <set>
#include <thread>

#include "testing/leveldb_power.h"
#include "testing/shared.h"

namespace synod::test {
namespace {

using ::synod::testing::CheckLogStorage;
using ::synod::testing::LogStorageConformanceOptions;

TEST(ConformanceTest, TheMemoryLogPasses) { ASSERT_EQ(CheckMemoryLog().ToString(), "Ok"); }

// ThreadSanitizer cannot see the atomics by which LevelDB orders reads beside writes.
#ifndef __SANITIZE_THREAD__
Status CheckLevelDb(bool syncs_work, std::vector<std::string> only) {
  LevelDbPower power(syncs_work);
  const auto open = [&](const LogStorageOptions& place) {
    power.TurnOn();
    leveldb::Options options;
    options.env = &power;
    return LevelDbLog::Open(place, options);
  };
  return CheckLogStorage(
      open, {.crash = [&](const LogStorageOptions&) { power.Cut(); }, .only = std::move(only)});
}

TEST(ConformanceTest, TheLevelDbExamplePasses) {
  ASSERT_EQ(CheckLevelDb(true, {}).ToString(), "Ok");
}

TEST(ConformanceTest, LevelDbFailsOnADiskThatIgnoresSyncs) {
  EXPECT_FAILS(CheckLevelDb(false, {"crash durability"}), kUnsupported, "was synced");
}
#endif

enum class Fault : std::uint8_t {
  kFailsWhenEmpty,
  kIgnoresLast,
  kIgnoresMaxBytes,
  kKeepsTheFirstValue,
  kDropsLaterEntries,
  kSkipsGaps,
  kMixesKinds,
  kNeverTrims,
  kTrimsTooMuch,
  kShortKeys,
  kEndsAtNul,
  kDropsEmptyValues,
  kThrowsOnLargeValues,
  kNoSize,
  kForgetsOnClosing,
  kCachesStates,
  kIgnoresSync,
  kWritesPiecemeal,
};

class FaultyStorage final : public StorageProxy {
 public:
  FaultyStorage(const MemoryLog& disk, Fault fault) : StorageProxy(disk.Open()), fault_(fault) {}

  Status Write(std::span<const LogRecord> given, const WriteRecordsOptions& options) override {
    std::vector<LogRecord> records;
    for (LogRecord record : given) {
      const std::string_view value = record.value.view();
      const LogRange own{record.group, record.key, record.key};
      const bool rewrite = record.kind == LogRecord::Kind::kEntry &&
                           !Must(StorageProxy::ReadEntries(own, {})).empty();
      if (Has(Fault::kKeepsTheFirstValue) && rewrite) continue;
      if (Has(Fault::kDropsLaterEntries) && rewrite) Must(Trim({own.group, own.first, 1000}));
      if (Has(Fault::kDropsEmptyValues) && value.empty()) continue;
      if (Has(Fault::kThrowsOnLargeValues) && value.size() > 1 << 20)
        throw std::length_error("big");
      if (Has(Fault::kEndsAtNul)) record.value = Bytes::CopyOf(value.substr(0, value.find('\0')));
      if (Has(Fault::kMixesKinds)) record.kind = LogRecord::Kind::kEntry;
      if (Has(Fault::kShortKeys)) record.key &= 0xffffffff;
      records.push_back(std::move(record));
    }
    if (!Has(Fault::kWritesPiecemeal)) {
      return StorageProxy::Write(records, {.sync = options.sync && !Has(Fault::kIgnoresSync)});
    }
    for (const LogRecord& record : records) {
      if (Status written = StorageProxy::Write({&record, 1}, options); !written.ok())
        return written;
      std::this_thread::sleep_for(std::chrono::microseconds(50));  // As a disk would take.
    }
    return Status::Ok();
  }

  Result<std::vector<Bytes>> ReadEntries(const LogRange& given,
                                         const ReadEntriesOptions& options) override {
    LogRange range = given;
    if (Has(Fault::kIgnoresLast)) range.last = 1000;
    std::vector<Bytes> page = Must(StorageProxy::ReadEntries(
        range, Has(Fault::kIgnoresMaxBytes) ? ReadEntriesOptions() : options));
    if (page.empty() && Has(Fault::kFailsWhenEmpty)) return Status(StatusCode::kNotFound, "none");
    while (page.empty() && Has(Fault::kSkipsGaps) && ++range.first < 20) {
      page = Must(StorageProxy::ReadEntries(range, options));
    }
    return page;
  }

  Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) override {
    if (Has(Fault::kCachesStates)) return std::nullopt;  // What it found at the start.
    return StorageProxy::ReadState(group, key);
  }

  Status Trim(const LogRange& range) override {
    if (Has(Fault::kNeverTrims)) return Status::Ok();
    return StorageProxy::Trim(
        {range.group, range.first, range.last + (Has(Fault::kTrimsTooMuch) ? 1 : 0)});
  }

  Result<std::uint64_t> Size(const LogRange& range) override {
    if (Has(Fault::kNoSize)) return 0U;
    return StorageProxy::Size(range);
  }

 private:
  bool Has(Fault fault) const { return fault_ == fault; }

  const Fault fault_;
};

Status CheckWithFault(Fault fault, std::vector<std::string> only) {
  MemoryLog disk;
  const auto open = [&](const LogStorageOptions&) {
    if (fault == Fault::kForgetsOnClosing) disk = {};
    return std::make_unique<FaultyStorage>(disk, fault);
  };
  return CheckLogStorage(open, {.crash = [&](const LogStorageOptions&) { disk.Crash(); },
                                .erase = [&](const LogStorageOptions&) { disk = {}; },
                                .largest_value_bytes = 2 << 20,
                                .only = std::move(only)});
}

TEST(ConformanceTest, EachCheckNamesAPlantedFault) {
  struct Case {
    Fault fault;
    const char* check;
    const char* complaint;
  };
  const std::initializer_list<Case> cases = {
      {Fault::kFailsWhenEmpty, "empty", "ReadEntries failed: NotFound"},
      {Fault::kIgnoresLast, "ranges", "from 1 through 1 went past the last"},
      {Fault::kIgnoresMaxBytes, "ranges", "went past max_bytes"},
      {Fault::kKeepsTheFirstValue, "overwrite", "gave the wrong value for 3"},
      {Fault::kKeepsTheFirstValue, "model", "gave the wrong value"},
      {Fault::kDropsLaterEntries, "overwrite", "from 4 through"},
      {Fault::kSkipsGaps, "gaps", "gave a value for 1, which is missing or trimmed"},
      {Fault::kMixesKinds, "states", "gave a value for 1, which is missing"},
      {Fault::kNeverTrims, "trim", "gave a value for 1, which is missing or trimmed"},
      {Fault::kTrimsTooMuch, "trim", "found nothing, but the first is there"},
      {Fault::kShortKeys, "huge keys", "gave the wrong value"},
      {Fault::kEndsAtNul, "odd values", "(0 bytes) against \"\\x00\\x01"},
      {Fault::kDropsEmptyValues, "odd values", "found nothing"},
      {Fault::kThrowsOnLargeValues, "large values", "an exception: big"},
      {Fault::kNoSize, "size", "gave 0 for 8388608 bytes"},
      {Fault::kForgetsOnClosing, "reopening", "found nothing"},
      {Fault::kCachesStates, "concurrency", "a read saw write 0 after write"},
      {Fault::kIgnoresSync, "crash durability", "the last write is number 0, but"},
      {Fault::kWritesPiecemeal, "crash atomicity", "does not hold exactly the first"},
  };
  std::set<std::string> tried;
  for (const auto& [fault, check, complaint] : cases) {
    const Status status = CheckWithFault(fault, {check});
    EXPECT_FAILS(status, kUnsupported, complaint) << check;
    EXPECT_THAT(status.message(), ::testing::StartsWith(std::string(check) + ": "));
    tried.insert(check);
  }
  const std::vector<std::string> all = synod::testing::ListLogStorageChecks();
  EXPECT_EQ(tried, std::set(all.begin(), all.end()));
}

TEST(ConformanceTest, ReportsEveryCheckThatFailsAndNoOther) {
  const std::string lines =
      CheckWithFault(Fault::kNeverTrims, {"gaps", "trim", "reopening"}).message();
  EXPECT_THAT(lines, ::testing::MatchesRegex("trim: [^\n]+\nreopening: [^\n]+"));
}

TEST(ConformanceTest, DoesNotPassInSilenceWithoutCrashes) {
  const auto open = [](const LogStorageOptions&) { return MemoryLog().Open(); };
  LogStorageConformanceOptions options{.only = {"empty", "crash atomicity"}};
  EXPECT_FAILS(CheckLogStorage(open, options), kUnsupported, "it takes the hook `crash`");
  options.skip_crash_checks = true;
  EXPECT_TRUE(CheckLogStorage(open, options).ok());
}

TEST(ConformanceTest, RefusesBadArguments) {
  const auto null = [](const LogStorageOptions&) { return std::unique_ptr<LogStorage>(); };
  EXPECT_FAILS(CheckLogStorage(nullptr, {}), kInvalidArgument, "the factory is null");
  EXPECT_FAILS(CheckLogStorage(null, {.only = {"gap"}}), kInvalidArgument, "no check \"gap\"");
  EXPECT_FAILS(CheckLogStorage(null, {.only = {"gaps"}}), kUnsupported, "the factory gave null");
}

}  // namespace
}  // namespace synod::test
