#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "group/catchup/checkpoint_sink.h"
#include "group/checkpoint/checkpointer.h"
#include "group/env/host.h"
#include "group/repair/rebuilder.h"
#include "instance/instance.h"

namespace synod {

// Pulls a checkpoint from a peer when the log that this replica lacks is trimmed everywhere, or
// the Rebuilder wants one, and installs it. Nothing changes until the whole of it is verified and
// durable. Loop only.
class CheckpointReceiver {
 public:
  CheckpointReceiver(GroupId group, GroupContext& context, Instance& instance,
                     Checkpointer& checkpointer, Rebuilder& rebuilder, bool has_files);

  void OnOffer(NodeId from, const CheckpointOffer& offer, Time now);
  void OnBlock(NodeId from, const BlockReply& reply, Time now);
  bool Advance(Time now);  // True if it needs ticks.
  void Stop();

  // The state machines should stay where they are, or the checkpoint would be behind them.
  bool holds_state() const {
    return (transfer_ && rebuilder_.at_least() != 0) || checkpointer_.adopting();
  }

 private:
  struct Request {
    Time repeat_at;
    int repeats = 0;
    bool answered = false;  // It is being written.
  };
  struct Transfer {
    NodeId source;
    Time heard_at;
    Time began = heard_at;
    Time ask_at{};            // For an offer, or later only to keep the offer standing.
    std::uint64_t offer = 0;  // Names the checkpoint or the stream, once there is one.
    std::uint64_t block_bytes = 0;
    std::shared_ptr<const Checkpoint> checkpoint{};  // Null during a stream.
    std::shared_ptr<CheckpointSink> sink{};
    bool pulling = false;
    std::uint64_t next_block = 0;
    std::map<std::uint64_t, Request> requests{};

    BlockRequest RequestFor(std::uint64_t block) const {
      if (checkpoint) return {offer, block};
      return {offer, block, requests.empty() ? next_block : requests.begin()->first};
    }
  };

  // Runs `work` on the disk's thread, and then `done` here unless the transfer has ended.
  void OnDisk(Function<Result<std::uint64_t>(CheckpointSink&)> work,
              Function<void(Transfer&, std::uint64_t)> done);
  NodeId Source() const;
  bool IsUseful(const Checkpoint& checkpoint) const;
  void KeepFiles();
  void OnStream(const CheckpointOffer& offer);
  bool HasBetterSource(NodeId source) const;
  void Drive(Transfer& transfer, Time now);
  void RequestBlocks(Transfer& transfer, Time now);
  void Finish(Transfer& transfer);
  void Install(const std::shared_ptr<const Checkpoint>& checkpoint);
  void Abandon(const Status& why, bool blame_source);
  void DiscardFiles();

  const GroupId group_;
  GroupContext& context_;
  Instance& instance_;
  Checkpointer& checkpointer_;
  Rebuilder& rebuilder_;
  ConcurrencyLimiter::Permit pass_;
  const Time peers_met_at_;
  bool chose_early_ = false;
  std::unique_ptr<Transfer> transfer_;
  std::shared_ptr<std::atomic<bool>> keep_files_;  // Calls off the removals of the last files.
  Time retry_at_{};
  int waits_given_up_ = 0;
  // An unfinished one is kept while the mark stays here, and while the rebuild for which it came
  // lasts.
  std::optional<InstanceId> files_useful_at_;
  bool files_for_rebuild_ = false;
};

}  // namespace synod
