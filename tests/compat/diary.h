// The service whose data the fixtures hold. They depend on its bytes and texts, so those stay.
#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "support/must.h"
#include "synod/synod.h"
#include "synod/testing/memory_network.h"

namespace synod::compat {

using test::Must;

inline constexpr Smid kInMemory{1};
inline constexpr Smid kOnDisk{2};

inline std::string ReadFile(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void WriteFile(const std::string& path, const std::string& bytes) {
  std::filesystem::remove(path);  // A checkpoint may have linked it.
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
}

// All that replicas agree on about a Command or a LoggedCommand.
inline std::string LineOf(const auto& command) {
  std::ostringstream line;
  line << command.position.instance << '.' << command.position.index << " term " << command.term
       << " time " << command.time.time_since_epoch().count() << " from " << command.proposer
       << ": " << command.value << '\n';
  return line.str();
}

// Its state is a line for each command, so it shows one that is lost, changed or repeated.
class Diary final : public StateMachine {
 public:
  Result<std::string> Execute(const Command& command) override {
    lines_ += LineOf(command);
    return LineOf(command);
  }
  Result<std::string> Query(std::string_view /*query*/) const override { return lines_; }
  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([lines = lines_](SnapshotWriter& out) { return out.Append("lines", lines); });
  }
  Status Restore(SnapshotReader& in) override {
    lines_ = Must(in.ReadAll("lines"));
    return Status::Ok();
  }

 private:
  std::string lines_;
};

// The same in a file. It writes only when it must, so that a start has commands to replay.
class DiskDiary final : public OnDiskStateMachine {
 public:
  explicit DiskDiary(std::string path) : path_(std::move(path)) {
    std::ifstream in(path_);
    in >> position_.instance >> position_.index;
    std::getline(in.ignore(), lines_, '\0');
  }

  Result<Position> StoredPosition() override { return position_; }
  Result<std::string> Execute(const Command& command) override {
    position_ = command.position;
    lines_ += LineOf(command);
    return LineOf(command);
  }
  Result<std::string> Query(std::string_view /*query*/) const override { return lines_; }
  Status MakeDurable() override {
    WriteFile(path_, std::to_string(position_.instance) + ' ' + std::to_string(position_.index) +
                         '\n' + lines_);
    return Status::Ok();
  }
  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([lines = lines_, path = path_ + ".snapshot"](SnapshotWriter& out) {
      WriteFile(path, lines);
      Status added = out.AddFile("file", path);
      std::filesystem::remove(path);
      return added;
    });
  }
  Status Restore(SnapshotReader& in) override {
    lines_ = Must(in.ReadAll("file"));
    position_ = in.position();
    return MakeDurable();
  }

 private:
  const std::string path_;
  Position position_;
  std::string lines_;
};

// For node 1 or 2, with all its files under `home`. No address means anything outside `network`.
inline Options DiaryOptions(NodeId id, const std::string& home,
                            const synod::testing::MemoryNetwork& network) {
  Options options;
  options.node_id = id;
  options.members = {{NodeId{1}, "one"}, {NodeId{2}, "two"}};
  options.join = id != NodeId{1};
  options.data_dir = home + "/data";
  options.group_count = 2;
  options.cluster_name = "diaries";
  options.lease = std::chrono::milliseconds(200);
  options.segment_bytes = 16 << 10;
  options.disk_reserve_bytes = 0;
  options.checkpoints.retain_bytes = 0;
  options.transport = [network](const TransportOptions& own) { return network.NewTransport(own); };
  std::filesystem::create_directories(home + "/machines");
  options.RegisterStateMachine(kInMemory, [](GroupId) { return std::make_unique<Diary>(); });
  options.RegisterStateMachine(kOnDisk, [home](GroupId group) {
    return std::make_unique<DiskDiary>(home + "/machines/" + std::to_string(group.value()));
  });
  return options;
}

inline std::string DescribeStates(PNode& node) {
  std::ostringstream out;
  for (const GroupId group : node.ListGroups()) {
    for (const Smid smid : {kInMemory, kOnDisk}) {
      out << "group " << group << " machine " << smid << '\n' << Must(node.Read(group, smid, ""));
    }
  }
  return out.str();
}

// Each group's members, checkpoint and trim, and the commands that its log still has.
inline std::string DescribeLogs(PNode& node) {
  std::ostringstream out;
  for (const GroupId group : node.ListGroups()) {
    Must(node.WaitFor(group, {}, {.consistency = Consistency::kLinearizable}));
    const GroupStatus status = Must(node.GetGroupStatus(group));
    out << "group " << group << " checkpoint " << status.checkpoint_instance << " trimmed "
        << status.trimmed_instance << " version " << status.members.version;
    for (const NodeId voter : status.members.voters) out << " voter " << voter;
    for (const NodeId observer : status.members.observers) out << " observer " << observer;
    out << '\n';
    for (Position from{status.trimmed_instance + 1, 0};;) {
      const LogPage page = Must(node.ReadLog(group, from));
      for (const LoggedCommand& command : page.commands) {
        out << "machine " << command.smid << ' ' << LineOf(command);
      }
      if (std::exchange(from, page.next) == page.next) break;
    }
  }
  return out.str();
}

}  // namespace synod::compat
