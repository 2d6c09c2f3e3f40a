// What an entry means to a state machine. Versions, request ids and wake-ups are stored as entries
// under the library's own SMIDs, with the state machine's SMID inside the value.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "group/format/batch.h"
#include "group/format/request.h"
#include "group/format/versioned.h"
#include "group/format/wake_up.h"

namespace synod {

inline bool IsLibrarySmid(Smid smid) { return smid >= kResultsSmid && smid <= kVersionedSmid; }

// It has views into the entry's value.
struct UnwrappedEntry {
  Smid smid;
  std::string_view value;                  // Empty for a wake-up.
  std::optional<ClientRequest> request{};  // Null unless the proposal has a request id.
  std::uint64_t min_application_version = 0;
  bool wake_up = false;

  // A wrapper could not be parsed. `smid` and `value` are then that wrapper's own.
  bool malformed = false;
};

// Inline, so that a plain command costs only a comparison.
inline UnwrappedEntry Unwrap(const Entry& entry) {
  UnwrappedEntry out{entry.smid, entry.value};
  if (!IsLibrarySmid(out.smid)) return out;
  if (out.smid == kVersionedSmid) {
    const std::optional<VersionedValue> versioned = ParseVersioned(out.value);
    out.malformed = !versioned;
    if (versioned) {
      out.smid = versioned->smid;
      out.value = versioned->value;
      out.min_application_version = versioned->min_application_version;
    }
  }
  if (out.smid == kResultsSmid) {
    out.request = ParseRequest(out.value);
    out.malformed = !out.request;
    if (out.request) {
      out.smid = out.request->smid;
      out.value = out.request->value;
    }
  }
  if (out.smid == kWakeUpSmid) {
    const std::optional<Smid> woken = ParseWakeUp(out.value);
    out.malformed = !woken;
    if (woken) {
      out.smid = *woken;
      out.value = {};
      out.wake_up = true;
    }
  }
  return out;
}

}  // namespace synod
