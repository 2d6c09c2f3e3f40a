// The log that all the groups of a node share. docs/log-format.md describes its files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "base/reporter.h"
#include "base/runtime.h"
#include "storage/index_store.h"
#include "storage/record.h"

namespace synod {

// Numbers the calls of Log::Append, from 1.
using Ticket = std::uint64_t;

struct LogOptions {
  std::string directory;  // The node's data directory. Created if missing.
  std::size_t segment_bytes = std::size_t{64} << 20;
  Duration slow_sync_warning = std::chrono::milliseconds(500);
  bool unsafe_disable_sync = false;
  std::uint64_t random = 0;  // Becomes the salt of a new log.
  std::uint64_t budget_bytes = std::uint64_t{1} << 30;
  std::uint64_t reserve_bytes = 0;  // Held back on the disk until it is nearly full.
};

// What the log holds, and which groups keep it from shrinking.
struct LogUsage {
  // If `group` trimmed through this instance, it would keep none of the oldest segments.
  struct Pin {
    GroupId group;
    std::uint64_t through = 0;

    friend bool operator==(const Pin&, const Pin&) = default;
  };

  std::uint64_t bytes = 0;  // Of all the segment files.
  bool disk_full = false;   // Or nearly so: the reserve has been given up.
  std::vector<Pin> pins;    // Empty unless the log is over its budget or the disk is full.
  bool disk_tight = false;  // A little more log would make it full.

  friend bool operator==(const LogUsage&, const LogUsage&) = default;
};

// All of these outlive the log, and the executors stop before it is closed or destroyed.
struct LogEnvironment {
  FileSystem& files;
  const Clock& clock;
  Executor& writer;      // One thread, which writes and syncs.
  Executor& background;  // One thread, which updates the index and reads.
  IndexStoreOpener open_index;
  Reporter reporter;

  // Called on either executor with no lock held, so they may call the log. The log reopens itself
  // after a failure, unless that is Corruption or Unsupported. If reopening finds one of those,
  // on_failure runs again.
  Function<void(Ticket)> on_synced;          // Every append through this one is durable.
  Function<void(const Status&)> on_failure;  // No append becomes durable until on_recovery.
  Function<void()> on_recovery{};            // The log has been reopened and checked.
  Function<void(LogUsage)> on_usage{};       // Soon after the start, and after each change.

  // An entry is damaged. Repeated now and then, until the entry is appended again or trimmed.
  Function<void(GroupId, std::uint64_t instance, const Status& why)> on_damage{};

  // The log has replaced a damaged file.
  Function<void(const std::string& what)> on_repair{};
};

// The entries of `group` from `first` through `last`. The read ends early at a missing or
// trimmed instance, and with the entry that brings it to `max_bytes`. It also ends before a damaged
// entry, and fails with Corruption if that is the first.
struct EntryRange {
  GroupId group;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t max_bytes = 0;
};

struct ScrubStep {
  std::uint64_t bytes = 0;  // How many the step has read.
  bool ended = false;       // The pass is over, and the next step begins another.
};

// Thread-safe. Destroying it without Close does no I/O, and so is like a crash.
class Log {
 public:
  using ReadDone = Function<void(Result<std::vector<Record>>)>;

  // Locks the directory and recovers it, on the calling thread. What it finds is durable by the
  // time it returns. Fails with DirectoryLocked, ForeignDirectory, Unsupported (a newer format),
  // Corruption (synced data other than values is lost) or the file system's error, and then
  // destroys nothing.
  static Result<std::unique_ptr<Log>> Open(LogOptions options, LogEnvironment environment);

  virtual ~Log() = default;

  // These block, and are for a node's start: only before the first Append, Read or Tick.
  virtual Result<std::optional<std::string>> LoadState(GroupId group, std::uint64_t key) = 0;
  virtual Result<std::uint64_t> LoadTrim(GroupId group) = 0;  // 0 if it has never trimmed.
  virtual Result<std::vector<Record>> LoadEntries(const EntryRange& range) = 0;
  virtual Status Store(std::vector<Record> records) = 0;  // Durable on return. Takes no ticket.

  // The meta of a damaged entry, if there is a copy of it.
  virtual Result<std::optional<std::string>> LoadMeta(GroupId /*group*/,
                                                      std::uint64_t /*instance*/) {
    return std::nullopt;
  }

  // Never blocks. A crash keeps all of `records` or none, and none without all earlier appends.
  // Without `sync` they start no write: they go with the next one, or when the log falls idle.
  virtual Ticket Append(std::vector<Record> records, bool sync) = 0;

  // Sees every earlier Append that asked for a sync. `done` runs on the background executor, with
  // no lock held, unless the executor stops first. While the log has failed, a read fails too if an
  // unsynced append would change its result.
  virtual void Read(const EntryRange& range, ReadDone done) = 0;

  // Checks about `bytes` more of the log, and has whatever is damaged there repaired or reported.
  // `done` runs as for Read. One at a time.
  virtual void Scrub(std::size_t bytes, Function<void(ScrubStep)> done) = 0;

  // To be called several times a second. It seals a log that has fallen idle, watches the disk,
  // frees segments and reopens a log that has failed.
  virtual void Tick() = 0;

  // The disk counts as full this much earlier, which leaves room for a large checkpoint. Cheap.
  virtual void SetHeadroom(std::uint64_t bytes) = 0;

  // The bytes appended and not yet synced. Cheap.
  virtual std::size_t backlog_bytes() const = 0;

  // When the write or sync now under way began, or kNever. Cheap.
  virtual Time busy_since() const = 0;

  // Writes what is pending, records a clean end and unlocks, on the calling thread. Calls nothing
  // back.
  virtual Status Close() = 0;
};

}  // namespace synod
