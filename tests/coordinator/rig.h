// Servers around a scripted log, on one thread. Nothing is chosen, and no time passes, until the
// test says so.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "coordinator/service.h"
#include "support/items.h"
#include "support/parts.h"

namespace coordinator::test {

constexpr milliseconds kTick{2000};
constexpr milliseconds kTimeout{6000};

using synod::test::Items;
using synod::test::Parts;

struct World {
  Clock::time_point now{};
  std::int64_t start_ms = 1000;  // A command's time is this plus its place in the log.
  synod::Term term{1};
  std::vector<std::string> log;
};

class Site final : public Cluster, public synod::Logger {
 public:
  struct Pending {
    std::string value;
    synod::ProposeCallback done;
    std::optional<synod::Term> if_term;
    std::uint64_t min_application_version = 0;
  };

  explicit Site(World& world, ClientPolicy policy = {})
      : service(*this, *this, {2 * kTick, 20 * kTick}, kTick, std::move(policy)), world_(world) {}

  void Propose(std::string_view value, synod::ProposeCallback done,
               const synod::ProposeOptions& options) override {
    if (refuses) return done(synod::Status(synod::StatusCode::kOverBudget, "refused"));
    pending.push_back(
        {std::string(value), std::move(done), options.if_term, options.min_application_version});
  }
  void CatchUp(synod::Function<void()> done) override {
    holds_reads ? held_reads.push_back(std::move(done)) : done();
  }
  std::optional<synod::Term> LedTerm() const override { return leads; }
  std::optional<synod::NodeId> MemberBelow(std::uint64_t) const override { return old_member; }
  Overview overview() const override { return {.conf = "clientPort=1\n"}; }
  Mode mode() const override {
    return !serving ? Mode::kNotServing : leads ? Mode::kLeader : Mode::kFollower;
  }
  Clock::time_point Now() const override { return world_.now; }
  void Log(synod::LogLevel, std::string_view message) override { (logged += message) += '\n'; }

  // Returns the result of the last command.
  std::string ExecuteAll() {
    std::string result;
    for (; executed < world_.log.size(); ++executed) {
      result =
          service.Execute(world_.log[executed], {world_.start_ms + executed, executed}).value();
    }
    return result;
  }

  // These end its oldest proposal.
  void Choose() {
    Pending oldest = TakeOldest();
    if (oldest.if_term.value_or(world_.term) != world_.term) {
      return oldest.done(synod::Status(synod::StatusCode::kTermChanged, "a new term"));
    }
    world_.log.push_back(oldest.value);
    oldest.done(synod::Receipt{ExecuteAll(), {}, world_.term});
  }
  void Lose() {
    TakeOldest().done(synod::Status::OutcomeUnknown(synod::StatusCode::kDeadlineExceeded, "lost"));
  }

  void Settle() {
    while (!pending.empty()) Choose();
    ExecuteAll();
  }

  Pending TakeOldest() {
    Pending oldest = std::move(pending.at(0));
    pending.pop_front();
    return oldest;
  }

  std::deque<Pending> pending;
  std::optional<synod::Term> leads;
  std::optional<synod::NodeId> old_member;
  bool serving = true;
  bool refuses = false;
  bool holds_reads = false;
  std::deque<synod::Function<void()>> held_reads;
  std::uint32_t executed = 0;
  std::string logged;
  Service service;

 private:
  World& world_;
};

// A socket. It comes by only when woken or after a read or write, as the real one does.
class Socket {
 public:
  explicit Socket(Site& site, std::string address = "127.0.0.1")
      : site_(site), id_(site.service.Open(std::move(address), [this] { woken_ = true; })) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() {
    if (!ended_) site_.service.Close(id_);
  }

  void Write(std::string_view bytes) {
    unread += bytes;
    Pump();
  }

  void Pump() {
    while (!ended_ && (std::exchange(woken_, false) || (wants_input_ && !unread.empty()))) {
      const std::string input = wants_input_ ? unread.substr(0, read_bytes) : "";
      unread.erase(0, input.size());
      const Turn turn = site_.service.Exchange(id_, input, !blocked_);
      received += turn.output;
      woken_ = woken_ || !turn.output.empty();
      blocked_ = blocked_ || (stalls_in_write && !turn.output.empty());
      wants_input_ = turn.wants_input;
      ended_ = turn.ended;
      if (ended_) site_.service.Close(id_);
    }
  }

  // While it is blocked, its client reads nothing.
  void Block(bool blocked) {
    woken_ = woken_ || !blocked;
    blocked_ = blocked;
    Pump();
  }

  bool Ended() {
    Pump();
    return ended_;
  }

  bool stalls_in_write = false;  // It takes the next output, and is then blocked.
  std::size_t read_bytes = 65536;
  std::string unread;  // By the server.
  std::string received;

 private:
  Site& site_;
  bool woken_ = false;
  bool wants_input_ = true;
  bool blocked_ = false;
  bool ended_ = false;
  const ClientId id_;
};

}  // namespace coordinator::test
