// The diaries as a placed cluster, with two more state machines for what release 1.1 adds. The
// fixtures depend on its bytes and texts, so those stay.
#pragma once

#include <functional>
#include <map>
#include <thread>
#include <vector>

#include "compat/diary.h"
#include "node/backup/force_new_cluster.h"
#include "synod/plugins/leveldb.h"

namespace synod::compat {

inline constexpr Smid kAlarm{3};
inline constexpr Smid kNotebook{4};
inline constexpr Smid kAllSmids[] = {kInMemory, kOnDisk, kAlarm, kNotebook};

inline constexpr std::chrono::seconds kPatience{60};
inline constexpr std::chrono::sys_days kFarOff{std::chrono::year{2200} / 1 / 1};

inline void Eventually(const std::string& what, const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("no " + what);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

// A Diary that throws at "poison", and asks for a wake-up after "wake me".
class Alarm final : public StateMachine {
 public:
  explicit Alarm(bool has_snapshots) : has_snapshots_(has_snapshots) {}

  Result<std::string> Execute(const Command& command) override {
    if (command.value == "poison") throw std::runtime_error("poison");
    return diary_.Execute(command);
  }
  std::optional<std::chrono::system_clock::time_point> NextWakeUp() const override {
    if (!Must(diary_.Query("")).ends_with("wake me\n")) return std::nullopt;
    return std::chrono::system_clock::time_point();
  }
  Status WakeUp(const Command& command) override {
    Command woken = command;
    woken.value = "woken";
    return diary_.Execute(woken).status();
  }
  Result<std::string> Query(std::string_view query) const override { return diary_.Query(query); }
  Result<Snapshot> TakeSnapshot() override {
    return has_snapshots_ ? diary_.TakeSnapshot() : StateMachine::TakeSnapshot();
  }
  Status Restore(SnapshotReader& in) override { return diary_.Restore(in); }

 private:
  const bool has_snapshots_;
  Diary diary_;
};

struct Habits {
  bool timers_run = true;  // If not, they stay pending however overdue they are.
  bool diverges = false;
  GroupId without_snapshots{-1};
};

// In LevelDB. Each value becomes a key, and its first word may ask for a timer of that name. A
// timer that runs adds the key "rang NAME". A query is a prefix.
class Notebook final : public LevelDbStateMachine {
 public:
  explicit Notebook(Habits habits) : habits_(habits) {}

  Result<std::string> Apply(const Command& command, Keys& keys) override {
    const std::string_view name = command.value;
    keys.Put(name, habits_.diverges ? "wrong\n" : LineOf(command));
    if (name.starts_with("now")) keys.SetTimer(name, command.time);
    if (name.starts_with("tomorrow")) keys.SetTimer(name, command.time + std::chrono::days(1));
    if (name.starts_with("far")) keys.SetTimer(name, kFarOff);
    return LineOf(command);
  }
  Status OnTimer(const Command& /*command*/, std::string_view name, Keys& keys) override {
    const std::string key = "rang " + std::string(name);
    keys.Put(key, keys.Get(key) ? "again\n" : "once\n");
    return Status::Ok();
  }
  Result<std::string> Answer(std::string_view prefix, const Keys& keys) const override {
    std::string lines;
    keys.Scan(prefix, "", [&](std::string_view key, std::string_view value) {
      lines.append(key).append(" = ").append(value);
      return true;
    });
    return lines;
  }
  std::optional<std::chrono::system_clock::time_point> NextWakeUp() const override {
    return habits_.timers_run ? LevelDbStateMachine::NextWakeUp() : std::nullopt;
  }

 private:
  const Habits habits_;
};

// Nodes 1 to 3 are the founders. Node N has its files in `home`/N.
class Cluster {
 public:
  explicit Cluster(
      std::string home, std::function<void(Options&)> configure = [](Options&) {})
      : home_(std::move(home)), configure_(std::move(configure)) {}

  std::string home(int number) const { return home_ + "/" + std::to_string(number); }
  const std::map<int, std::unique_ptr<PNode>>& nodes() const { return nodes_; }
  PNode& operator[](int number) const { return *nodes_.at(number); }

  Options OptionsOf(int number, Habits habits = {}) const {
    Options options = DiaryOptions(NodeId{number}, home(number), network_);
    options.members.clear();
    for (const int member : {1, 2, 3, 4, 5}) {
      if (member > 3 && member != number) continue;
      options.members.push_back({NodeId{member}, "node-" + std::to_string(member)});
    }
    options.join = number > 3;
    options.group_count = 3;
    options.replicas = 3;
    options.zone = std::vector{"north", "east", "south", "south", "north"}.at(number - 1);
    options.replace_after = std::chrono::hours(1);
    options.application_version = 7;
    options.request_ids.keep = std::chrono::years(34);  // Nearly the longest.
    options.limits.max_wait = kPatience;
    options.RegisterStateMachine(kAlarm, [habits](GroupId group) {
      return std::make_unique<Alarm>(group != habits.without_snapshots);
    });
    RegisterLevelDbStateMachine(options, kNotebook,
                                [habits](GroupId) { return std::make_unique<Notebook>(habits); });
    configure_(options);
    return options;
  }

  PNode& Start(Options options) {
    const auto number = static_cast<int>(options.node_id.value());
    return *(nodes_[number] = Must(PNode::Start(std::move(options))));
  }

  void Start(std::initializer_list<int> numbers, Habits habits = {}) {
    for (const int number : numbers) Start(OptionsOf(number, habits));
  }

  // Node 1, of a cluster that has been restored or recovered.
  PNode& StartSurvivor(Habits habits) {
    Options options = OptionsOf(1, habits);
    options.members.resize(1);
    options.replicas = 0;
    return Start(std::move(options));
  }

  void Stop(int number) { Must(nodes_.extract(number).mapped()->Stop()); }

  void Stop() {
    while (!nodes_.empty()) Stop(nodes_.begin()->first);
  }

  // What `synodctl recover` does.
  void Recover(int number) const { Must(ForceNewClusterFromSurvivor(home(number) + "/data")); }

 private:
  const std::string home_;
  const std::function<void(Options&)> configure_;
  const synod::testing::MemoryNetwork network_;
  std::map<int, std::unique_ptr<PNode>> nodes_;
};

inline std::string DescribeReceipt(const Receipt& receipt) {
  std::ostringstream out;
  out << receipt.position.instance << '.' << receipt.position.index << " term " << receipt.term
      << " result " << receipt.result;
  return out.str();
}

// A group keeps this id until 2089.
inline ProposeOptions Request(const std::string& round, Smid smid) {
  return {.timeout = kPatience,
          .request_id = round + " " + std::to_string(smid.value()),
          .first_tried = std::chrono::sys_days{std::chrono::year{2055} / 1 / 1}};
}

// The state of each machine in each group that the node holds, and the skipped commands.
inline std::string DescribeReplicas(PNode& node) {
  std::ostringstream out;
  for (const GroupId group : node.ListGroups()) {
    for (const Smid smid : kAllSmids) {
      out << "group " << group << " machine " << smid << '\n'
          << Must(node.Read(group, smid, "", {.timeout = kPatience}));
    }
    const GroupStatus status = Must(node.GetGroupStatus(group));
    for (const Position skipped : status.skipped_commands) {
      out << "skipped " << skipped.instance << '.' << skipped.index << '\n';
    }
  }
  return out.str();
}

}  // namespace synod::compat
