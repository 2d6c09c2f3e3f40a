#include "bench/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace bench {
namespace {

bool counting = false;
std::atomic<std::uint64_t> allocations = 0;

}  // namespace

void StartCountingAllocations() { counting = true; }

std::uint64_t CountedAllocations() { return allocations; }

}  // namespace bench

// The standard library's other forms call these, but for those of over-aligned types. A sanitizer
// replaces all forms, and must keep them.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(*-no-malloc)
[[gnu::noinline]] void* operator new(std::size_t size) {
  if (bench::counting) bench::allocations.fetch_add(1, std::memory_order_relaxed);
  if (void* memory = std::malloc(size == 0 ? 1 : size)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }

[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc)
#endif
