#include "bench/libraft/node.h"

#include <unistd.h>
#include <uv.h>

extern "C" {
#include <raft.h>
#include <raft/uv.h>
}

#include <cstring>
#include <deque>
#include <filesystem>
#include <iostream>
#include <span>

#include "bench/clock.h"
#include "bench/histogram.h"
#include "bench/values.h"

namespace bench {
namespace {

constexpr unsigned kEagerElectionMs = 300;
constexpr unsigned kTunedSnapshotEntries = 500'000;
constexpr unsigned kTunedTrailingEntries = 100'000;

// Follows the last value. No value is so, because their tags start at 1.
constexpr std::string_view kEndMark{"\0\0\0\0\0\0\0\0", kTagBytes};

// An exception cannot pass through C.
void CheckRaft(int status, const char* what) {
  if (status == 0) return;
  std::cerr << "libraft: " << what << ": " << raft_strerror(status) << '\n';
  _exit(1);
}

raft_buffer RaftCopy(const void* bytes, std::size_t size) {
  return {std::memcpy(raft_malloc(size), bytes, size), size};
}

void PrintLedger(const Ledger& ledger) {
  std::cout << ledger.count << " values with digest " << ledger.digest << '\n' << std::flush;
}

class RaftNode {
 public:
  RaftNode(const RaftRun& run, std::size_t node)
      : run_(run), values_(synod::NodeId{1}, 0, RandomBytes(run.value_bytes)) {
    const std::string directory = run.directory + '/' + std::to_string(node);
    std::filesystem::create_directory(directory);
    SetUpMachine();
    CheckRaft(raft_uv_tcp_init(&transport_, uv_default_loop()), "raft_uv_tcp_init");
    CheckRaft(raft_uv_init(&io_, uv_default_loop(), directory.c_str(), &transport_),
              "raft_uv_init");
    CheckRaft(raft_init(&raft_, &io_, &machine_, node + 1, run.addresses[node].c_str()),
              "raft_init");
    Bootstrap();
    if (run.tuned) {
      raft_set_snapshot_threshold(&raft_, kTunedSnapshotEntries);
      raft_set_snapshot_trailing(&raft_, kTunedTrailingEntries);
    }
    if (node == 0) SeekLead();
    CheckRaft(raft_start(&raft_), "raft_start");
  }

 private:
  enum class Phase : std::uint8_t { kElecting, kSettling, kLoading, kEnded };

  struct State {
    Ledger ledger;
    bool ended = false;
  };

  static RaftNode& Self(void* data) { return *static_cast<RaftNode*>(data); }

  void SetUpMachine() {
    machine_.version = 1;
    machine_.data = this;
    machine_.apply = [](raft_fsm* machine, const raft_buffer* value, void** result) {
      *result = nullptr;
      Self(machine->data).Execute({static_cast<const char*>(value->base), value->len});
      return 0;
    };
    machine_.snapshot = [](raft_fsm* machine, raft_buffer** buffers, unsigned* count) {
      *buffers = static_cast<raft_buffer*>(raft_malloc(sizeof(raft_buffer)));
      **buffers = RaftCopy(&Self(machine->data).state_, sizeof(State));
      *count = 1;
      return 0;
    };
    machine_.restore = [](raft_fsm* machine, raft_buffer* buffer) {
      State& state = Self(machine->data).state_;
      std::memcpy(&state, buffer->base, sizeof state);
      raft_free(buffer->base);
      if (state.ended) PrintLedger(state.ledger);
      return 0;
    };
  }

  void Bootstrap() {
    raft_configuration voters{};
    raft_configuration_init(&voters);
    for (std::size_t i = 0; i < run_.addresses.size(); ++i) {
      CheckRaft(raft_configuration_add(&voters, i + 1, run_.addresses[i].c_str(), RAFT_VOTER),
                "raft_configuration_add");
    }
    CheckRaft(raft_bootstrap(&raft_, &voters), "raft_bootstrap");
    raft_configuration_close(&voters);
  }

