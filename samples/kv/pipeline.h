// Runs one client's commands so that they take effect, and are answered, in the order sent.
#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kv/commands.h"
#include "kv/info.h"
#include "synod/pnode.h"

namespace kv {

// Commands run side by side only where the node keeps their order:
//  - Neighbouring writes to one group are proposed together, and execute in the order proposed.
//  - Neighbouring reads of single keys in one group become one, which sees one state.
// Any other command waits for all before it. Groups are independent, so another client could
// otherwise see the second of two writes without the first.
//
// All methods run on one thread.
class Pipeline {
 public:
  // Owns the pipeline, and is kept alive while the node works for it.
  class Owner {
   public:
    virtual ~Owner() = default;

    // Called on any thread. Later runs `task` on the pipeline's thread, and then Advance.
    virtual void Post(synod::Function<void()> task) = 0;
  };

  Pipeline(synod::PNode& node, const ServerFacts& facts, std::chrono::milliseconds timeout)
      : node_(node), facts_(facts), timeout_(timeout) {}

  bool empty() const { return entries_.empty(); }
  bool full() const;

  // False if the connection is to close after this request's reply.
  bool Add(const std::shared_ptr<Owner>& owner, const Request& request);
  void AddError(std::string_view message);

  // Appends the replies that are due to `output`, and starts whatever may start. It starts nothing
  // once `output` has `output_limit` bytes.
  void Advance(const std::shared_ptr<Owner>& owner, std::string& output, std::size_t output_limit);

 private:
  struct Entry {
    Action action;
    std::size_t bytes = 0;
    std::vector<synod::GroupId> homes{};  // Of its keys. Empty until they are known.
    std::size_t parts = 0;
    std::vector<synod::Result<synod::Receipt>> outcomes{};
    std::optional<std::string> reply{};
  };

  void Locate(const std::shared_ptr<Owner>& owner, Entry& entry);

  // False if the first entry that has not started must wait.
  bool StartNext(const std::shared_ptr<Owner>& owner);
  bool StartWrite(const std::shared_ptr<Owner>& owner, Entry& entry);
  void FinishWritePart(Entry& entry, synod::Result<synod::Receipt> outcome);
  void StartChange(const std::shared_ptr<Owner>& owner, Entry& entry);
  void StartGather(const std::shared_ptr<Owner>& owner, Entry& entry);
  void StartReads(const std::shared_ptr<Owner>& owner);
  void FinishReads(std::size_t count, synod::Result<std::vector<std::string>> replies);

  synod::PNode& node_;
  const ServerFacts& facts_;
  std::chrono::milliseconds timeout_;

  std::deque<Entry> entries_;  // Callbacks point at entries, so it changes only at its ends.
  std::size_t bytes_ = 0;
  std::size_t started_ = 0;  // A single read counts only once answered: it may be asked again.
  std::size_t calls_in_flight_ = 0;
  std::optional<synod::GroupId> writing_to_;  // Set if all calls in flight write to this group.
};

}  // namespace kv
