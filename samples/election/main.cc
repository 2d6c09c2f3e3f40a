// A master and nothing else: no state machine and no proposals.

#include <synod/synod.h>

#include <csignal>
#include <ctime>
#include <iostream>
#include <string>

#include "setup.h"

namespace {

void PrintLine(const std::string& line) { std::cout << line + '\n' << std::flush; }

void PrintMaster(const synod::Event& event) {
  if (event.kind != synod::EventKind::kMasterChanged) return;
  const std::string group = "group " + std::to_string(event.group.value());
  if (event.node == synod::NodeId{}) {
    PrintLine(group + " has no master");
  } else {
    PrintLine(group + " is led by node " + std::to_string(event.node.value()) + " in term " +
              std::to_string(event.term.value()));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const sigset_t stop_signals = samples::BlockStopSignals();
  auto options = samples::SetUp(argc, argv, "Elects a master and prints each change.");
  if (!options.ok()) return samples::Fail(options.status());
  auto started = synod::PNode::Start(std::move(options).value());
  if (!started.ok()) return samples::Fail(started.status());
  synod::PNode& node = *started.value();
  const auto admin = samples::StartAdmin(node);
  if (!admin.ok()) return samples::Fail(admin.status());
  node.Subscribe(PrintMaster);

  // Events tell of the past. Work that only one node may do asks IsMaster before each step.
  constexpr timespec kStep{.tv_sec = 0, .tv_nsec = 100'000'000};
  for (bool working = false; sigtimedwait(&stop_signals, nullptr, &kStep) < 0;) {
    if (node.IsMaster(synod::GroupId{0}) == working) continue;
    working = !working;
    PrintLine(working ? "this node does the work" : "this node stands by");
  }
  const synod::Status stopped = node.Stop();
  return stopped.ok() ? 0 : samples::Fail(stopped);
}
