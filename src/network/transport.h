// How nodes reach each other. A transport carries frames of bytes and knows nothing of their
// meaning.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "synod/function.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// Each lane has a connection of its own, so that heartbeats never queue behind values.
enum class Lane : std::uint8_t { kControl, kData };

// Larger frames are neither sent nor received.
inline constexpr std::size_t kMaxControlFrameBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxDataFrameBytes = std::size_t{80} << 20;

// The most nodes that a cluster can have.
inline constexpr std::size_t kMaxNodes = 256;

// Frames may be lost, late, repeated or reordered, but arrive whole. Thread-safe.
class Transport {
 public:
  // Called one at a time, with no lock held, so it may call Send. It must not block.
  using Receiver = Function<void(NodeId from, Lane lane, Bytes frame)>;

  virtual ~Transport() = default;

  // Starts connecting and delivering. Called at most once.
  virtual void Start(Receiver receiver) = 0;

  // Says where `peer` is, in place of any earlier address. The empty address forgets the peer.
  // Frames are received from any node of the cluster, and sent only to those with an address.
  // Never blocks. A malformed address is logged and ignored.
  virtual void SetAddress(NodeId peer, std::string address) = 0;

  // Sends `pieces`, joined, as one frame. Never blocks. False if the frame was dropped at once:
  // there is no connection, or its queue is full.
  virtual bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) = 0;

  // The bytes that wait in the data lane's queue for `to`. Cheap.
  virtual std::size_t Backlog(NodeId to) const = 0;

  // Closes the port and every connection, waiting for no peer. No call of the receiver follows,
  // and later frames are dropped. Not from the receiver. Stopping twice is harmless.
  virtual void Stop() = 0;
};

}  // namespace synod
