#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "group/group.h"
#include "node/event_hub.h"
#include "node/group_list.h"
#include "node/liveness.h"
#include "node/runtime.h"
#include "node/strand.h"
#include "storage/log.h"

namespace synod {

// Runs the protocol of all a node's groups, in rounds. A round takes everything that has arrived,
// gives each group concerned one turn, sends one frame to each peer and makes one append to the
// log. Batches form by themselves: whatever arrives during one round's sync shares the next.
class Loop final : private GroupHost {
 public:
  // The references must outlive the loop.
  Loop(const Options& options, const Runtime& runtime, Identity identity, Log& log,
       Notifier& notifier, EventHub& events, const Reporter& reporter);

  // Before Start, for each group in order.
  void AddGroup(Recovered recovered, StateMachines machines);
  void Start();

  // Any thread. Null for an unknown group.
  Group* Find(GroupId group) const;

  // Any thread, with no lock held: these may run a round.
  void OnFrame(NodeId via, Lane lane, Bytes frame);
  void OnSynced(Ticket ticket);
  void OnLogFailure(const Status& why);

  // Ends the rounds, gives up every group and tells the peers.
  void Halt();

 private:
  struct Inbox {
    struct Received {
      NodeId via;
      Envelope envelope;
    };
    struct PageRead {
      GroupId group;
      Page page;
    };

    std::vector<Received> received;
    std::size_t received_bytes = 0;
    std::vector<GroupId> woken;
    std::vector<PageRead> pages;
    Time timer{};  // When the latest timer that has fired was due.
  };
  struct PendingSync {
    Ticket ticket;
    GroupId group;
    std::uint64_t sync;
  };
  struct PageRequest {
    NodeId reader;
    EntryRange range;
  };

  void Wake(GroupId group) override;
  void WakeToPropose(GroupId group) override;
  void Send(GroupId group, NodeId to, GroupMessage message) override;
  void Apply(GroupId group, Output& output) override;
  void ReadPage(GroupId group, NodeId reader, InstanceId from, InstanceId last) override;
  bool MayPropose(GroupId group) override;
  void CountProposed(std::size_t bytes) override;
  std::uint64_t NextHeartbeat() const override { return liveness_.next_heartbeat(); }
  void AwaitHeartbeat(GroupId group, std::uint64_t heartbeat) override;
  void Publish(const Event& event) override { events_.Publish(event); }

  void Round(Inbox& inbox);
  void CheckDisk(Time now);
  void AllowProposals(Ticket synced);
  void TakeInbox(Inbox& inbox, Time now);
  void Deliver(Envelope& envelope);
  void TakeSyncs(Ticket synced);
  void RunGroups(Time now);
  void Write();
  void StartRead(const PageRequest& request);
  void SetTimer(Time now, Time due);
  void Touch(GroupId group) { runnable_.Add(group); }
  void Tick(GroupId group);

  const Runtime& runtime_;
  const Duration lease_;
  const Duration tick_interval_;
  const std::size_t queue_bytes_;  // The limit of the inbox, and of the log's backlog.
  Identity identity_;
  const Membership membership_;
  Log& log_;
  EventHub& events_;
  std::mt19937_64 random_;

  PostOffice post_;
  Support support_;
  Liveness liveness_;
  GroupContext context_;
  std::vector<std::unique_ptr<Group>> groups_;

  GroupList runnable_;
  GroupList ticking_;
  GroupList starved_;  // Those that wait for a round that allows proposals.
  GroupList awaiting_heartbeat_;
  std::vector<bool> tick_due_;
  std::vector<GroupId> ran_;
  Time next_tick_{};
  Time next_log_tick_{};
  Time timer_due_ = kNever;

  std::size_t allowance_ = 0;  // The bytes of proposals that this round still takes.
  bool proposed_ = false;
  bool disk_works_ = true;
  std::vector<Record> records_;
  std::size_t unwritten_syncs_ = 0;  // The last of syncs_, which have no ticket yet.
  std::deque<PendingSync> syncs_;
  std::vector<PageRequest> page_requests_;
  std::size_t pages_for_peers_ = 0;

  std::atomic<Ticket> synced_ = 0;
  std::atomic<Ticket> last_proposal_ = 0;  // No more are allowed until it is synced.
  std::atomic<bool> log_failed_ = false;
  std::atomic<bool> warned_of_frame_ = false;
  Strand<Inbox> strand_;
};

}  // namespace synod
