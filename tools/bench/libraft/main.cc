// Three libraft servers on loopback, as a peer for synod-bench. Prints one line of JSON, like the
// ceiling, once every replica has applied what was proposed.

#include <array>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <list>
#include <stdexcept>
#include <string>

#include "bench/libraft/node.h"
#include "bench/port.h"
#include "bench/process.h"
#include "synod/internal/parse_number.h"

namespace bench {
namespace {

constexpr std::chrono::seconds kRaftPatience{60};

void MeasureRaft(RaftRun run) {
  const std::array<Port, 3> ports;
  for (const Port& port : ports) run.addresses.push_back(port.address());
  std::signal(SIGPIPE, SIG_IGN);  // libuv leaves that to its user.
  std::list<Child> nodes;
  for (std::size_t node = 0; node < ports.size(); ++node) {
    nodes.emplace_back("libraft node " + std::to_string(node + 1), [&] { RunRaftNode(run, node); });
  }
  const std::string proposed = nodes.front().Receive(kRaftPatience + run.duration);
  const std::string figures = nodes.front().Receive(kRaftPatience);
  for (Child& node : nodes) {
    if (const std::string applied = node.Receive(kRaftPatience); applied != proposed) {
      throw std::runtime_error(
          (node.name() + " applied ").append(applied).append(", not ").append(proposed));
    }
  }
  nodes.clear();  // The reader may remove their directories next.
  std::cout << figures << '\n';
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const std::string mode = argc == 6 ? argv[2] : "";
  const auto number = [&](int index) { return synod::ParseNumber<long>(argv[index]).value_or(0); };
  if ((mode != "plain" && mode != "tuned") || number(3) < 1 || number(4) < 8 || number(5) < 1) {
    std::cerr << "usage: synod-libraft DIR plain|tuned CALLERS VALUE_BYTES(8..) SECONDS\n";
    return 2;
  }
  try {
    bench::MeasureRaft({.directory = argv[1],
                        .addresses = {},
                        .tuned = mode == "tuned",
                        .callers = static_cast<std::size_t>(number(3)),
                        .value_bytes = static_cast<std::size_t>(number(4) / 8 * 8),
                        .duration = std::chrono::seconds(number(5))});
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
