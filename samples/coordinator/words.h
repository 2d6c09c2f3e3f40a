// The four-letter words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "coordinator/host.h"

namespace coordinator {

enum class Mode : std::uint8_t { kNotServing, kStandalone, kLeader, kFollower, kObserver };

// Whether a connection's first bytes are four letters. No frame is that long.
bool StartsWithWord(std::string_view input);

// `address` is the client's.
std::string AnswerWord(std::string_view letters, std::string_view address, const Host& host,
                       Mode mode, std::size_t connections);

}  // namespace coordinator
