#pragma once

#include <atomic>

#include "base/reporter.h"
#include "node/loop/loop_inbox.h"
#include "synod/transport.h"

namespace synod {

// Decodes the frames that the transport receives, on the transport's thread. Those for this node go
// to the loop, and those for another are relayed. Thread-safe.
class FrameReceiver {
 public:
  // The references must outlive it.
  FrameReceiver(NodeId self, Transport& transport, LoopInbox& inbox, const Reporter& reporter)
      : self_(self), transport_(transport), inbox_(inbox), reporter_(reporter) {}

  // `via` is the node that has passed it on, which need not be its sender.
  void OnFrame(NodeId via, Lane lane, Bytes frame);

 private:
  const NodeId self_;
  Transport& transport_;
  LoopInbox& inbox_;
  const Reporter& reporter_;
  std::atomic<bool> warned_ = false;  // Of a damaged frame.
};

}  // namespace synod
