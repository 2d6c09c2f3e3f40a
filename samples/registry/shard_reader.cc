#include "registry/shard_reader.h"

#include <algorithm>
#include <string>

namespace registry {
namespace {

// What a request may fetch without a charge. It holds a service of a few instances.
constexpr std::size_t kFreeExcerptBytes = web::MemoryShare::kAllowanceBytes;

}  // namespace

// The room grows by a quarter at least, so a service that grows meanwhile cannot keep it asking.
Shard ShardReader::Fetch(synod::GroupId group, const Scope& scope,
                         std::chrono::milliseconds timeout, web::MemoryShare* memory) {
  const web::Clock::time_point deadline = web::Clock::now() + timeout;
  Shard shard{changes_};
  for (std::size_t room = kFreeExcerptBytes;;) {
    const auto left = std::max(deadline - web::Clock::now(), web::Clock::duration(1));
    const std::string answer =
        web::Must(node_.Read(group, kInstances, EncodeScope(scope, room), {.timeout = left}));
    const std::size_t needed = LoadExcerpt(answer, shard);
    if (needed == 0) return shard;
    const std::size_t more = needed + needed / 4 - room;
    memory->Add(more);
    room += more;
  }
}

}  // namespace registry
