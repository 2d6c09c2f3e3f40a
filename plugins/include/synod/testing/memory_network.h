// Transports within one process, whose links a test can cut.
#pragma once

#include <cstdint>
#include <memory>

#include "synod/export.h"
#include "synod/transport.h"

namespace synod::testing {

// An address is any text that is not empty. Copies share the network. Thread-safe.
class SYNOD_EXPORT MemoryNetwork {
 public:
  // `seed` decides which frames are lost.
  explicit MemoryNetwork(std::uint64_t seed = 1);

  // Does the work of a TransportFactory. Each transport has one thread.
  Result<std::unique_ptr<Transport>> NewTransport(const TransportOptions& options) const;

  // Drops the frames from `from` to `to`, those on their way included. The sender is not told.
  void Cut(NodeId from, NodeId to) const;

  // Drops this share of all frames, from 0 to 1.
  void SetLoss(double share) const;

  // Undoes both.
  void Heal() const;

 private:
  struct Wires;
  class Endpoint;

  std::shared_ptr<Wires> wires_;
};

}  // namespace synod::testing
