// The program behind scripts/chaos: rounds of faults under load, each followed by a demand for
// progress and a check of the history.

#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>

#include "chaos/checker.h"
#include "chaos/cluster.h"
#include "chaos/connection.h"
#include "chaos/faults.h"
#include "chaos/load.h"

namespace synod::chaos {
namespace {

constexpr std::int64_t kPatience = 60 * kSecond;
constexpr std::uint64_t kFewestSuccessesPerSecond = 20;
constexpr int kProbeKeys = 32;  // Some of them fall in each group.

class Run {
 public:
  Run(const std::string& program, const std::string& directory, std::uint64_t seed)
      : directory_(directory), cluster_(program, directory), faults_(cluster_, seed), load_(seed) {}

  // Throws at the first violation, crash or hang.
  void Go(std::int64_t seconds) {
    AwaitHealth();
    for (const std::int64_t end = Now() + seconds * kSecond; Now() < end; ++rounds_) {
      const std::size_t first_key = load_.oldest_key_in_use();
      if (faults_.PrepareRound()) AwaitHealth();
      faults_.RunRound();
      const std::int64_t healed = Now();
      AwaitHealth();
      slowest_recovery_ = std::max(slowest_recovery_, Now() - healed);
      Audit(first_key);
      Say("round " + std::to_string(rounds_ + 1) + " held, with " +
          std::to_string(load_.Count(Outcome::kSucceeded)) + " successes so far");
    }
    load_.Stop();
    Audit(0);
    for (const int node : faults_.members()) cluster_.Stop(node);
    if (load_.Count(Outcome::kSucceeded) < kFewestSuccessesPerSecond * seconds) {
      throw std::runtime_error("too few operations succeeded to show anything");
    }
  }

  void SaveEvidence() {
    std::ofstream status(directory_ + "/status.txt");
    for (int node = 1; node <= kHosts; ++node) {
      if (!cluster_.IsUp(node)) continue;
      Connection connection(node);
      if (connection.Call({"PING"}) == kNoReply) continue;
      status << connection.Call({"INFO"});
      for (int group = 0; group < kGroups; ++group) {
        status << connection.Call({"MEMBERS", std::to_string(group)}) << '\n';
      }
    }
    cluster_.SaveData();
    load_.Stop();
    std::ofstream history(directory_ + "/history.txt");
    for (std::size_t key = 0; key < load_.key_count(); ++key) {
      for (const Operation& operation : load_.HistoryOf(key)) {
        history << KeyName(key) << ' ' << ToString(operation) << '\n';
      }
    }
  }

  void PrintTotals() const {
    std::printf("\n%d rounds and %zu keys in %.0f s. The slowest recovery took %.1f s.\n\n",
                rounds_, load_.key_count(), static_cast<double>(Now()) / kSecond,
                static_cast<double>(slowest_recovery_) / kSecond);
    for (const auto& [name, count] : faults_.counts()) {
      std::printf("%-20s%6d\n", name.c_str(), count);
    }
    std::printf("\n%-8s%10s%10s%10s\n", "", "succeeded", "refused", "unknown");
    for (const Verb verb : {Verb::kGet, Verb::kSet, Verb::kIncr, Verb::kAppend, Verb::kDel}) {
      std::printf("%-8s", std::string(NameOf(verb)).c_str());
      for (const Outcome outcome : {Outcome::kSucceeded, Outcome::kRefused, Outcome::kUnknown}) {
        std::printf("%10s", std::to_string(load_.Count(verb, outcome)).c_str());
      }
      std::printf("\n");
    }
  }

 private:
  // Repeats `complaint` until it returns none.
  template <typename Complaint>
  void Await(const Complaint& complaint) {
    const std::int64_t deadline = Now() + kPatience;
    for (std::string text = complaint(); !text.empty(); text = complaint()) {
      if (Now() > deadline) throw std::runtime_error("hang: " + text);
      cluster_.Watch(200);
    }
  }

