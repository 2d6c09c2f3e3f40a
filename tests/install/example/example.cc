// The example that Synod promises to compile as written. Leave the unformatted parts as they are.
#include <chrono>
#include <iostream>
#include <thread>

// clang-format off
#include <synod/synod.h>  // CMake: find_package(synod), link synod::synod

class Counter final : public synod::StateMachine {
 public:
  synod::Result<std::string> Execute(const synod::Command& command) override {
    total_ += command.value.size();  // a std::string_view, valid during the call
    return std::to_string(total_);
  }

  // The rest is optional. Without snapshots, the group's log is never trimmed.
  synod::Result<std::string> Query(std::string_view) const override {
    return std::to_string(total_);
  }
  synod::Result<synod::Snapshot> TakeSnapshot() override {  // quick; the lambda runs beside Execute
    return synod::Snapshot([total = total_](synod::SnapshotWriter& out) {
      return out.Append("total", std::to_string(total));
    });
  }
  synod::Status Restore(synod::SnapshotReader& in) override {
    synod::Result<std::string> total = in.ReadAll("total");
    if (!total.ok()) return total.status();
    total_ = std::stoull(total.value());
    return synod::Status::Ok();
  }

 private:
  std::uint64_t total_ = 0;
};

constexpr synod::Smid kCounter{1};  // Smid, NodeId, GroupId: distinct types, built from integers

int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) {
synod::Options options;
options.node_id = synod::NodeId{1};
options.members = {{synod::NodeId{1}, "127.0.0.1:7001"},
                   {synod::NodeId{2}, "127.0.0.1:7002"},
                   {synod::NodeId{3}, "127.0.0.1:7003"}};
options.data_dir = "data/1";
options.group_count = 16;  // groups 0 to 15
options.RegisterStateMachine(kCounter, [](synod::GroupId) { return std::make_unique<Counter>(); });

synod::Result<std::unique_ptr<synod::PNode>> started = synod::PNode::Start(std::move(options));
if (!started.ok()) std::cerr << started.status().ToString();
synod::PNode& node = *started.value();

synod::GroupId group = node.GroupOf("user:42");
synod::Result<synod::Receipt> receipt = node.Propose(group, kCounter, "hello");  // on any node
if (receipt.ok()) std::cout << receipt.value().result;   // what Execute returned
else if (receipt.status().outcome_unknown()) { /* may have been executed, at most once */ }

node.ProposeAsync(group, kCounter, "hello", [](synod::Result<synod::Receipt>) {});
synod::Result<std::string> total = node.Read(group, kCounter, "");  // linearizable, on any node
bool mine = node.IsMaster(group);
  // clang-format on

  if (!receipt.ok() || !total.ok()) {
    std::cerr << receipt.status().ToString() << ", " << total.status().ToString() << "\n";
    return 1;
  }
  const std::string first_read = total.value();

  // Three nodes propose five bytes twice each.
  for (int tries = 0; tries < 3000 && total.ok() && total.value() != "30"; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    total = node.Read(group, kCounter, "");
  }
  std::cout << " " << first_read << " " << total.value() << " " << mine << "\n" << std::flush;

  std::cin.get();  // The other nodes need this one until the input ends.
  return 0;
}
