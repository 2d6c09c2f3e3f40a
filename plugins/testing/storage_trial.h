// One check's storage, beside a model of what it should hold.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "scratch_directory.h"
#include "synod/testing/log_storage_conformance.h"
#include "wording.h"

namespace synod::testing {

// A breach of the contract is an exception, which ends the check. Not thread-safe.
class StorageTrial {
 public:
  static constexpr std::uint64_t kLastKey = std::numeric_limits<std::uint64_t>::max();

  struct Breach : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  [[noreturn]] static void Fail(const auto&... why) { throw Breach(Words(why...)); }

  static void Must(std::string_view call, const Status& status) {
    if (!status.ok()) Fail(call, " failed: ", status.ToString());
  }

  template <typename T>
  static T Must(std::string_view call, Result<T> result) {
    Must(call, result.status());
    return std::move(result).value();
  }

  static LogRecord Entry(std::uint64_t group, std::uint64_t instance, std::string value) {
    return {LogRecord::Kind::kEntry, GroupId{group}, instance, Bytes(std::move(value))};
  }

  static LogRecord State(std::uint64_t group, std::uint64_t key, std::string value) {
    return {LogRecord::Kind::kState, GroupId{group}, key, Bytes(std::move(value))};
  }

  StorageTrial(const LogStorageFactory& factory, const LogStorageConformanceOptions& options)
      : factory_(factory), options_(options), random_(options.seed) {}

  const LogStorageConformanceOptions& options() const { return options_; }
  LogStorage& storage() const { return *storage_; }

  // From 0 to `count` - 1.
  std::uint64_t Draw(std::uint64_t count) { return random_() % count; }
  std::string Noise(std::size_t size);

  // Opens the storage, and repeats the trims as a node does.
  void Open();
  void Reopen();  // After a synced write.
  void Crash() const { options_.crash(place_); }
  void Close() { storage_.reset(); }
  void Erase();

  // These two change the storage and the model, and the last only the model.
  void Write(const std::vector<LogRecord>& records, bool sync = true);
  void Trim(std::uint64_t group, std::uint64_t first, std::uint64_t last);
  void Assume(const std::vector<LogRecord>& records);

  // These compare the two. The first reads page after page, to the end of the range or a gap.
  void ExpectEntries(std::uint64_t group, std::uint64_t first, std::uint64_t last = kLastKey,
                     std::size_t max_bytes = std::numeric_limits<std::size_t>::max());
  void ExpectState(std::uint64_t group, std::uint64_t key);
  void ExpectAll();

 private:
  using Name = std::tuple<LogRecord::Kind, GroupId, std::uint64_t>;

  const Bytes* Find(const Name& name) const;

  const LogStorageFactory& factory_;
  const LogStorageConformanceOptions& options_;
  std::mt19937_64 random_;
  const ScratchDirectory directory_;
  LogStorageOptions place_{NodeId{1}, directory_.path(), /*is_new=*/true};
  std::unique_ptr<LogStorage> storage_;
  std::map<Name, Bytes> model_;
  std::vector<LogRange> trims_;
};

}  // namespace synod::testing
