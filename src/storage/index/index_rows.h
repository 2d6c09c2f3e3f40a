// The values of the index's rows. docs/log-format.md specifies their bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/coding.h"
#include "storage/segments/format.h"

namespace synod::storage {

inline void PutPlace(std::string& out, const Place& place) {
  PutVarint(out, place.size);
  if (place.size == 0) return;
  PutVarint(out, place.start.segment);
  PutVarint(out, place.start.offset);
}

inline Place TakePlace(Decoder& in) {
  const std::uint64_t size = in.Varint();
  if (size == 0) return {};
  return {{in.Varint(), in.Varint()}, size};
}

// The places of a group's instances from a multiple of kEntries on. A missing one has no size.
struct PageRow {
  static constexpr std::uint64_t kEntries = 64;

  Place At(std::uint64_t slot) const { return slot < places.size() ? places[slot] : Place(); }
  Place& Edit(std::uint64_t slot) {
    if (slot >= places.size()) places.resize(slot + 1);
    return places[slot];
  }

  bool empty() const {
    return std::ranges::all_of(places, [](const Place& place) { return place.size == 0; });
  }
  void Encode(std::string& out) const {
    for (const Place& place : places) PutPlace(out, place);
    out.append(kEntries - places.size(), '\0');
  }
  void Decode(Decoder& in) {
    for (std::uint64_t slot = 0; slot < kEntries; ++slot) {
      if (const Place place = TakePlace(in); place.size != 0) Edit(slot) = place;
    }
  }

  std::vector<Place> places;  // The missing ones at the end may be left out.
};

struct StateRow {
  bool empty() const { return place.size == 0; }
  void Encode(std::string& out) const {
    PutPlace(out, place);
    out += meta;
  }
  void Decode(Decoder& in) {
    place = TakePlace(in);
    meta = in.Take(in.rest().size());
  }

  Place place;
  std::string meta;
};

struct TrimRow {
  bool covers(std::uint64_t instance) const { return !empty() && instance <= through; }

  bool empty() const { return place.size == 0; }
  void Encode(std::string& out) const {
    PutPlace(out, place);
    PutVarint(out, through);
  }
  void Decode(Decoder& in) { *this = {TakePlace(in), in.Varint()}; }

  Place place;
  std::uint64_t through = 0;
};

// What one group keeps alive in one segment.
struct ShareRow {
  bool empty() const { return entry_bytes == 0 && other_bytes == 0; }
  void Encode(std::string& out) const {
    for (const std::uint64_t number : {entry_bytes, other_bytes, first, last}) {
      PutVarint(out, number);
    }
  }
  void Decode(Decoder& in) { *this = {in.Varint(), in.Varint(), in.Varint(), in.Varint()}; }

  std::uint64_t entry_bytes = 0;
  std::uint64_t other_bytes = 0;  // Of states and the trim.
  std::uint64_t first = 0;        // No live entry lies outside these instances.
  std::uint64_t last = 0;
};

// The sum of a segment's shares.
struct LiveRow {
  bool empty() const { return bytes == 0; }
  void Encode(std::string& out) const { PutVarint(out, bytes); }
  void Decode(Decoder& in) { bytes = in.Varint(); }

  std::uint64_t bytes = 0;
};

}  // namespace synod::storage
