#include "storage/disk_space.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"
#include "storage/file_names.h"

namespace synod::storage {
namespace {

constexpr Duration kFullAfterNoSpace = std::chrono::seconds(1);

// The most that one Measure writes to the reserve, so that a large one holds up no other work.
constexpr std::uint64_t kFillStepBytes = std::uint64_t{8} << 20;

// The size of `file` if it really takes up that much space, and otherwise zero.
std::uint64_t HeldBy(File& file) {
  const Result<std::uint64_t> size = file.Size();
  const Result<std::uint64_t> stored = file.StoredBytes();
  return size.ok() && stored.ok() && stored.value() >= size.value() ? size.value() : 0;
}

// Bytes that a file system can neither compress nor share with those of another seed.
std::string Incompressible(std::size_t size, std::uint64_t seed) {
  std::string bytes(size + sizeof(seed), '\0');
  for (std::size_t at = 0; at < size; at += sizeof(seed))
    WriteFixed(&bytes[at], HashNumber(at, seed));
  bytes.resize(size);
  return bytes;
}

}  // namespace

void DiskSpace::Start() {
  if (const auto file = environment_.files.Open(ReservePath(), OpenMode::kRead); file.ok()) {
    held_bytes_ = HeldBy(*file.value());
    const bool low =
        ReadFreeBytes() && free_bytes_ < options_.reserve_bytes + options_.segment_bytes;
    if (low || held_bytes_ != options_.reserve_bytes || held_bytes_ == 0) Release();
  }
}

void DiskSpace::Measure() {
  if (!ReadFreeBytes()) return;
  // Room for the reserve, as much again and a segment. The second segment keeps it from flapping.
  const std::uint64_t segments = options_.segment_bytes * (full_ ? 2 : 1) + headroom_;
  const std::uint64_t room = free_bytes_ + held_bytes_;
  const auto lacks = [&](std::uint64_t bytes) {
    return room < bytes || (room - bytes) / 2 < options_.reserve_bytes;
  };
  tight_ = lacks(segments + 2 * options_.segment_bytes);
  if (lacks(segments)) {
    BecomeFull();
    return;
  }
  if (environment_.clock.Now() < full_until_) return;
  if (held_bytes_ != options_.reserve_bytes && MakeReserve().code() == StatusCode::kNoSpace) {
    Release();
    OnNoSpace();
  } else if (std::exchange(full_, false)) {
    environment_.reporter.Info("the disk of ", options_.directory, " has room again");
  }
}

void DiskSpace::OnNoSpace() {
  full_until_ = environment_.clock.Now() + kFullAfterNoSpace;
  ReadFreeBytes();
  BecomeFull();
}

std::string DiskSpace::ReservePath() const { return PathIn(options_.directory, kReserveName); }

bool DiskSpace::ReadFreeBytes() {
  const Result<std::uint64_t> free = environment_.files.FreeBytes(options_.directory);
  if (free.ok()) free_bytes_ = free.value();
  return free.ok();
}

void DiskSpace::BecomeFull() {
  const bool first = !std::exchange(full_, true);
  if (first) {
    environment_.reporter.Warning("the disk of ", options_.directory,
                                  " is full or nearly so: ", free_bytes_, " bytes are free");
  }
  if (first || held_bytes_ != 0) Release();
}

void DiskSpace::Release() {
  if (environment_.files.Remove(ReservePath()).ok()) held_bytes_ = 0;
  drop_spares_();
  ReadFreeBytes();
}

// Not synced: a start makes it again if a crash has taken it.
Status DiskSpace::MakeReserve() {
  SYNOD_RETURN_IF_ERROR(check_directory_());  // No start takes a directory with only a reserve.
  SYNOD_ASSIGN_OR_RETURN(const auto file, environment_.files.Open(ReservePath(), OpenMode::kWrite));
  if (held_bytes_ == 0) {
    SYNOD_RETURN_IF_ERROR(file->Allocate(options_.reserve_bytes));
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t stored, file->StoredBytes());
    if (stored >= options_.reserve_bytes) held_bytes_ = stored;
  }
  held_bytes_ = std::min(held_bytes_, options_.reserve_bytes);
  return held_bytes_ < options_.reserve_bytes ? FillReserve(*file) : Status::Ok();
}

// Where allocating holds nothing, as on ZFS, only data does.
Status DiskSpace::FillReserve(File& file) {
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t seed, environment_.files.Fingerprint(ReservePath()));
  const std::uint64_t size = std::min(kFillStepBytes, options_.reserve_bytes - held_bytes_);
  SYNOD_RETURN_IF_ERROR(
      file.WriteAt(held_bytes_, Incompressible(size, HashNumber(held_bytes_, seed))));
  held_bytes_ += size;
  return Status::Ok();
}

}  // namespace synod::storage
