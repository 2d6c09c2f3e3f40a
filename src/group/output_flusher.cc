#include "group/output_flusher.h"

#include <utility>

namespace synod {

void OutputFlusher::Flush(InstanceId stored) {
  Store(output_, stored);
  for (Output::Outgoing& outgoing : output_.messages) {
    messenger_.Send(outgoing.to, std::move(outgoing.message));
  }
  output_.Clear();
}

void OutputFlusher::FlushWhileStopped() {
  Output kept;
  kept.sync = output_.membership ? output_.sync : 0;
  kept.membership = std::move(output_.membership);
  kept.release = output_.release;
  output_.Clear();
  Store(kept, /*stored=*/0);
}

// The withdrawals come before any message. Otherwise the old master could count a later lease grant
// from this node, which has promised a rival by then.
void OutputFlusher::Store(Output& output, InstanceId stored) {
  for (const NodeId master : output.withdrawals) heartbeats_.Withdraw(master);
  if (output.release) heartbeats_.AnnounceRelease(group_, *output.release, output.successor);
  log_.SaveOutput(group_, output, stored);
}

}  // namespace synod
