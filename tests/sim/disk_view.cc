#include "sim/disk_view.h"

#include <algorithm>
#include <optional>

#include "base/coding.h"
#include "base/text.h"
#include "storage/file_names.h"
#include "storage/segments/manifest.h"
#include "storage/segments/summary.h"

namespace synod::sim {
namespace {

using storage::LogPosition;

std::optional<storage::Manifest> ManifestOn(const test::SimFileSystem& files) {
  for (const std::string_view name : {storage::kManifestName, storage::kManifestCopyName}) {
    const std::string path = Text("data/", name);
    if (!files.Exists(path)) continue;
    const std::string bytes = files.Contents(path);
    Decoder in(bytes);
    const std::size_t size =
        name == storage::kManifestName ? bytes.size() : in.Fixed<std::uint32_t>();
    Result<storage::Manifest> manifest = storage::DecodeManifest(in.Take(size), path);
    if (manifest.ok()) return std::move(manifest).value();
  }
  return std::nullopt;
}

// A write that is not whole may still have whole values.
void AddItems(const storage::Written& write, std::uint64_t salt, const Bytes& segment,
              DiskView& view) {
  for (const storage::IndexItem& item : write.items) {
    if (item.kind == RecordKind::kTrim) {
      view.trims[item.group] = std::max(view.trims[item.group], item.key);
    }
    if (item.kind != RecordKind::kEntry) continue;
    const std::string_view bytes =
        segment.view().substr(std::min(segment.size(), item.place.start.offset));
    const auto record = storage::DecodeRecord(salt, item.place.start, segment.Slice(bytes));
    view.entries[{item.group, item.key}] = {item.place.start, item.meta,
                                            record ? record->value.digest() : 0, !record};
  }
}

}  // namespace

DiskView ViewLog(test::SimFileSystem& files, fuzz::MapLog* states, bool settled_only) {
  DiskView view;
  const std::optional<storage::Manifest> manifest = ManifestOn(files);
  if (!manifest) return view;
  std::vector<Record> unsettled;
  for (const storage::Segment& segment : manifest->segments) {
    const std::string path = "data/" + storage::SegmentName(segment.sequence);
    const Bytes bytes(files.Exists(path) ? files.Contents(path) : "");
    const std::uint64_t end = segment.closed ? std::min(segment.size, bytes.size()) : bytes.size();
    std::uint64_t expected = 0;
    for (LogPosition at{segment.sequence, 0}; at.offset < end; at.offset += kBlockBytes) {
      auto records =
          storage::DecodeWrite(manifest->salt, at, bytes.Slice(bytes.view().substr(at.offset)));
      if (!records) continue;
      const auto header = Decoder(bytes.view().substr(at.offset)).Fixed<storage::WriteHeader>();
      const std::uint64_t length = sizeof header + header.length;
      const std::optional<storage::Written> before =
          records->empty() ? std::nullopt : storage::ParseSummary(records->front());
      if (before) records->erase(records->begin());
      const std::uint64_t summary_bytes = header.length - storage::EncodedSize(*records);
      const bool adjacent =
          !view.writes.empty() && view.writes.back().contents.last_write.end() == header.synced;
      if (at.offset != expected) {
        view.has_damage = true;
        if (!before || before->last_write.start != LogPosition{segment.sequence, expected}) {
          view.unseen_before = at;
        }
        if (before) AddItems(*before, manifest->salt, bytes, view);
      } else if (at.offset != 0) {
        view.writes.back().summarized = true;
      }
      const bool summarizes_nothing =
          at.offset == 0 && std::ranges::count(manifest->segments, header.synced.segment,
                                               &storage::Segment::sequence) == 0;
      view.writes.push_back({path,
                             {at, length},
                             at.offset + sizeof header + summary_bytes,
                             storage::DescribeWrite(at, header.synced, summary_bytes, *records),
                             adjacent || summarizes_nothing});
      AddItems(view.writes.back().contents, manifest->salt, bytes, view);
      expected = view.writes.back().contents.last_write.end().offset;
      view.writes.back().last_of_closed = segment.closed && segment.seal == at.offset;
      if (states != nullptr) static_cast<void>(states->Store(std::exchange(unsettled, *records)));
      at.offset = expected - kBlockBytes;
    }
    if (segment.closed && expected != segment.size) {
      view.has_damage = true;
      view.unseen_before = {segment.sequence, segment.size};
    }
  }
  if (states != nullptr && !settled_only) static_cast<void>(states->Store(unsettled));
  return view;
}

}  // namespace synod::sim
