#include "group/apply/result_journal.h"

#include <utility>

#include "base/bytes.h"
#include "base/check.h"

namespace synod {
namespace {

constexpr const char* kDraftSuffix = ".new";
constexpr std::uint64_t kSlackBytes = std::uint64_t{16} << 10;

void PutJournalRecord(std::string& out, std::string_view id, std::string_view outcome) {
  PutVarint(out, id.size());
  PutVarint(out, outcome.size());
  PutFixed(out, Hash(outcome, Hash(id)));
  out += id;
  out += outcome;
}

void PutJournalRecord(std::string& out, std::string_view id, const Outcome& outcome) {
  std::string encoded;
  PutOutcome(encoded, outcome);
  PutJournalRecord(out, id, encoded);
}

Result<std::string> ReadJournal(FileSystem& files, const std::string& path) {
  SYNOD_ASSIGN_OR_RETURN(const auto file, files.Open(path, OpenMode::kRead));
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
  return file->ReadAt(0, size);
}

}  // namespace

ResultJournal::ResultJournal(FileSystem& files, std::string path)
    : files_(files), path_(std::move(path)) {
  const Result<std::string> bytes = ReadJournal(files, path_);
  if (!bytes.ok()) return;
  for (Decoder in(bytes.value()); !in.empty();) {
    const std::uint64_t id_size = in.Varint();
    const std::uint64_t outcome_size = in.Varint();
    const auto hash = in.Fixed<std::uint64_t>();
    const std::string_view id = in.Take(id_size);
    Decoder outcome(in.Take(outcome_size));
    if (!in.ok() || hash != Hash(outcome.rest(), Hash(id))) return;
    recalled_.emplace(id, TakeOutcome(outcome));
  }
}

Outcome ResultJournal::Recall(std::string_view id, Position position) const {
  for (auto [next, end] = recalled_.equal_range(id); next != end; ++next) {
    if (next->second.position == position) return next->second;
  }
  return {};
}

void ResultJournal::Add(std::string_view id, const Outcome& outcome) {
  PutJournalRecord(unwritten_, id, outcome);
}

Status ResultJournal::Flush(const RequestIdTable& table, Position executed) {
  const std::string added = std::exchange(unwritten_, {});
  if (added.empty()) return Status::Ok();
  const std::optional<std::uint64_t> size = std::exchange(size_, std::nullopt);
  if (!size || *size >= rewrite_at_) return Rewrite(table, executed);
  SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path_, OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(*size, added));
  size_ = *size + added.size();
  return Status::Ok();
}

void ResultJournal::Remove(FileSystem& files, const std::string& path) {
  for (const char* suffix : {"", kDraftSuffix}) static_cast<void>(files.Remove(path + suffix));
}

// Recalled outcomes beyond `executed` stay in the file: another on-disk state machine of the group
// may still be ahead of the replay, and need them.
Status ResultJournal::Rewrite(const RequestIdTable& table, Position executed) {
  std::erase_if(recalled_, [&](const auto& entry) { return entry.second.position <= executed; });
  std::string bytes;
  table.ForEachId(
      [&](std::string_view id, std::string_view outcome) { PutJournalRecord(bytes, id, outcome); });
  for (const auto& [id, outcome] : recalled_) PutJournalRecord(bytes, id, outcome);
  const std::string draft = path_ + kDraftSuffix;
  SYNOD_RETURN_IF_ERROR(files_.Remove(draft));
  SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(draft, OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(0, bytes));
  SYNOD_RETURN_IF_ERROR(files_.Rename(draft, path_));
  size_ = bytes.size();
  rewrite_at_ = 2 * bytes.size() + kSlackBytes;
  return Status::Ok();
}

}  // namespace synod
