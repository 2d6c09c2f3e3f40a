// synod-sim: replays one seed, or soaks a range of them.
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>

#include "sim/run.h"

// Sanitizers then end the run through SIGABRT, which prints the seed.
// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*)
extern "C" const char* __asan_default_options() { return "abort_on_error=1"; }
extern "C" const char* __ubsan_default_options() { return "abort_on_error=1"; }
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)

namespace synod::sim {
namespace {

constexpr std::string_view kUsage =
    "usage: synod-sim --seed=N [--trace]   run one seed, printing each step with --trace\n"
    "       synod-sim --seeds=A-B          run seeds A through B and print the totals\n"
    "       synod-sim --large              place 10,000 groups on 100 nodes in 3 zones\n";

constexpr unsigned kHangSeconds = 120;

struct Arguments {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  bool trace = false;
};

// What the signal handler prints.
std::array<char, 128> last_words;
std::size_t last_words_size = 0;

void Die(int signal) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, last_words.data(), last_words_size);
  _exit(128 + signal);
}

std::optional<std::uint64_t> ParseNumber(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

Result<Arguments> Parse(int argc, char** argv) {
  std::optional<std::uint64_t> first;
  std::optional<std::uint64_t> last;
  bool trace = false;
  for (int index = 1; index < argc; ++index) {
    const std::string_view argument = argv[index];
    if (argument == "--trace") {
      trace = true;
      continue;
    }
    const std::string_view name = argument.substr(0, argument.find('='));
    if (name != "--seed" && name != "--seeds") {
      return Error(StatusCode::kInvalidArgument, "unknown argument '", argument, "'");
    }
    std::string_view range = name == argument ? "" : argument.substr(name.size() + 1);
    if (name == argument && index + 1 < argc) range = argv[++index];
    const std::size_t dash = range.find('-');
    first = ParseNumber(range.substr(0, dash));
    last = dash == std::string_view::npos ? first : ParseNumber(range.substr(dash + 1));
    if (!first || !last || *first > *last) {
      return Error(StatusCode::kInvalidArgument, "'", range, "' is not a seed or a rising range");
    }
  }
  if (!first || !last) return Error(StatusCode::kInvalidArgument, "no seed given");
  return Arguments{*first, *last, trace};
}

void PrintTotals(const Totals& totals) {
  for (const auto& [what, count] : totals)
    std::cout << std::setw(12) << count << "  " << what << '\n';
}

int RunLarge() {
  const Report report = RunLargeCluster(100, 10'000, /*print_stages=*/true);
  PrintTotals(report.totals);
  if (!report.violation.empty()) std::cout << "failed: " << report.violation << '\n';
  return report.violation.empty() ? 0 : 1;
}

int Soak(const Arguments& arguments) {
  for (const int signal : {SIGABRT, SIGSEGV, SIGFPE, SIGBUS, SIGILL, SIGALRM}) {
    std::signal(signal, Die);
  }
  Totals totals{{"seeds failed", 0}};
  for (std::uint64_t seed = arguments.first;; ++seed) {
    const std::string replay = Text("Replay: synod-sim --seed=", seed, " --trace\n");
    last_words_size = Text("seed ", seed, " crashed or hung. ", replay)
                          .copy(last_words.data(), last_words.size());
    alarm(arguments.trace ? 0 : kHangSeconds);  // A trace may wait for a pager.
    const Report report = RunSeed(seed, arguments.trace);
    for (const auto& [what, count] : report.totals) totals[what] += count;
    ++totals[report.violation.empty() ? "seeds passed" : "seeds failed"];
    if (!report.violation.empty()) {
      std::cout << "seed " << seed << " failed: " << report.violation << ". " << replay
                << std::flush;
    }
    if (arguments.first == arguments.last) std::cout << "trace hash " << report.trace_hash << '\n';
    if (seed == arguments.last) break;
  }
  PrintTotals(totals);
  return totals["seeds failed"] == 0 ? 0 : 1;
}

}  // namespace
}  // namespace synod::sim

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--help") {
    std::cout << synod::sim::kUsage;
    return 0;
  }
  if (argc == 2 && std::string_view(argv[1]) == "--large") return synod::sim::RunLarge();
  const auto arguments = synod::sim::Parse(argc, argv);
  if (arguments.ok()) return synod::sim::Soak(arguments.value());
  std::cerr << "synod-sim: " << arguments.status().message() << '\n' << synod::sim::kUsage;
  return 2;
}
