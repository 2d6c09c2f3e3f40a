// The four-letter words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "coordinator/host.h"

namespace coordinator {

enum class Mode : std::uint8_t { kNotServing, kStandalone, kLeader, kFollower, kObserver };

// The cluster as one server sees it.
struct Overview {
  std::size_t voters = 0;
  std::size_t followers = 0;  // The other voters that it hears.
  std::size_t observers = 0;  // The same for observers.
  std::string conf{};         // The answer to that word.
};

// Whether a connection's first bytes are four letters. No frame is that long.
bool StartsWithWord(std::string_view input);

// `address` is the client's.
std::string AnswerWord(std::string_view letters, std::string_view address, const Host& host,
                       std::size_t connections);

}  // namespace coordinator
