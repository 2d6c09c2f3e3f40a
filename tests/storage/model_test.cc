// Random appends, trims, restarts and disk faults, checked against plain maps.
#include <random>

#include "storage/log_harness.h"
#include "storage/log_model.h"

namespace synod::test {
namespace {

using Operation = SimFileSystem::Operation;

constexpr std::uint64_t kGroups = 3;
constexpr std::uint64_t kStateKeys = 4;
constexpr GroupId kCounter{99};  // Its state says how many appends the log holds.

class Scenario {
 public:
  explicit Scenario(std::uint64_t seed) : disk_(seed), random_(seed) {
    h_.options.segment_bytes = kBlockBytes << Below(4);
    h_.options.budget_bytes = h_.options.segment_bytes * Below(12);
    h_.options.reserve_bytes = h_.options.segment_bytes * Below(2);
    disk_.SetHook([this](Operation operation, const std::string&) { return Meddle(operation); });
  }

  SimFileSystem& disk() { return disk_; }

  void Run(int steps, bool faults) {
    Restart();
    for (int step = 0; step < steps && disk_.powered() && !testing::Test::HasFailure(); ++step) {
      if (faults && Below(12) == 0) Fault();
      if (h_.log) Step();
    }
  }

  // With the faults gone, the log must acknowledge everything by itself and then fall silent.
  void ExpectToSettle() {
    Heal();
    if (!h_.log) Restart();
    if (testing::Test::HasFailure()) return;
    h_.Pass(std::chrono::seconds(10));
    ASSERT_EQ(h_.synced, appends_.size());
    ASSERT_FALSE(h_.failed);
    h_.Pass(std::chrono::seconds(70));  // A stalled index waits for up to a minute.
    const std::uint64_t mutations = disk_.mutations();
    h_.Pass(std::chrono::seconds(3));
    ASSERT_EQ(disk_.mutations(), mutations);
    ASSERT_FALSE(h_.usages.back().disk_full);
    PowerCut();
    ASSERT_STATUS_OK(disk_.Remove("data/index"));
    Restart();
  }

  void PowerCut() {
    h_.Crash();
    disk_.PowerCut();
  }

 private:
  std::uint64_t Below(std::uint64_t limit) { return random_() % limit; }

  void Step() {
    const std::uint64_t choice = Below(16);
    if (choice < 5) Append();
    if (choice == 5) Read();
    if (choice == 6 || choice == 7) {
      h_.clock.now += std::chrono::milliseconds(Below(400));
      h_.log->Tick();
    }
    if (choice >= 8 && choice < 12) h_.writer.RunOne();
    for (std::uint64_t tasks = choice < 12 ? 0 : 2; tasks > 0; --tasks) {
      in_background_ = true;
      h_.background.RunOne();
      in_background_ = false;
    }
  }

  // Appends and writes in the middle of background work, as another thread would.
  Status Meddle(Operation operation) {
    if (in_background_ && Below(8) == 0) {
      in_background_ = false;
      if (Below(2) == 0) Append();
      if (Below(2) == 0) h_.writer.RunOne();
      in_background_ = true;
    }
    if (operation < Operation::kCreate || until_error_ < 0) return {};
    if (until_error_-- > 0) return {};
    return {Below(2) == 0 ? StatusCode::kIoError : StatusCode::kNoSpace, "injected"};
  }

  Record RandomRecord() {
    const GroupId id(Below(kGroups));
    const Model::Group& group = latest_.groups[id];
    const std::string text = Text(++serial_, std::string(Below(8) == 0 ? Below(5000) : 0, 'v'));
    const std::uint64_t choice = Below(20);
    const std::uint64_t earlier =
        group.last + 1 - Below(std::min<std::uint64_t>(group.last + 1, 12));
    if (choice < 3) return {RecordKind::kState, id, Below(kStateKeys), Text(serial_)};
    if (choice < 6) return Entry(earlier, text, id);
    if (choice < 8 && id != GroupId(0)) return Trim(earlier - 1, id);
    if (choice == 8 && Below(8) == 0) return Trim(group.last + (Below(2) << 40), id);
    return Entry(group.last + 1 + (choice == 9 ? Below(100) : 0), text, id);
  }

  void Append() {
    std::vector<Record> records{
        {RecordKind::kState, kCounter, 0, Text(base_ + appends_.size() + 1)}};
    for (std::uint64_t count = Below(4); count > 0; --count) records.push_back(RandomRecord());
    latest_.Apply(records);
    appends_.push_back(records);
    h_.log->Append(std::move(records), Below(4) != 0);
  }

