#include "synod/testing/log_storage_conformance.h"

#include <algorithm>
#include <array>
#include <exception>

#include "storage_checks.h"
#include "storage_trial.h"

namespace synod::testing {
namespace {

constexpr auto kEntry = &StorageTrial::Entry;
constexpr auto kState = &StorageTrial::State;
constexpr std::uint64_t kLastKey = StorageTrial::kLastKey;

void WriteRun(StorageTrial& trial, std::uint64_t group, std::uint64_t first, std::uint64_t last,
              std::size_t size = 10) {
  std::vector<LogRecord> records;
  for (std::uint64_t instance = first; instance <= last; ++instance) {
    records.push_back(kEntry(group, instance, trial.Noise(size)));
  }
  trial.Write(records);
}

void CheckEmpty(StorageTrial& trial) {
  trial.ExpectEntries(0, 1);
  trial.ExpectState(0, 1);
  trial.ExpectState(kLastKey, kLastKey - 1);
  trial.Trim(0, 1, 10);
  StorageTrial::Must("Size", trial.storage().Size({GroupId{0}, 1, kLastKey}));
}

void CheckRanges(StorageTrial& trial) {
  WriteRun(trial, 1, 1, 10);
  WriteRun(trial, 2, 11, 20);
  for (std::uint64_t first = 1; first <= 11; ++first) {
    for (std::uint64_t last = first; last <= 12; ++last) trial.ExpectEntries(1, first, last);
  }
  for (const std::size_t max_bytes : {1, 9, 10, 11, 20, 99, 100, 101}) {
    trial.ExpectEntries(1, 1, kLastKey, max_bytes);
  }
  trial.ExpectEntries(0, 1);
  trial.ExpectAll();
}

void CheckOverwrite(StorageTrial& trial) {
  WriteRun(trial, 1, 1, 5);
  trial.Write({kEntry(1, 3, "later entries stay")});
  trial.ExpectAll();
  const std::vector<Bytes> kept =
      StorageTrial::Must("ReadEntries", trial.storage().ReadEntries({GroupId{1}, 3, 3}, {}));
  trial.Write({kEntry(1, 3, "the first of two"), kEntry(1, 1, "x"), kEntry(1, 3, "the last")});
  trial.ExpectAll();
  trial.Close();
  if (kept.size() != 1 || kept[0].view() != "later entries stay") {
    StorageTrial::Fail("a value that ReadEntries had returned changed afterwards");
  }
}

void CheckGaps(StorageTrial& trial) {
  for (const std::uint64_t instance : {9, 5, 6, 2, 1000, 3, 4, 1}) {
    WriteRun(trial, 1, instance, instance);
    for (std::uint64_t first = 1; first <= 10; ++first) trial.ExpectEntries(1, first);
  }
  trial.ExpectAll();
}

void CheckStates(StorageTrial& trial) {
  trial.Write({kState(1, 1, "a"), kState(1, 2, "b"), kState(2, 1, "c"), kState(1, 0, "d")});
  trial.ExpectEntries(1, 1);
  trial.Write({kEntry(1, 1, "not a state"), kEntry(1, 3, "nor this")});
  trial.ExpectState(1, 3);
  trial.ExpectState(3, 1);
  trial.ExpectAll();
  trial.Write({kState(1, 2, "the first of two"), kState(1, 2, "the last")});
  trial.ExpectAll();
}

void CheckTrim(StorageTrial& trial) {
  for (const std::uint64_t group : {0, 1, 2}) {
    WriteRun(trial, group, 1, 300);
    trial.Write({kState(group, 1, "stays"), kState(group, kLastKey, "stays too")});
  }
  trial.Trim(1, 1, 1);
  trial.Trim(1, 2, 256);
  trial.ExpectAll();
  trial.Trim(1, 1, 256);
  trial.Trim(1, 257, 1000);
  WriteRun(trial, 1, 1001, 1010);
  trial.ExpectAll();
  trial.Trim(1, 1001, std::uint64_t{1} << 62);  // As when a group is destroyed.
  trial.Trim(2, 1, kLastKey);
  trial.ExpectAll();
}

void CheckHugeKeys(StorageTrial& trial) {
  std::vector<std::uint64_t> numbers = {1, 2, kLastKey - 1, kLastKey};
  for (const int bit : {7, 8, 16, 31, 32, 53, 63}) {
    const std::uint64_t edge = std::uint64_t{1} << bit;
    numbers.insert(numbers.end(), {edge - 1, edge, edge + 1});
  }
  std::vector<LogRecord> records;
  for (const std::uint64_t group : numbers) {
    for (const std::uint64_t key : numbers) {
      records.push_back(kEntry(group, key, Words("entry ", key, " of ", group)));
      records.push_back(kState(group, key, Words("state ", key, " of ", group)));
    }
  }
  trial.Write(records);
  trial.ExpectAll();
  trial.Trim(kLastKey, 1, std::uint64_t{1} << 63);
  trial.Trim(std::uint64_t{1} << 63, 1, 256);
  trial.ExpectAll();
}

void CheckOddValues(StorageTrial& trial) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  std::uint64_t key = 0;
  for (const std::string& value : {std::string(), every_byte, std::string(), std::string(9, 0)}) {
    ++key;
    trial.Write({kEntry(1, key, value), kState(1, key, value)});
  }
  trial.ExpectAll();
  trial.Write({kEntry(1, 2, ""), kState(1, 2, ""), {LogRecord::Kind::kEntry, GroupId{1}, 5}});
  trial.ExpectAll();
}

void CheckLargeValues(StorageTrial& trial) {
  trial.Write({kEntry(1, 1, "small"),
               kEntry(1, 2, trial.Noise(trial.options().largest_value_bytes)),
               kEntry(1, 3, "small"), kState(1, 1, trial.Noise((128 << 10) - 1))});
  trial.ExpectEntries(1, 1, kLastKey, 1024);
  trial.ExpectState(1, 1);
  WriteRun(trial, 2, 1, 10'000);
  trial.ExpectEntries(2, 1);
}

// It reopens first, since a storage may leave out what it holds in memory.
void CheckSize(StorageTrial& trial) {
  constexpr std::uint64_t kEach = 64 << 10;
  constexpr std::uint64_t kCount = 128;
  WriteRun(trial, 1, 1, kCount, kEach);
  WriteRun(trial, 2, 1, kCount / 8, kEach);
  trial.Reopen();
  const auto expect = [&](std::uint64_t group, std::uint64_t first, std::uint64_t bytes) {
    const std::uint64_t size =
        StorageTrial::Must("Size", trial.storage().Size({GroupId{group}, first, kLastKey}));
    if (size >= bytes / 2 && size <= 3 * bytes + 4 * kEach) return;
    StorageTrial::Fail("Size of group ", group, " from ", first, " gave ", size, " for ", bytes,
                       " bytes that do not compress");
  };
  expect(1, 1, kCount * kEach);
  expect(2, 1, kCount / 8 * kEach);
  expect(3, 1, 0);
  trial.Trim(1, 1, kCount - 8);
  expect(1, kCount - 7, 8 * kEach);
}

void CheckReopening(StorageTrial& trial) {
  for (std::uint64_t round = 1; round <= 3; ++round) {
    trial.Write({kEntry(2, round, "a later sync covers this"), kState(2, 1, trial.Noise(5))},
                false);
    WriteRun(trial, 1, round * 5, round * 5 + 9);
    trial.Trim(1, 1, round * 5);
    trial.Reopen();
    trial.ExpectAll();
  }
}

void CheckAgainstModel(StorageTrial& trial) {
  constexpr std::array<std::uint64_t, 4> kGroups = {0, 1, 256, kLastKey};
  std::map<std::uint64_t, std::uint64_t> trims;
  const auto any_group = [&] { return kGroups[trial.Draw(kGroups.size())]; };
  const auto any_instance = [&](std::uint64_t group) { return trims[group] + 1 + trial.Draw(40); };
  for (int step = 1; step <= 1500; ++step) {
    const std::uint64_t group = any_group();
    if (const std::uint64_t draw = trial.Draw(100); draw < 40) {
      std::vector<LogRecord> records;
      for (std::uint64_t left = 1 + trial.Draw(12); left > 0; --left) {
        const std::uint64_t to = any_group();
        std::string value = trial.Noise(trial.Draw(trial.Draw(20) == 0 ? 20'000 : 100));
        records.push_back(trial.Draw(4) == 0 ? kState(to, trial.Draw(6), std::move(value))
                                             : kEntry(to, any_instance(to), std::move(value)));
      }
      trial.Write(records, /*sync=*/trial.Draw(10) == 0);
    } else if (draw < 80) {
      const std::uint64_t first = any_instance(group);
      trial.ExpectEntries(group, first, first + trial.Draw(40), 1 + trial.Draw(500));
    } else if (draw < 95) {
      trial.ExpectState(group, trial.Draw(7));
    } else {
      const std::uint64_t first = trims[group] + 1;
      trial.Trim(group, first, trims[group] = first + trial.Draw(30));
    }
    if (step % 500 == 0) trial.Reopen();
    if (step % 100 == 0) trial.ExpectAll();
  }
}

struct StorageCheck {
  std::string_view name;
  void (*run)(StorageTrial&);
  bool crashes = false;
};

constexpr std::array<StorageCheck, 15> kStorageChecks = {{
    {"empty", CheckEmpty},
    {"ranges", CheckRanges},
    {"overwrite", CheckOverwrite},
    {"gaps", CheckGaps},
    {"states", CheckStates},
    {"trim", CheckTrim},
    {"huge keys", CheckHugeKeys},
    {"odd values", CheckOddValues},
    {"large values", CheckLargeValues},
    {"size", CheckSize},
    {"reopening", CheckReopening},
    {"concurrency", CheckReadsBesideWrites},
    {"model", CheckAgainstModel},
    {"crash durability", CheckCrashDurability, true},
    {"crash atomicity", CheckCrashAtomicity, true},
}};

// Empty, or what `work` has thrown.
std::string ComplaintOf(const auto& work) {
  try {
    work();
    return {};
  } catch (const StorageTrial::Breach& breach) {
    return breach.what();
  } catch (const std::exception& error) {
    return Words("an exception: ", error.what());
  } catch (...) {
    return "something other than a std::exception was thrown";
  }
}

std::string RunStorageCheck(const StorageCheck& check, const LogStorageFactory& factory,
                            const LogStorageConformanceOptions& options) {
  std::string complaint;
  const std::string trouble = ComplaintOf([&] {
    StorageTrial trial(factory, options);
    complaint = ComplaintOf([&] {
      trial.Open();
      check.run(trial);
    });
    trial.Erase();
  });
  return complaint.empty() ? trouble : complaint;
}

}  // namespace

std::vector<std::string> ListLogStorageChecks() {
  std::vector<std::string> names;
  names.reserve(kStorageChecks.size());
  for (const StorageCheck& check : kStorageChecks) names.emplace_back(check.name);
  return names;
}

Status CheckLogStorage(const LogStorageFactory& factory,
                       const LogStorageConformanceOptions& options) {
  if (!factory) return {StatusCode::kInvalidArgument, "the factory is null"};
  for (const std::string& name : options.only) {
    if (std::ranges::count(kStorageChecks, name, &StorageCheck::name) == 0) {
      return {StatusCode::kInvalidArgument, Words("there is no check \"", name, '"')};
    }
  }
  std::string lines;
  for (const StorageCheck& check : kStorageChecks) {
    if (!options.only.empty() && std::ranges::count(options.only, check.name) == 0) continue;
    if (check.crashes && options.skip_crash_checks) continue;
    const std::string why = check.crashes && !options.crash
                                ? "it takes the hook `crash`; set that, or `skip_crash_checks`"
                                : RunStorageCheck(check, factory, options);
    if (!why.empty()) lines += Words(lines.empty() ? "" : "\n", check.name, ": ", why);
  }
  return lines.empty() ? Status::Ok() : Status(StatusCode::kUnsupported, lines);
}

}  // namespace synod::testing
