#pragma once

#include <cstddef>

namespace synod {

// Starts loading all of `object` into the cache. With many groups each group is cold when its turn
// comes, and misses cost far less side by side than one after another.
template <typename T>
void Prefetch(const T& object) {
  constexpr std::size_t kCacheLineBytes = 64;
  for (std::size_t offset = 0; offset < sizeof(T); offset += kCacheLineBytes) {
    __builtin_prefetch(reinterpret_cast<const char*>(&object) + offset);
  }
}

}  // namespace synod
