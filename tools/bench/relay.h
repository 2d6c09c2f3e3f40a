// Distance on loopback.
#pragma once

#include <chrono>

#include "bench/port.h"

namespace bench {

// Joins each connection made to `front` to one with `back`, and holds every byte for `delay` in
// either direction. It runs until its process ends.
[[noreturn]] void RunRelay(const Port& front, const Port& back, std::chrono::nanoseconds delay);

}  // namespace bench
