#include "node/peers/frame_sender.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/check.h"
#include "node/wire/wire.h"

namespace synod {

FrameSender::FrameSender(Transport& transport, Executor& executor, std::size_t inline_bytes,
                         std::size_t max_bytes)
    : transport_(transport),
      inline_bytes_(inline_bytes),
      max_bytes_(max_bytes),
      strand_(executor, /*inline_rounds=*/0, [this](Queued& queued) { SendQueued(queued); }) {}

// A short queue is only work in progress, and says nothing about the way to any peer.
std::size_t FrameSender::Backlog(NodeId to) const {
  const std::size_t queued = queued_bytes_;
  return transport_.Backlog(to) + (queued >= max_bytes_ / 4 ? queued : 0);
}

void FrameSender::SendData(std::vector<Envelope>& envelopes, std::size_t bytes) {
  if (envelopes.empty()) return;
  SYNOD_CHECK(bytes > 0);
  if (bytes < inline_bytes_ && queued_bytes_ == 0) {
    for (const Envelope& envelope : envelopes) Send(Lane::kData, envelope);
  } else if (queued_bytes_ < max_bytes_) {
    queued_bytes_ += bytes;
    strand_.Add([&](Queued& queued) {
      std::ranges::move(envelopes, std::back_inserter(queued.envelopes));
      queued.bytes += bytes;
      return true;
    });
  }
  envelopes.clear();
}

void FrameSender::SendQueued(Queued& queued) {
  for (Envelope& envelope : queued.envelopes) Send(Lane::kData, std::exchange(envelope, {}));
  queued.envelopes.clear();
  queued_bytes_ -= std::exchange(queued.bytes, 0);
}

void FrameSender::Send(Lane lane, const Envelope& envelope) {
  const NodeId first = envelope.relays.empty() ? envelope.to : envelope.relays.front();
  transport_.Send(first, lane, EncodeFrame(envelope));
}

}  // namespace synod
