#include "node/loop/frame_receiver.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "node/wire/wire.h"

namespace synod {

void FrameReceiver::OnFrame(NodeId via, Lane lane, Bytes frame) {
  std::optional<Envelope> envelope = DecodeFrame(frame);
  if (!envelope) {
    if (!warned_.exchange(true)) reporter_.Warning("dropping damaged frames from node ", via);
    return;
  }
  if (envelope->to == self_) return inbox_.OnEnvelope(*std::move(envelope), lane, frame.size());

  // Only this node's first place among the relays counts, so that no frame can go round in circles.
  const std::vector<NodeId>& relays = envelope->relays;
  const auto here = std::ranges::find(relays, self_);
  if (here != relays.end() && via == (here == relays.begin() ? envelope->from : here[-1])) {
    // Rare: a frame is relayed.
    transport_.Send(here + 1 == relays.end() ? envelope->to : here[1], lane, {std::move(frame)});
  }
}

}  // namespace synod
