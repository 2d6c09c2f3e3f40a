#include "bench/replica.h"

#include <malloc.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>

#include "bench/clock.h"
#include "bench/messages.h"
#include "bench/process.h"
#include "synod/internal/parse_number.h"

namespace bench {
namespace {

using nlohmann::json;

constexpr synod::GroupId kFirstGroup{0};

std::uint64_t ReadField(const std::string& path, const std::string& field) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(field + ':')) continue;
    std::string_view rest = line;
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t", field.size() + 1), rest.size()));
    if (const auto number = synod::TakeNumber<std::uint64_t>(rest)) return *number;
  }
  throw std::runtime_error(path + " has no " + field);
}

std::uint64_t PeakBytes() { return ReadField("/proc/self/status", "VmHWM") << 10; }

json Usage() {
  const auto count = [](const char* directory) {
    return std::distance(std::filesystem::directory_iterator(directory), {});
  };
  return {{"cpu_seconds", static_cast<double>(std::clock()) / CLOCKS_PER_SEC},
          {"threads", count("/proc/self/task")},
          {"open_files", count("/proc/self/fd")}};
}

// A file may vanish meanwhile.
Footprint TakeFootprint(const std::string& directory) {
  constexpr std::uint64_t kBlockBytes = 512;
  Footprint footprint;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator file(directory, error), end; file != end;
       file.increment(error)) {
    struct stat facts{};
    if (stat(file->path().c_str(), &facts) == 0)
      footprint.disk_bytes += facts.st_blocks * kBlockBytes;
  }
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  footprint.resident_bytes = ReadField("/proc/self/status", "VmRSS") << 10;
  return footprint;
}

// Zero while a replica is yet to move or to be dropped.
std::size_t CountPlaced(const synod::ClusterStatus& cluster) {
  const auto [least, most] = std::ranges::minmax(cluster.nodes, {}, &synod::ClusterNode::groups);
  const auto is_done = [](const synod::ClusterNode& node) {
    return node.answered && node.left_groups == 0;
  };
  const bool placed = most.groups <= least.groups + 1 && cluster.placement.moves_left == 0 &&
                      std::ranges::all_of(cluster.nodes, is_done);
  return placed ? cluster.nodes.size() : 0;
}

void ResetPeak() {
  Require(static_cast<bool>(std::ofstream("/proc/self/clear_refs") << '5' << std::flush),
          "cannot reset the peak memory");
}

class Replica {
 public:
  // `costs` may be null.
  Replica(synod::Options options, const CostMeter* costs)
      : costs_(costs),
        directory_(options.data_dir),
        node_(ValueOrThrow(synod::PNode::Start(std::move(options)))),
        start_seconds_(SecondsSince(began_)) {}

  json Answer(const json& request) {
    const auto verb = request.at("do").get<std::string>();
    if (verb == "list_led") return ListLed();
    if (verb == "count_led") return ListLed().size();
    if (verb == "load") return RunLoad(*node_, request.at("load").get<Load>());
    if (verb == "end_load") return loading_.get();
    if (verb == "vitals") return TakeVitals();
    if (verb == "audit") return AuditGroups();
    if (verb == "peak_bytes") return PeakBytes();
    if (verb == "footprint") return TakeFootprint(directory_);
    if (verb == "count_placed") return CountPlaced(ValueOrThrow(node_->GetClusterStatus()));
    if (verb == "usage") return Usage();
    if (verb == "costs") return ReadCosts();
    if (verb == "stop") return node_->Stop().ToString();
    if (verb == "executed") return Status().executed_instance;
    if (verb == "await") return Await(request.at("instance"));
    if (verb == "await_current") return AwaitCurrent();
    if (verb == "end_stream") return EndStream();
    if (verb == "reset_peak") {
      ResetPeak();
    } else if (verb == "begin_load") {
      loading_ =
          std::async(std::launch::async, RunLoad, std::ref(*node_), request.at("load").get<Load>());
    } else if (verb == "start_stream") {
      StartStream(request.at("stream").get<Stream>());
    } else if (verb == "checkpoint_all") {
      CheckpointAll();
    } else if (verb == "trim_past") {
      TrimPast(request.at("instance"));
    } else {
      throw std::logic_error("unknown request " + verb);
    }
    return nullptr;
  }

 private:
  synod::GroupStatus Status() const { return ValueOrThrow(node_->GetGroupStatus(kFirstGroup)); }

