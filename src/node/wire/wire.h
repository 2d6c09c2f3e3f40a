// Envelopes as bytes. A frame is the size (4 bytes) and XXH3 hash (8 bytes) of a wire::Envelope,
// that envelope, and then its values, which Protobuf would otherwise copy.
#pragma once

#include <optional>
#include <vector>

#include "base/bytes.h"
#include "node/wire/envelope.h"

namespace synod {

// The pieces of one frame. Large values are shared, not copied.
std::vector<Bytes> EncodeFrame(const Envelope& envelope);

// Null if the frame is malformed or fails a checksum. A value that is most of the frame
// shares its buffer.
std::optional<Envelope> DecodeFrame(const Bytes& frame);

}  // namespace synod
