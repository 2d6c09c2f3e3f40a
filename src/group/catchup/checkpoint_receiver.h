#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "base/backoff.h"
#include "group/catchup/checkpoint_sink.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/env/concurrency_limiter.h"
#include "group/env/disk_usage.h"
#include "group/env/limiters.h"
#include "group/env/messenger.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/env/throttle.h"
#include "group/repair/rebuilder.h"
#include "instance/instance.h"

namespace synod {

// Pulls a checkpoint from a peer when the log that this replica lacks is trimmed everywhere, or
// the Rebuilder wants one, and installs it. Nothing changes until the whole of it is verified and
// durable. Loop only.
class CheckpointReceiver {
 public:
  // `limiters` bound how many groups receive at once, and how fast. `has_files` says
  // that an earlier start has left part of a checkpoint. `started` is when the group was made.
  CheckpointReceiver(GroupId group, const GroupSettings& settings, const Services& services,
                     Scheduler& scheduler, const Messenger& messenger, const DiskUsage& disk,
                     Limiters& limiters, Instance& instance, CheckpointStore& store,
                     Rebuilder& rebuilder, bool has_files, Time started);

  void OnOffer(NodeId from, const CheckpointOffer& offer, Time now);
  void OnBlock(NodeId from, const BlockReply& reply, Time now);
  bool Advance(Time now);  // True if it needs ticks.
  void Stop();

  // Whether the state machines should stay where they are, or the checkpoint would be behind them.
  bool holds_state() const {
    return (transfer_ && rebuilder_.at_least() != 0) || store_.adopting();
  }

 private:
  struct Request {  // For one block.
    Time repeat_at;
    Backoff backoff;
    bool answered = false;  // The block is being written.
  };

  struct Transfer {
    // Each is followed by the next. A stream ends with an offer, which leads back to kOpening, and
    // an offer that no longer stands leads back to kAsking.
    enum class Stage : std::uint8_t {
      kAsking,   // For an offer. There is no sink yet.
      kOpening,  // The sink prepares the directory.
      kPulling,  // Blocks are requested and written.
      kSealing,  // The sink makes the checkpoint durable.
    };

    NodeId source;
    Time heard_at;
    Time began = heard_at;
    Stage stage = Stage::kAsking;
    Time ask_at{};            // For an offer, or later only to keep the offer standing.
    std::uint64_t offer = 0;  // Names the checkpoint or the stream, once there is one.
    std::uint64_t block_bytes = 0;
    std::shared_ptr<const Checkpoint> checkpoint{};  // Null during a stream.
    std::shared_ptr<CheckpointSink> sink{};
    std::uint64_t next_block = 0;
    std::map<std::uint64_t, Request> requests{};

    BlockRequest RequestFor(std::uint64_t block) const {
      if (checkpoint) return {offer, block};
      return {offer, block, requests.empty() ? next_block : requests.begin()->first};
    }
  };

  // The files of an unfinished transfer, from which a later one can resume.
  struct PartialFiles {
    InstanceId chosen;  // They are kept while the chosen mark stays here,
    bool for_rebuild;   // and, if they came for a rebuild, while that lasts.
  };

  // Runs `work` on the disk's thread, and then `done` here unless the transfer has ended.
  void OnDisk(Function<Result<std::uint64_t>(CheckpointSink&)> work,
              Function<void(Transfer&, std::uint64_t)> done);
  NodeId Source() const;
  bool IsUseful(const Checkpoint& checkpoint) const;
  bool AreFilesStale() const;
  void KeepFiles();
  void OnStream(const CheckpointOffer& offer);
  bool HasBetterSource(NodeId source) const;
  void Drive(Transfer& transfer, Time now);
  void RequestBlocks(Transfer& transfer, Time now);
  static void BeginPulling(Transfer& transfer);
  void Finish(Transfer& transfer);
  void Install(const std::shared_ptr<const Checkpoint>& checkpoint);
  void Abandon(const Status& why, bool blame_source);
  void DiscardFiles();

  const GroupId group_;
  const GroupSettings& settings_;
  const Services& services_;
  Scheduler& scheduler_;
  const Messenger& messenger_;
  const DiskUsage& disk_;
  Throttle& throttle_;
  NodeId& stalled_source_;
  Instance& instance_;
  CheckpointStore& store_;
  Rebuilder& rebuilder_;
  ConcurrencyLimiter::Permit permit_;
  const Time peers_met_at_;   // By then a node that has just started knows which peers are up.
  bool chose_early_ = false;  // The learner chose its source before that.
  NodeId avoided_{};          // The stalled source that this group has last turned away from.
  std::unique_ptr<Transfer> transfer_;
  Time retry_at_{};
  Backoff preparation_;  // Its last() is how long a source may take to make an offer.
  std::optional<PartialFiles> files_;
  std::shared_ptr<std::atomic<bool>> call_off_removal_;  // Of the files that were last discarded.
};

}  // namespace synod