  std::vector<std::uint64_t> ListLed() const {
    std::vector<std::uint64_t> led;
    for (std::uint64_t group = 0; group < node_->group_count(); ++group) {
      if (node_->IsMaster(synod::GroupId{group})) led.push_back(group);
    }
    return led;
  }

  Costs ReadCosts() const {
    if (costs_ == nullptr) throw std::logic_error("this node counts no costs");
    Costs costs = costs_->Read();
    costs.disk_bytes = static_cast<double>(ReadField("/proc/self/io", "write_bytes"));
    return costs;
  }

  Vitals TakeVitals() const {
    const synod::GroupStatus status = Status();
    const Vitals vitals{PeakBytes(), ReadField("/proc/self/io", "write_bytes"), status.term.value(),
                        status.checkpoint_instance, status.trimmed_instance};
    ResetPeak();
    return vitals;
  }

  std::vector<Audit> AuditGroups() {
    std::vector<Audit> audits;
    audits.reserve(node_->group_count());
    for (std::uint64_t group = 0; group < node_->group_count(); ++group) {
      const synod::Result<Audit> audit = node_->ReadWith<Auditable>(
          synod::GroupId{group}, kLedgerSmid,
          [](const Auditable& machine) { return machine.TakeAudit(); }, {.timeout = kLongestWait});
      const bool held = audit.status().code() != synod::StatusCode::kNotMember;
      audits.push_back(held ? ValueOrThrow(audit) : Audit{.ledger = {}, .held = false});
    }
    return audits;
  }

  void CheckpointAll() {
    for (const synod::GroupId group : node_->ListGroups()) {
      ValueOrThrow(node_->Checkpoint(group, {.timeout = kLongestWait}));
    }
  }

  void StartStream(const Stream& stream) {
    endless_ = stream.count == 0;
    streaming_ = std::jthread([this, stream](const std::stop_token& stop) {
      streamed_ = RunStream(*node_, stream, stop);
    });
  }

  Tally EndStream() {
    if (endless_) streaming_.request_stop();
    streaming_.join();
    return streamed_;
  }

  void TrimPast(std::uint64_t instance) {
    ValueOrThrow(node_->Checkpoint(kFirstGroup, {.timeout = kLongestWait}));
    const Clock::time_point deadline = Clock::now() + std::chrono::minutes(1);
    while (Status().trimmed_instance <= instance) {
      if (Clock::now() > deadline) {
        throw std::runtime_error("the log was not trimmed: " + Status().pin_detail);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  Startup Await(std::uint64_t instance) {
    ValueOrThrow(node_->WaitFor(kFirstGroup, {instance, 0}, {.timeout = kLongestWait}));
    return {start_seconds_, SecondsSince(began_)};
  }

  // A read waits for what was chosen when it began, so its duration is the node's lag.
  Startup AwaitCurrent() {
    while (Clock::now() < began_ + kLongestWait) {
      const Clock::time_point asked = Clock::now();
      ValueOrThrow(node_->ReadWith<Auditable>(kFirstGroup, kLedgerSmid,
                                              [](const Auditable&) { return true; },
                                              {.timeout = kLongestWait}));
      if (Clock::now() - asked < kCurrent) return {start_seconds_, SecondsSince(began_)};
    }
    throw std::runtime_error("it did not catch up");
  }

  const CostMeter* const costs_;
  const std::string directory_;
  const Clock::time_point began_ = Clock::now();
  const std::unique_ptr<synod::PNode> node_;
  const double start_seconds_;
  std::future<Tally> loading_;
  bool endless_ = false;
  Tally streamed_;
  std::jthread streaming_;
};

}  // namespace

void RunReplica(synod::Options options, MachineKind machine, bool count_costs) {
  const auto costs = count_costs ? std::make_shared<CostMeter>() : nullptr;
  options.metrics = costs;
  const std::size_t kept =
      machine == MachineKind::kWithRecentValues ? options.checkpoints.retain_bytes : 0;
  options.RegisterStateMachine(
      kLedgerSmid, [machine, kept, directory = options.data_dir](synod::GroupId group) {
        if (machine == MachineKind::kOnDisk) {
          return NewFileMachine(directory + "/state" + std::to_string(group.value()));
        }
        return NewLedgerMachine(/*snapshots=*/machine != MachineKind::kWithoutSnapshots, kept);
      });
  Replica replica(std::move(options), costs.get());
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << replica.Answer(json::parse(line)).dump() << '\n' << std::flush;
  }
}

}  // namespace bench
