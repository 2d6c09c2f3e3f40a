// Where a node keeps its log, and how to replace that: see Options::log_storage and
// docs/log-storage.md. A storage holds bytes under names and knows nothing of their meaning.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "synod/bytes.h"
#include "synod/export.h"
#include "synod/options.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// What a LogStorageFactory is given. It is valid during that call only.
//
// The factory runs during PNode::Start, once the data directory is locked. After each failure of
// the storage, the node destroys it and calls the factory again, on one of its own threads, until
// that succeeds or fails with Corruption.
//
// The factory must take the storage exclusively, and fail while anybody else has it open. The lock
// on the data directory covers only what is kept in `directory`.
struct LogStorageOptions {
  NodeId node_id;

  // A directory inside Options::data_dir that exists and is the storage's alone. It may keep its
  // data elsewhere, but only here can the node set it aside when it is damaged.
  std::string directory;

  // The node has stored nothing yet. Only then may the factory create what it does not find.
  // Otherwise a storage that is known to be gone is Corruption.
  bool is_new = false;
};

// A record is named by its kind, group and key, and replaces any earlier one of that name. Groups
// and keys take all 64 bits.
struct LogRecord {
  // The numbers are stable.
  enum class Kind : std::uint8_t {
    kEntry = 1,  // The key is an instance, from 1. They may come in any order, and with gaps.
    kState = 2,  // Under 128 KiB, and never removed.
  };

  Kind kind = Kind::kEntry;
  GroupId group;
  std::uint64_t key = 0;
  Bytes value{};  // Any bytes, up to 80 MiB. The storage may keep them without a copy.
};

// A group's entries from `first` through `last`, which is never smaller.
struct LogRange {
  GroupId group;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

struct WriteRecordsOptions {
  // The write, and all that the storage held before it, must survive a power cut. The node turns
  // this off only for Options::unsafe_disable_sync.
  bool sync = true;
};

struct ReadEntriesOptions {
  std::size_t max_bytes = std::size_t{1} << 20;  // Not zero.
};

// Every call may block. One Write runs at a time, and beside it, on another thread, one of the
// other calls at a time. Each call sees those that returned before it began. None may call the
// node.
//
// An error or exception from any call stops the node from voting until it has reopened the storage.
// No Write follows one that has failed. Return NoSpace for a full disk, and Corruption if synced
// data is lost or damaged, after which the node does not reopen it. Other codes count as IoError.
class SYNOD_EXPORT LogStorage {
 public:
  // No call is running. It need not sync.
  virtual ~LogStorage() = default;

  // Stores `records`, in order. A crash or a failure keeps all of them or none, and none without
  // all earlier writes.
  virtual Status Write(std::span<const LogRecord> records, const WriteRecordsOptions& options) = 0;

  // The values of the entries `range.first`, `range.first` + 1 and so on. It stops before a missing
  // entry, after `range.last`, and after the value that brings the total to `options.max_bytes`. It
  // may stop sooner, but returns nothing only if the first is missing.
  virtual Result<std::vector<Bytes>> ReadEntries(const LogRange& range,
                                                 const ReadEntriesOptions& options) = 0;

  // Null if there is no such state.
  virtual Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) = 0;

  // Removes the entries in `range`, which may be vast and mostly empty. None is written there
  // again. It need be neither atomic nor durable, as the node repeats it after a start.
  virtual Status Trim(const LogRange& range) = 0;

  // Roughly how many bytes the entries in `range` take. The latest writes may be left out. The node
  // asks often, to hold the log to Checkpoints::log_budget_bytes.
  virtual Result<std::uint64_t> Size(const LogRange& range) = 0;
};

}  // namespace synod