  void Read() {
    const GroupId group(Below(kGroups));
    const std::uint64_t last = latest_.groups[group].last;
    const std::uint64_t first = last - Below(std::min<std::uint64_t>(last + 1, 12));
    appends_.push_back({{RecordKind::kState, kCounter, 0, Text(base_ + appends_.size() + 1)}});
    h_.log->Append(appends_.back(), true);
    const std::size_t ended_failures = h_.failures.size() - (h_.failed ? 1 : 0);
    const Strings values = h_.Read({group, first, kAll, kAll});
    if (values == Strings{"IoError"} || values == Strings{"NoSpace"}) {
      ASSERT_TRUE(h_.failures.size() > ended_failures || !disk_.powered());
    } else if (!disk_.powered()) {  // What cannot be read counts as damaged, and ends the read.
      Strings expected = latest_.From(group, first);
      expected.resize(std::min(expected.size(), values.size()));
      ASSERT_TRUE(values == expected || values == Strings{"Corruption"});
    } else {
      ASSERT_EQ(values, latest_.From(group, first));
    }
  }

  void Fault() {
    using Dropped = SimFileSystem::DroppedPages;
    const std::uint64_t choice = Below(16);
    if (choice < 2) disk_.DropNextSync("", choice == 0 ? Dropped::kStayCached : Dropped::kVanish);
    if (choice == 2) disk_.DropNextSync(".tmp");
    if (choice == 3 || choice == 4) until_error_ = static_cast<int>(Below(12));
    if (choice == 5) disk_.SetCapacity(disk_.UsedBytes() + Below(3) * Below(40'000));
    if (choice == 6 || choice == 7) disk_.SetCapacity(SimFileSystem::kUnlimited);
    if (choice == 8) PowerCut();
    if (choice == 9 && h_.log) static_cast<void>(h_.log->Close());
    if (choice == 9 || choice == 10) h_.Crash();
    if (h_.log) return;
    if (Below(4) == 0) static_cast<void>(disk_.Remove("data/index"));
    Restart();
  }

  void Heal() {
    until_error_ = -1;
    disk_.DropNextSync("no such file");
    disk_.SetCapacity(SimFileSystem::kUnlimited);
  }

  // The log must hold what some prefix of the appends left, with all that were acknowledged.
  void Restart() {
    acknowledged_ = std::max(acknowledged_, h_.synced);
    if (const Status opened = h_.Open(); !opened.ok()) {
      ASSERT_NE(opened.code(), StatusCode::kCorruption) << opened.ToString();
      return;
    }
    const std::uint64_t count = std::stoull(h_.log->LoadState(kCounter, 0).value().value_or("0"));
    ASSERT_GE(count, base_ + std::exchange(acknowledged_, 0));
    ASSERT_LE(count, base_ + appends_.size());
    for (std::uint64_t i = 0; i < count - base_; ++i) durable_.Apply(appends_[i]);
    appends_.clear();
    base_ = count;
    latest_ = durable_;
    if (disk_.powered()) Compare();
  }

  void Compare() {
    for (auto& [id, group] : durable_.groups) {
      ASSERT_EQ(h_.log->LoadTrim(id).value(), group.trim);
      for (std::uint64_t key = 0; key < kStateKeys; ++key) {
        ASSERT_EQ(h_.log->LoadState(id, key).value().value_or(""), group.states[key]);
      }
      std::vector<std::uint64_t> starts{1, group.trim, group.trim + 1};
      for (const auto& [instance, value] : group.entries) {
        if (!group.entries.contains(instance - 1)) starts.push_back(instance);
      }
      for (const std::uint64_t first : starts) {
        ASSERT_EQ(ValuesOf(h_.log->LoadEntries({id, first, kAll, kAll})), durable_.From(id, first));
      }
    }
  }

  SimFileSystem disk_;
  LogHarness h_{disk_};
  std::mt19937_64 random_;
  Model durable_;  // As of the last start, which found `base_` appends.
  Model latest_;
  std::uint64_t base_ = 0;
  std::vector<std::vector<Record>> appends_;  // Since then.
  Ticket acknowledged_ = 0;
  std::uint64_t serial_ = 0;
  int until_error_ = -1;
  bool in_background_ = false;
};

TEST(ModelTest, RandomFaults) {
  for (std::uint64_t seed = 1; seed <= 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(Text("seed ", seed));
    Scenario scenario(seed);
    scenario.Run(1000, /*faults=*/seed % 8 != 0);
    scenario.ExpectToSettle();
  }
}

TEST(ModelTest, APowerCutAfterAnyOperation) {
  for (const bool faults : {false, true}) {
    for (int cut = 0, finished = 0; finished == 0 && !HasFailure(); ++cut) {
      SCOPED_TRACE(Text("cut ", cut, faults ? " with faults" : ""));
      Scenario scenario(faults ? 5 : 3);
      scenario.disk().CutPowerAfter(cut);
      scenario.Run(200, faults);
      finished = scenario.disk().mutations() < static_cast<std::uint64_t>(cut) ? 1 : 0;
      scenario.PowerCut();
      scenario.ExpectToSettle();
    }
  }
}

}  // namespace
}  // namespace synod::test
