#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>

#include "group/env/concurrency_limiter.h"
#include "group/env/messenger.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/format/checkpoint_stream.h"

namespace synod {

// Sends a checkpoint to one peer at a time as it is written. Loop only.
class StreamSender {
 public:
  // `streams` bounds how many groups stream at once.
  StreamSender(GroupId group, const GroupSettings& settings, const Services& services,
               Scheduler& scheduler, const Messenger& messenger, ConcurrencyLimiter& streams);

  bool is_open() const { return stream_ != nullptr; }
  NodeId peer() const { return stream_->peer; }  // While it is open.
  bool SendsTo(NodeId node) const { return is_open() && peer() == node; }

  // The stream, if it still waits for its writer.
  std::shared_ptr<CheckpointStream> Unbegun() const;

  // Offers a new stream to `peer` once this group has its turn. Without a peer it gives that up.
  void Open(std::optional<NodeId> peer);

  // These two return false if the request is not for this stream to answer.
  bool OnCheckpointRequest(NodeId from);
  bool OnBlockRequest(NodeId from, const BlockRequest& request);

  // Sends the requested blocks that have been written. Returns the state from before that.
  CheckpointStream::State Feed();

  void Cancel();
  void Stop();

 private:
  struct Stream {
    NodeId peer;
    std::shared_ptr<CheckpointStream> blocks;
    std::set<std::uint64_t> requested{};  // Blocks that are asked for, and not yet written.
  };

  void Offer();

  const GroupId group_;
  const GroupSettings& settings_;
  const Services& services_;
  Scheduler& scheduler_;
  const Messenger& messenger_;
  ConcurrencyLimiter::Permit permit_;
  std::unique_ptr<Stream> stream_;
  std::uint64_t streams_opened_ = 0;
};

// How many of one peer's requests for blocks may wait for an answer.
inline constexpr std::size_t kMaxWaitingBlocks = 16;

}  // namespace synod
