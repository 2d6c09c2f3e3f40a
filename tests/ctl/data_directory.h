// A data directory that a real node has written, for the offline commands.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <memory>
#include <string>

#include "ctl/harness.h"
#include "support/free_port.h"
#include "synod/synod.h"

namespace synod::test {

// Keeps all the values that it is given. After "alarm" it is woken at once.
class Concatenator final : public StateMachine {
 public:
  Result<std::string> Execute(const Command& command) override {
    all_ += command.value;
    return std::string();
  }
  Result<std::string> Query(std::string_view /*query*/) const override { return all_; }
  std::optional<std::chrono::system_clock::time_point> NextWakeUp() const override {
    if (!all_.ends_with("alarm")) return std::nullopt;
    return std::chrono::system_clock::time_point();
  }
  Status WakeUp(const Command& /*command*/) override {
    all_ += '!';
    return Status::Ok();
  }
  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([all = all_](SnapshotWriter& out) { return out.Append("all", all); });
  }
  Status Restore(SnapshotReader& in) override {
    Result<std::string> all = in.ReadAll("all");
    if (all.ok()) all_ = all.value();
    return all.status();
  }

 private:
  std::string all_;
};

// A lone node with two groups, which runs until a test stops it.
class DataDirectoryTest : public testing::Test {
 protected:
  static constexpr Smid kSmid{42};
  static constexpr std::chrono::minutes kPatience{1};

  void SetUp() override { node_ = Start(dir_).value(); }

  static Options OptionsFor(const std::string& directory, int id, const std::string& cluster) {
    Options options;
    options.node_id = NodeId{id};
    options.members = {{options.node_id, "127.0.0.1:" + std::to_string(FreePorts(1)[0])}};
    options.data_dir = directory;
    options.cluster_name = cluster;
    options.group_count = 2;
    options.lease = std::chrono::milliseconds(200);
    options.segment_bytes = 1 << 20;
    options.disk_reserve_bytes = 0;
    options.checkpoints.retain_bytes = 0;
    options.log_level = LogLevel::kError;
    options.RegisterStateMachine(kSmid, [](GroupId) { return std::make_unique<Concatenator>(); });
    return options;
  }

  static Result<std::unique_ptr<PNode>> Start(const std::string& directory, int id = 1,
                                              const std::string& cluster = "synod") {
    return PNode::Start(OptionsFor(directory, id, cluster));
  }

  Position Propose(int group, const std::string& value) {
    return node_->Propose(GroupId{group}, kSmid, value, {.timeout = kPatience}).value().position;
  }
  std::string Read(int group) {
    return node_->Read(GroupId{group}, kSmid, "", {.timeout = kPatience}).value();
  }

  // Flips a bit of the first `text` in a file with that extension, and returns the file's name.
  static std::string Spoil(const std::string& directory, const std::string& extension,
                           const std::string& text) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
      std::string bytes = entry.path().extension() == extension ? ReadFile(entry) : "";
      if (bytes.find(text) == std::string::npos) continue;
      bytes[bytes.find(text)] ^= 1;
      WriteFile(entry, bytes);
      return entry.path().lexically_relative(directory);
    }
    throw std::runtime_error("no file holds " + text);
  }

  const TemporaryDirectory scratch_;
  const std::string dir_ = scratch_.path() / "data";
  std::unique_ptr<PNode> node_;
};

}  // namespace synod::test