  void AwaitHealth() {
    Await([&] { return faults_.FinishChange() ? "" : "the change of members does not succeed"; });
    Await([&] {
      std::string text = CheckMembers();
      for (const int node : faults_.members()) {
        if (text.empty()) text = CheckProgress(node);
      }
      return text;
    });
  }

  // In each group, all members must know the same version, in which just they vote.
  std::string CheckMembers() const {
    const std::string wanted = "*[$voters][$" + Listed(faults_.members()) + "][$observers][$]";
    for (int group = 0; group < kGroups; ++group) {
      std::string agreed;
      for (const int node : faults_.members()) {
        const std::string reply = Connection(node).Call({"MEMBERS", std::to_string(group)});
        if (agreed.empty()) agreed = reply;
        if (reply == agreed && reply.starts_with(wanted)) continue;
        return "node " + std::to_string(node) + " lists the members of group " +
               std::to_string(group) + " as " + reply;
      }
    }
    return "";
  }

  // The node must read and write in every group, and hold them: one that has yet to be readmitted
  // serves too, through the others.
  static std::string CheckProgress(int node) {
    Connection connection(node);
    const std::string share = connection.Call({"INFO", "share"});
    if (share.find("groups_held:" + std::to_string(kGroups) + '\r') == std::string::npos) {
      return "node " + std::to_string(node) + " does not hold every group: " + share;
    }
    std::vector<std::string> removal{"DEL"};
    for (int i = 0; i < kProbeKeys; ++i) {
      removal.push_back("probe" + std::to_string(i));
      const std::string reply = connection.Call({"GET", removal.back()});
      if (reply != kNil) return "node " + std::to_string(node) + " answers a read with " + reply;
    }
    const std::string reply = connection.Call(removal);
    return reply == ":0" ? "" : "node " + std::to_string(node) + " answers a write with " + reply;
  }

  // Reads the keys from `first_key` on at every member, which exposes a write that was lost after
  // its key was retired and a replica that differs. Then checks their histories.
  void Audit(std::size_t first_key) {
    const std::size_t end = load_.key_count();
    for (const int node : faults_.members()) {
      Connection connection(node);
      for (std::size_t key = first_key; key < end; ++key) {
        Await([&] {
          if (load_.Read(connection, key)) return std::string();
          return "node " + std::to_string(node) + " does not read " + KeyName(key);
        });
      }
    }
    for (std::size_t key = first_key; key < end; ++key) {
      const Finding finding = Check(load_.HistoryOf(key));
      if (finding.verdict == Verdict::kLinearizable) continue;
      throw std::runtime_error(finding.verdict == Verdict::kGaveUp
                                   ? "the checker gave up on " + KeyName(key)
                                   : "violation: on " + KeyName(key) + ", " + finding.explanation);
    }
  }

  std::string directory_;
  Cluster cluster_;
  Faults faults_;
  Load load_;
  int rounds_ = 0;
  std::int64_t slowest_recovery_ = 0;
};

int Main(const std::string& program, const std::string& directory, std::int64_t seconds,
         std::uint64_t seed) {
  Run run(program, directory, seed);
  try {
    run.Go(seconds);
  } catch (const std::exception& failure) {
    Say(std::string("FAILED: ") + failure.what());
    run.SaveEvidence();
    run.PrintTotals();
    return 1;
  }
  run.PrintTotals();
  std::printf("\nNo violation, crash or hang.\n");
  return 0;
}

}  // namespace
}  // namespace synod::chaos

int main(int argc, char** argv) {
  if (argc != 5) {
    std::fputs("usage: synod-chaos SYNOD_KV DIRECTORY SECONDS SEED\nUse scripts/chaos.\n", stderr);
    return 2;
  }
  try {
    return synod::chaos::Main(argv[1], argv[2], std::stoll(argv[3]), std::stoull(argv[4]));
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "error: %s\n", failure.what());
    return 2;
  }
}
