// A proposal with a request id, as the log holds it. docs/log-format.md gives the bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "base/wall_time.h"
#include "synod/types.h"

namespace synod {

// The library's own SMID, drawn at random so that no program has used it. An entry under it holds a
// ClientRequest, and a checkpoint has the ResultTable under it. Release 1.0 has no state machine
// with this SMID, and so stops at either instead of misreading it.
inline constexpr Smid kResultsSmid{0x6b1d'93c4'e7a2'58f1};

struct ClientRequest {
  Smid smid;
  std::string_view id;
  Duration keep{};  // These two are as in RequestIds on the node of the call.
  std::uint64_t max_bytes = 0;
  std::optional<WallTime> first_tried{};
  std::string_view value{};
};

std::string EncodeRequest(const ClientRequest& request);

// Null if it is malformed. It has views into `bytes`.
std::optional<ClientRequest> ParseRequest(std::string_view bytes);

}  // namespace synod
