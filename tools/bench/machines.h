// The state machines that the nodes run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <utility>

#include "bench/ledger.h"
#include "synod/state_machine.h"

namespace bench {

enum class MachineKind : std::uint8_t {
  kInMemory,          // Keeps only a Ledger.
  kWithoutSnapshots,  // The same, but its log is never trimmed.
  kWithRecentValues,  // Also keeps its latest values in memory: Checkpoints::retain_bytes of them.
  kOnDisk,            // Keeps every value in a file.
};

// What a machine holds, and what it has done since its process started.
struct Audit {
  Ledger ledger;
  std::uint64_t state_bytes = 0;  // Of the values that it keeps, as is the hash of them all.
  std::uint64_t state_hash = 0;
  std::uint64_t executed = 0;
  std::uint64_t restores = 0;
  bool held = true;  // False if the node is no member of the group.
};

class Auditable {
 public:
  virtual ~Auditable() = default;
  virtual Audit TakeAudit() const = 0;
};

std::unique_ptr<synod::StateMachine> NewLedgerMachine(bool snapshots, std::size_t kept_bytes);

// Its files start with `prefix`. It throws if one fails, which stops its group.
std::unique_ptr<synod::StateMachine> NewFileMachine(const std::filesystem::path& prefix);

template <typename T>
T ValueOrThrow(synod::Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return std::move(result).value();
}

// The digest ties values to positions. This ties positions to the order of execution.
inline void Advance(synod::Position& last, synod::Position next) {
  if (next <= last) throw std::logic_error("a value was executed twice or out of order");
  last = next;
}

}  // namespace bench
