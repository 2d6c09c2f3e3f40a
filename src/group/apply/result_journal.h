#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/file_system.h"
#include "group/apply/request_id_table.h"

namespace synod {

// An on-disk state machine does not execute its commands again after a restart, so the replay
// cannot give the RequestIdTable their results. This file does. It is never synced: what a power
// cut takes from it costs a result, and never an id. One thread at a time.
class ResultJournal {
 public:
  // Reads what the file at `path` holds, as far as that is sound. `files` must outlive it.
  ResultJournal(FileSystem& files, std::string path);

  // Removes what a journal at `path` may have left. A file that stays goes at the next start.
  static void Remove(FileSystem& files, const std::string& path);

  // The outcome of the request `id` at `position`, if the file had it.
  Outcome Recall(std::string_view id, Position position) const;

  void Add(std::string_view id, const Outcome& outcome);

  // Appends what has been added. Now and then it rewrites the file instead, from `table`, which
  // must hold every id through `executed` that has not expired.
  Status Flush(const RequestIdTable& table, Position executed);

 private:
  Status Rewrite(const RequestIdTable& table, Position executed);

  FileSystem& files_;
  const std::string path_;
  std::multimap<std::string, Outcome, std::less<>> recalled_;
  std::string unwritten_;
  std::optional<std::uint64_t> size_;  // Of the file. Null while its end is in doubt.
  std::uint64_t rewrite_at_ = 0;       // The size at which most of it may have expired.
};

}  // namespace synod
