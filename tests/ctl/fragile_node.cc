// A node whose state machine throws on the value "poison", unless it is --fixed. Each line of
// standard input is "GROUP VALUE", which it proposes, or "GROUP" alone, which reads that group.

#include <gflags/gflags.h>
#include <synod/synod.h>

#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>

#include "setup.h"

DEFINE_bool(fixed, false, "Refuse the poison instead of throwing.");

namespace {

constexpr synod::Smid kList{7};

class List final : public synod::StateMachine {
 public:
  synod::Result<std::string> Execute(const synod::Command& command) override {
    if (command.value != "poison") return values_.append(command.value).append(";");
    if (!FLAGS_fixed) throw std::runtime_error("cannot digest \x1b[2Jthis");
    return "refused";
  }

  synod::Result<std::string> Query(std::string_view /*query*/) const override { return values_; }

 private:
  std::string values_;
};

std::string Answer(synod::PNode& node, const std::string& line) {
  std::uint64_t id = 0;
  std::string value;
  std::istringstream(line) >> id >> value;
  const synod::GroupId group{id};
  const std::chrono::minutes timeout(1);
  if (value.empty()) {
    const auto read = node.Read(group, kList, "", {.timeout = timeout});
    return read.ok() ? read.value() : read.status().ToString();
  }
  const auto receipt = node.Propose(group, kList, value, {.timeout = timeout});
  return receipt.ok() ? "ok" : receipt.status().ToString();
}

}  // namespace

int main(int argc, char** argv) {
  auto options = samples::SetUp(argc, argv, "A node for the tests of the runbooks.");
  if (!options.ok()) return samples::Fail(options.status());
  options.value().RegisterStateMachine(kList,
                                       [](synod::GroupId) { return std::make_unique<List>(); });
  const auto node = synod::PNode::Start(std::move(options).value());
  if (!node.ok()) return samples::Fail(node.status());
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return samples::Fail(admin.status());
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << line + " -> " + Answer(*node.value(), line) + '\n' << std::flush;
  }
}
