// A node with bugs that flags turn on and off. Each line of standard input is "GROUP VALUE", which
// it proposes, or "GROUP" alone, which reads that group. A value that starts with "new" is for the
// SMID that only the second version has.

#include <gflags/gflags.h>
#include <synod/synod.h>

#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>

#include "setup.h"

DEFINE_bool(fixed, false, "Refuse the value 'poison' instead of throwing.");
DEFINE_bool(stutters, false, "Store the value 'tricky' twice.");
DEFINE_bool(second_version, false, "Have one more SMID.");

namespace {

constexpr synod::Smid kList{7};
constexpr synod::Smid kNewList{8};

class List final : public synod::StateMachine {
 public:
  synod::Result<std::string> Execute(const synod::Command& command) override {
    if (command.value == "poison" && FLAGS_fixed) return "refused";
    if (command.value == "tricky" && FLAGS_stutters) values_.append(command.value);
    values_.append(command.value);
    if (command.value == "poison") throw std::runtime_error("cannot digest \x1b[2Jthis");
    return values_.append(";");
  }

  synod::Result<std::string> Query(std::string_view /*query*/) const override { return values_; }

  synod::Result<synod::Snapshot> TakeSnapshot() override {
    return synod::Snapshot(
        [values = values_](synod::SnapshotWriter& out) { return out.Append("values", values); });
  }

  synod::Status Restore(synod::SnapshotReader& in) override {
    const synod::Result<std::string> saved = in.ReadAll("values");
    if (saved.ok()) values_ = saved.value();
    return saved.status();
  }

  synod::Result<synod::Digest> TakeDigest() override {
    return synod::Digest(
        1, [values = values_](synod::DigestWriter& out) { return out.Add("values", values); });
  }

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
  const auto receipt =
      node.Propose(group, value.starts_with("new") ? kNewList : kList, value, {.timeout = timeout});
  return receipt.ok() ? "ok" : receipt.status().ToString();
}

}  // namespace

int main(int argc, char** argv) {
  auto options = samples::SetUp(argc, argv, "A node for the tests of the runbooks.");
  if (!options.ok()) return samples::Fail(options.status());
  const auto make = [](synod::GroupId) { return std::make_unique<List>(); };
  options.value().RegisterStateMachine(kList, make);
  if (FLAGS_second_version) options.value().RegisterStateMachine(kNewList, make);
  options.value().application_version = FLAGS_second_version ? 2 : 1;
  const auto node = synod::PNode::Start(std::move(options).value());
  if (!node.ok()) return samples::Fail(node.status());
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return samples::Fail(admin.status());
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << line + " -> " + Answer(*node.value(), line) + '\n' << std::flush;
  }
}