  // It stands before the others do, and has the default timeout again once it leads.
  void SeekLead() {
    default_election_ms_ = raft_.election_timeout;
    raft_set_election_timeout(&raft_, kEagerElectionMs);
    raft_uv_set_connect_retry_delay(&io_, kEagerElectionMs / 10);
    uv_prepare_init(uv_default_loop(), &turn_);
    turn_.data = this;
    uv_prepare_start(&turn_, [](uv_prepare_t* turn) { Self(turn->data).TakeTurn(); });
  }

  // Just before the loop waits.
  void TakeTurn() {
    if (phase_ == Phase::kElecting && raft_state(&raft_) == RAFT_LEADER) Settle();
    if (phase_ != Phase::kLoading) return;
    if (Clock::now() < began_ + run_.duration) return Refill();
    if (in_flight_.empty()) Finish();
  }

  // The load begins once a first entry is committed.
  void Settle() {
    phase_ = Phase::kSettling;
    raft_set_election_timeout(&raft_, default_election_ms_);
    barrier_.data = this;
    const auto begin = [](struct raft_barrier* barrier, int status) {
      CheckRaft(status, "the barrier failed");
      Self(barrier->data).phase_ = Phase::kLoading;
      Self(barrier->data).began_ = Clock::now();
    };
    CheckRaft(raft_barrier(&raft_, &barrier_, begin), "raft_barrier");
  }

  void Refill() {
    std::vector<raft_buffer> batch;
    while (in_flight_.size() < run_.callers) {
      const std::string_view value = values_.Next();
      proposed_.Add({proposed_.count}, value);
      in_flight_.push_back(Clock::now());
      const raft_buffer buffer = RaftCopy(value.data(), value.size());
      if (run_.tuned) {
        batch.push_back(buffer);
      } else {
        Propose({&buffer, 1});
      }
    }
    if (!batch.empty()) Propose(batch);
  }

  // libraft calls back once for a batch, at its first value. So Execute is what ends a call.
  void Propose(std::span<const raft_buffer> values) {
    struct raft_apply& request = requests_.emplace_back();
    request.data = this;
    const auto done = [](struct raft_apply* ended, int status, void* /*result*/) {
      CheckRaft(status, "a proposal failed");
      Self(ended->data).requests_.pop_front();
    };
    CheckRaft(raft_apply(&raft_, &request, values.data(), values.size(), done), "raft_apply");
  }

  void Execute(std::string_view value) {
    if (value == kEndMark) {
      state_.ended = true;
      return PrintLedger(state_.ledger);
    }
    state_.ledger.Add({state_.ledger.count}, value);
    if (in_flight_.empty()) return;
    latencies_.Add(Clock::now() - in_flight_.front());
    in_flight_.pop_front();
  }

  void Finish() {
    phase_ = Phase::kEnded;
    const double per_second = static_cast<double>(proposed_.count) / SecondsSince(began_);
    PrintLedger(proposed_);
    std::cout << std::fixed << "{\"per_second\": " << per_second
              << ", \"p50_us\": " << latencies_.Percentile(50)
              << ", \"p99_us\": " << latencies_.Percentile(99) << "}\n"
              << std::flush;
    const raft_buffer mark = RaftCopy(kEndMark.data(), kEndMark.size());
    Propose({&mark, 1});
  }

  const RaftRun& run_;
  raft_uv_transport transport_{};
  raft_io io_{};
  raft_fsm machine_{};
  raft raft_{};
  State state_;

  // The rest serves only the leader.
  Phase phase_ = Phase::kElecting;
  unsigned default_election_ms_ = 0;
  uv_prepare_t turn_{};
  struct raft_barrier barrier_{};
  Clock::time_point began_;
  Values values_;
  Ledger proposed_;
  std::deque<struct raft_apply> requests_;
  std::deque<Clock::time_point> in_flight_;  // When each was proposed. They end in order.
  Histogram latencies_;
};

}  // namespace

void RunRaftNode(const RaftRun& run, std::size_t node) {
  RaftNode server(run, node);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  _exit(1);
}

}  // namespace bench
