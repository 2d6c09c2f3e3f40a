// Runs one client's commands so that they take effect, and are answered, in the order sent.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "holdings.h"
#include "kv/commands.h"
#include "kv/info.h"
#include "kv/outbox.h"
#include "kv/transaction.h"
#include "synod/pnode.h"

namespace kv {

// Commands run side by side only where the node keeps their order:
//  - Neighbouring writes to one group are proposed together, and execute in the order proposed.
//  - Neighbouring reads of single keys in one group become one, which sees one state.
// Any other command waits for all before it. Groups are independent, so another client could
// otherwise see the second of two writes without the first.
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
           std::chrono::milliseconds timeout)
      : owner_(owner), node_(node), holdings_(holdings), facts_(facts), timeout_(timeout) {}

  bool empty() const { return entries_.empty(); }
  bool full() const;

  // Whether the node has yet to call back.
  bool busy() const { return calls_in_flight_ > 0; }

  // The memory that it holds or has reserved.
  std::size_t bytes() const { return bytes_ + watches_.bytes(); }

  // The size of its records that the node is working on.
  std::size_t proposed_bytes() const { return proposed_bytes_; }

  void Add(Action action);

  // Moves the replies that are due to `outbox`, and starts whatever may start. It starts nothing
  // while `outbox` is full.
  void Advance(Outbox& outbox);

 private:
  struct Entry {
    Action action;
    std::size_t bytes = 0;                // With `room`.
    std::vector<synod::GroupId> homes{};  // The group of each of its keys.
    std::size_t room = 0;                 // Reserved for its reply.
    std::size_t outgrew = 0;              // The room that its last try found too small.
    std::size_t parts = 0;
    std::vector<synod::Result<synod::Receipt>> outcomes{};
    std::optional<std::string> reply{};
  };

  // Counts a call on the node, and makes its callback, which runs `finish` on the pipeline's
  // thread.
  template <typename T, typename Finish>
  synod::Function<void(synod::Result<T>)> Call(Finish finish);

  template <typename Finish>
  void Propose(synod::GroupId group, std::string_view record, std::uint64_t least_version,
               Finish finish);

  void Charge(Entry& entry, std::size_t bytes);

  // Gives the entry room up to `most`, unless it has some. False if it must wait for memory.
  bool ReserveRoom(Entry& entry, std::size_t most);

  // Gives back the room that was too small. False if it was already `most`.
  bool PrepareRetry(Entry& entry, std::size_t most);

  // Gives the first entry that has not started its reply.
  void Reply(std::string reply);

  // False if the first entry that has not started must wait.
  bool StartNext();
  bool StartWrite(Entry& entry);

  // These need all earlier entries to have ended. They call Reply at once or when the node has
  // answered, or else are called again.
  void StartAlone(Entry& entry);
  void StartMembers(synod::GroupId group);
  void StartWatch(Entry& entry);
  void StartExec(Entry& entry);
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
  std::chrono::milliseconds timeout_;

  std::deque<Entry> entries_;  // Callbacks point at entries, so it changes only at its ends.
  std::size_t bytes_ = 0;
  std::size_t started_ = 0;  // Any but a Write counts only once answered: it may be tried again.
  std::size_t calls_in_flight_ = 0;
  std::size_t proposed_bytes_ = 0;
  std::optional<synod::GroupId> writing_to_;  // Set if all calls in flight write to this group.
  bool last_reply_was_large_ = false;
  WatchSet watches_;
};

}  // namespace kv
