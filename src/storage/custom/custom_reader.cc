#include "storage/custom/custom_reader.h"

#include <limits>
#include <optional>
#include <utility>

#include "storage/segments/format.h"

namespace synod::storage {

Result<std::vector<Record>> CustomReader::Load(const EntryRange& range) {
  Status failure;
  Result<std::vector<Record>> records = Untrimmed(range, failure);
  if (!failure.ok()) writer_.ReplaceFailure(failure);
  return records;
}

Result<std::vector<Record>> CustomReader::Read(const EntryRange& range) {
  Status failure = writer_.failure();
  if (!failure.ok()) return failure;
  Result<std::vector<Record>> records = Untrimmed(range, failure);
  writer_.FailOn(failure);
  return records;
}

// Trimmed entries stay in the storage until the upkeep removes them.
Result<std::vector<Record>> CustomReader::Untrimmed(const EntryRange& range, Status& failure) {
  if (range.first <= groups_.TrimOf(range.group).value_or(0)) return std::vector<Record>();
  return store_.Entries(range, failure);
}

// A group that keeps writing must not hold the scrub for ever. So the scrub moves on as soon as
// it has caught up with the group's writes, or the group's trim has overtaken it.
ScrubStep CustomReader::Scrub(std::size_t bytes) {
  constexpr std::uint64_t kLast = std::numeric_limits<std::uint64_t>::max();
  const std::optional<GroupId> group = groups_.FirstFrom(scrubbing_);
  if (!group || group->value() == kLast) {
    scrubbing_ = {};
    return {.ended = true};
  }
  if (std::exchange(scrubbing_, *group) != *group) scrubbed_ = 0;
  const std::uint64_t trim = groups_.TrimOf(*group).value_or(0);
  if (scrubbed_ == 0) scrubbed_ = trim;
  ScrubStep step;
  while (scrubbed_ >= trim) {
    if (step.bytes >= bytes) return step;
    const Result<std::vector<Record>> page =
        Read({*group, scrubbed_ + 1, kLast, bytes - step.bytes});
    if (!writer_.failure().ok()) return {.bytes = bytes};
    if (!page.ok()) {
      ++scrubbed_;
      if (environment_.on_damage) environment_.on_damage(*group, scrubbed_, page.status());
      return step;
    }
    if (page.value().empty()) break;
    scrubbed_ += page.value().size();
    step.bytes += EncodedSize(page.value());
  }
  scrubbing_ = GroupId{group->value() + 1};
  scrubbed_ = 0;
  return step;
}

}  // namespace synod::storage
