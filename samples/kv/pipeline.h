// Runs one client's commands in order, and answers them in the order sent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "holdings.h"
#include "kv/commands.h"
#include "kv/deadlines.h"
#include "kv/info.h"
#include "kv/order.h"
#include "kv/outbox.h"
#include "kv/transaction.h"
#include "synod/pnode.h"

namespace kv {

// Commands wait in lanes. Those of one lane run side by side only where the node keeps their order:
//  - Neighbouring writes to one group are proposed together, and execute in the order proposed.
//  - Neighbouring reads of single keys in one group become one, which sees one state.
// Any other command waits for all before it. Groups are independent, so another client could
// otherwise see the second of two writes without the first.
//
// With Order::kConnection all are in the common lane. With Order::kGroup, a read or write within
// one group is in that group's lane. Those lanes run side by side, but never beside the common one.
//
// A command starts only with room reserved for its reply. A read or EXEC first tries with little.
// If its reply outgrows that, it has had no effect, and runs again once it has got more.
//
// All methods run on one thread.
class Pipeline {
 public:
  // Enough for most replies.
  static constexpr std::size_t kLeastRoom = std::size_t{16} << 10;

  // Owns the pipeline, and is kept alive while the node works for it.
  class Owner : public std::enable_shared_from_this<Owner> {
   public:
    virtual ~Owner() = default;

    // Called on any thread. Later runs `task` on the pipeline's thread, and then Advance.
    virtual void Post(synod::Function<void()> task) = 0;

    // Whether bytes() may grow by `more`. After a refusal Advance is called when that has changed.
    virtual bool MayGrow(std::size_t more) = 0;

    // Whether `more` is there for the taking, and nobody else needs it.
    virtual bool CanSpare(std::size_t more) = 0;

    // Like MayGrow, for proposed_bytes().
    virtual bool MayPropose(std::size_t bytes) = 0;
  };

  Pipeline(Owner& owner, synod::PNode& node, samples::Holdings& holdings, const ServerFacts& facts,
           Deadlines& deadlines, Order order)
      : owner_(owner),
        node_(node),
        holdings_(holdings),
        facts_(facts),
        deadlines_(deadlines),
        order_(order) {}

  bool empty() const { return entries_.empty(); }
  bool full() const;

  // Whether the node has yet to call back.
  bool busy() const { return calls_in_flight_ > 0; }

  // The memory that it holds or has reserved.
  std::size_t bytes() const { return bytes_ + watches_.bytes(); }

  // The size of its records that the node is working on.
  std::size_t proposed_bytes() const { return proposed_bytes_; }

  // Whether it is too late for the oldest command to start.
  bool IsOverdue(Instant now) const;

  void Add(Action action, Protocol protocol, Instant arrival);

  // Moves the replies that are due to `outbox`, starts whatever may start, and refuses what has
  // waited too long. It does nothing while `outbox` is full.
  void Advance(Outbox& outbox);

 private:
  using LaneId = std::optional<synod::GroupId>;  // None for the common lane.

  struct Entry {
    Action action;
    Style style;
    Instant arrival;
    LaneId lane{};
    std::size_t bytes = 0;                // With `room`.
    std::vector<synod::GroupId> homes{};  // The group of each of its keys.
    std::size_t room = 0;                 // Reserved for its reply.
    std::size_t outgrew = 0;              // The room that its last try found too small.
    std::size_t parts = 0;
    std::vector<synod::Result<synod::Receipt>> outcomes{};
    std::optional<std::string> reply{};
  };

  struct Lane {
    // A Write leaves when it starts. Any other stays until it is answered: it may be tried again.
    std::deque<Entry*> waiting;
    std::size_t calls_in_flight = 0;
    bool first_is_running = false;
    std::optional<synod::GroupId> writing_to;  // Set if another write to this group may start.
  };

  Lane& LaneOf(const Entry& entry) { return lanes_.at(entry.lane); }
  Instant DeadlineOf(const Entry& entry) const { return deadlines_.For(entry.arrival); }

  // Counts a call on the node, and makes its callback, which runs `finish` on the pipeline's
  // thread.
  template <typename T, typename Finish>
  synod::Function<void(synod::Result<T>)> Call(Entry& entry, Finish finish);

  template <typename Finish>
  void Propose(Entry& entry, synod::GroupId group, std::string_view record,
               std::uint64_t min_application_version, Finish finish);

  void Charge(Entry& entry, std::size_t bytes);

  // Gives the entry room up to `most`, unless it has some. False if it must wait for memory.
  bool ReserveRoom(Entry& entry, std::size_t most);

  // Whether an earlier command of another lane has yet to be answered. The entry then takes only
  // memory that can be spared, since its reply can be freed only after that one has had its own.
  bool Overtakes(const Entry& entry) const { return entry.lane != entries_.front().lane; }
  bool CanSpareAhead(std::size_t room);

  // Gives back the room that was too small. False if it was already `most`.
  bool PrepareRetry(Entry& entry, std::size_t most);

  // From now on the entry holds only its reply.
  void Settle(Entry& entry, std::string reply);

  // The same for the first that waits in its lane, which it leaves.
  void Reply(Entry& entry, std::string reply);

  // Puts entries in their lanes, up to the first that must wait for other lanes to empty.
  void FillLanes();

  // These return false if they could do nothing.
  bool AdvanceLanes();
  bool StartNext(Lane& lane);
  bool StartWrite(Entry& entry, Lane& lane);

  // For a read whose reply may outgrow the entry's room, and which is then tried again.
  synod::Function<void(synod::Result<std::string>)> CallForReply(Entry& entry);

  void RefuseAsLate(Entry& entry);

  // These need all earlier entries of the lane to have ended. They call Reply at once or when the
  // node has answered, or else are called again.
  void StartAlone(Entry& entry);
  void StartMembers(Entry& entry, synod::GroupId group);
  void StartWatch(Entry& entry);
  void StartExec(Entry& entry);
  void StartScan(Entry& entry);
  void StartGather(Entry& entry);
  void StartReads(Entry& first);

  // Replaces the Info steps with their Answers. False if it must wait for memory.
  bool AnswerInfoSteps(Entry& entry);

  // The one group of the entry's keys and the watched ones. Nothing if they are in several.
  std::optional<synod::GroupId> GroupOfTransaction(const Entry& entry) const;

  Owner& owner_;
  synod::PNode& node_;
  samples::Holdings& holdings_;
  const ServerFacts& facts_;
  Deadlines& deadlines_;
  const Order order_;

  std::deque<Entry> entries_;  // Lanes and callbacks point at them, so it changes only at its ends.
  std::deque<Entry*> outside_;    // Those that have yet to enter their lanes.
  std::map<LaneId, Lane> lanes_;  // Those that have work.
  std::size_t bytes_ = 0;
  std::size_t calls_in_flight_ = 0;
  std::size_t proposed_bytes_ = 0;
  bool last_reply_was_large_ = false;
  WatchSet watches_;
};

}  // namespace kv
