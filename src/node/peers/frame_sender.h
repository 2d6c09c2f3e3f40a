#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "base/runtime.h"
#include "base/strand.h"
#include "node/wire/envelope.h"
#include "synod/transport.h"

namespace synod {

// Encodes envelopes and gives them to the transport. A round's data frames go through an executor
// if they are large, since their copying would keep the loop from its next round, and the round's
// thread from the disk. Data frames stay in order. Loop only.
class FrameSender {
 public:
  // Data of less than `inline_bytes` costs less than waking the executor. Data is dropped while
  // `max_bytes` are queued. The references must outlive the sender.
  FrameSender(Transport& transport, Executor& executor, std::size_t inline_bytes,
              std::size_t max_bytes);

  // As Transport::Backlog.
  std::size_t Backlog(NodeId to) const;

  // At once.
  void SendControl(const Envelope& envelope) { Send(Lane::kControl, envelope); }

  // Empties `envelopes`, which take about `bytes`.
  void SendData(std::vector<Envelope>& envelopes, std::size_t bytes);

  // Drops what is queued. The transport is not called from the executor after this.
  void Halt() { strand_.Halt(); }

 private:
  struct Queued {
    std::vector<Envelope> envelopes;
    std::size_t bytes = 0;
  };

  void Send(Lane lane, const Envelope& envelope);
  void SendQueued(Queued& queued);

  Transport& transport_;
  const std::size_t inline_bytes_;
  const std::size_t max_bytes_;
  std::atomic<std::size_t> queued_bytes_ = 0;  // Zero only once the transport has all of them.
  Strand<Queued> strand_;
};

}  // namespace synod
