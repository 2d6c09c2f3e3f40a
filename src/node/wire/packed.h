// The two messages that every instance needs, as plain varints. Protobuf would spend a sixth of an
// instance's time on their nested fields. docs/protocol.md gives the bytes.
#pragma once

#include <cstdint>
#include <string>

#include "base/coding.h"
#include "node/wire/envelope.h"

namespace synod {

// The first byte of each message in wire::Envelope::packed. The numbers are sent.
enum class PackedKind : std::uint8_t {
  kNotPacked = 0,  // Stands for the next of wire::Envelope::messages.
  kAccept = 1,
  kAccepted = 2,
};

// Appends `item`, or else kNotPacked, and returns which. An Accept's value is left to the caller.
PackedKind Pack(const Envelope::Item& item, std::string& out);

// The value that a packed Accept announces.
struct PackedValue {
  std::uint64_t size = 0;
  std::uint64_t digest = 0;
};

// Each reads what follows its kind into `item`. The Accept that is returned is the item's message.
Accept& UnpackAccept(Decoder& in, Envelope::Item& item, PackedValue& value);
void UnpackAccepted(Decoder& in, Envelope::Item& item);

}  // namespace synod
