// Linearizable reads of any group's shard, on any node.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

#include "holdings.h"
#include "registry/excerpt.h"
#include "registry/processors.h"
#include "synod/pnode.h"
#include "web/memory.h"

namespace registry {

// A member reads its own shard, and any other node an excerpt. Each call throws a Refusal if it
// fails. Thread-safe.
class ShardReader {
 public:
  ShardReader(synod::PNode& node, ServiceChanges& changes)
      : node_(node), changes_(changes), holdings_(node) {}

  // `cost` and `read` take the Shard, and look only at what the result of `scope` names. The first
  // gives the bytes that the second will copy. It may throw NeedsMemory.
  template <typename MakeScope, typename Cost, typename F>
  auto Read(synod::GroupId group, std::chrono::milliseconds timeout, web::MemoryShare& memory,
            MakeScope scope, Cost cost, F read) {
    const auto copy_out = [&](const Shard& shard) {
      return memory.TryAdd(cost(shard)) ? std::make_optional(read(shard)) : std::nullopt;
    };
    auto own = ReadOwn(group, {.timeout = timeout}, copy_out);
    auto copy = own ? *std::move(own) : copy_out(Fetch(group, scope(), timeout, &memory));
    if (!copy) throw web::NeedsMemory();
    return *std::move(copy);
  }

  // Nothing if this node is no member.
  template <typename F>
  auto ReadOwn(synod::GroupId group, const synod::ReadOptions& options, F read)
      -> std::optional<std::invoke_result_t<F&, Shard&>> {
    if (!holdings_.MayHold(group)) return std::nullopt;
    const auto visit = [&](const Processor& processor) { return read(processor.shard()); };
    auto result = node_.ReadWith<Processor>(group, kInstances, visit, options);
    if (holdings_.NoteIfAbsent(group, result.status())) return std::nullopt;
    return std::make_optional(web::Must(std::move(result)));
  }

  // Charges a large excerpt to `memory`, which may be null only if the scope is empty.
  Shard Fetch(synod::GroupId group, const Scope& scope, std::chrono::milliseconds timeout,
              web::MemoryShare* memory);

 private:
  synod::PNode& node_;
  ServiceChanges& changes_;
  samples::Holdings holdings_;
};

}  // namespace registry
