#include "manifest.h"

#include <algorithm>
#include <string>
#include <utility>

#include "record_reader.h"

namespace synod::ldb {
namespace {

enum ManifestTag : std::uint8_t {
  kComparatorTag = 1,
  kWriteAheadFileTag = 2,
  kNextNumberTag = 3,
  kLastSequenceTag = 4,
  kCompactionKeyTag = 5,
  kRemovedTableTag = 6,
  kAddedTableTag = 7,
  kFormerWriteAheadFileTag = 9,
};

// A table's key ends in its kind (1 byte) and its sequence number (7).
std::uint64_t SequenceOfKey(std::string_view key) {
  return key.size() < 8 ? 0 : FieldReader(key.substr(key.size() - 7)).Fixed(7);
}

// A record lists the tables that it removes before those that it adds. `opened` says that the
// opening's own record has been read.
bool ApplyField(FieldReader& fields, Manifest& manifest, bool& opened) {
  switch (fields.Varint()) {
    case kComparatorTag:
      fields.String();
      break;
    case kWriteAheadFileTag:
      manifest.write_ahead_file = fields.Varint();
      manifest.ever_named.insert(manifest.write_ahead_file);
      break;
    case kNextNumberTag:
    case kFormerWriteAheadFileTag:
      fields.Varint();
      break;
    case kLastSequenceTag: {
      // In later records it counts the changes in the present write-ahead file too.
      const std::uint64_t last = fields.Varint();
      if (!std::exchange(opened, true))
        manifest.stored_sequence = std::max(manifest.stored_sequence, last);
      break;
    }
    case kCompactionKeyTag:
      fields.Varint();  // The level.
      fields.String();
      break;
    case kRemovedTableTag:
      fields.Varint();  // The level.
      manifest.tables.erase(fields.Varint());
      break;
    case kAddedTableTag: {
      fields.Varint();  // The level.
      const std::uint64_t table = fields.Varint();
      manifest.tables.insert(table);
      manifest.ever_named.insert(table);
      fields.Varint();  // Its size, and then its first and last keys.
      manifest.stored_sequence = std::max({manifest.stored_sequence, SequenceOfKey(fields.String()),
                                           SequenceOfKey(fields.String())});
      break;
    }
    default:
      return false;
  }
  return fields.ok();
}

}  // namespace

std::optional<Manifest> Manifest::Parse(std::string_view file) {
  Manifest manifest;
  bool opened = false;
  RecordReader records(file);
  while (const std::optional<std::string> record = records.Next()) {
    for (FieldReader fields(*record); !fields.at_end();) {
      if (!ApplyField(fields, manifest, opened)) return std::nullopt;
    }
  }
  manifest.sound_bytes = records.end();
  return manifest;
}

}  // namespace synod::ldb
