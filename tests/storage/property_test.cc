// RapidCheck drives the log with commands, compares it with plain maps after each, and shrinks a
// sequence that fails. The commands run one at a time; model_test.cc has races and failing disks.
#include <rapidcheck.h>
#include <rapidcheck/state.h>

#include <array>
#include <cstdlib>

#include "storage/log_harness.h"
#include "storage/log_model.h"

namespace synod::test {
namespace {

constexpr std::uint64_t kChosenKey = 2;

// Shrinks towards 0.
std::uint64_t Draw(std::uint64_t limit) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::uint64_t>(0, limit));
}

GroupId DrawGroup() { return GroupId{Draw(3)}; }

struct Machine {
  void Open() { RC_ASSERT(h.Open().ToString() == Status::Ok().ToString()); }

  // Whether the log, just opened, holds `model` and nothing else under the names that `all` uses.
  bool Holds(Model model, const Model& all) const {
    for (const auto& [id, names] : all.groups) {
      Model::Group& group = model.groups[id];
      const std::string chosen = h.log->LoadState(id, kChosenKey).value().value_or("");
      if (chosen != group.states[kChosenKey] || h.log->LoadTrim(id).value() != group.trim) {
        return false;
      }
      std::vector<std::uint64_t> starts{1, group.trim, group.trim + 1, group.last + 1};
      for (const auto& [instance, value] : names.entries) {
        if (!names.entries.contains(instance - 1)) starts.push_back(instance);
      }
      for (const std::uint64_t first : starts) {
        if (ValuesOf(h.log->LoadEntries({id, first, kAll, kAll})) != model.From(id, first)) {
          return false;
        }
      }
    }
    return true;
  }

  SimFileSystem disk{Draw(1000)};
  LogHarness h{disk};
};

using LogCommand = rc::state::Command<Model, Machine>;

// One synced append, as a group would make it. It is relative to the group's state, so it stays
// valid when the commands before it are shrunk away.
class Change {
 public:
  std::vector<Record> RecordsFor(Model model) const {
    Model::Group& group = model.groups[group_];
    const std::uint64_t chosen = std::stoull("0" + group.states[kChosenKey]);
    const std::uint64_t open = model.From(group_, chosen + 1).size();
    switch (kind_) {
      case kAppend:
        return Entries(group.last + 1);
      case kOverwrite:  // A chosen value is never written again.
        return Entries(chosen + 1 + distance_ % (group.last - chosen + 1));
      case kGap:
        return Entries(group.last + 2 + distance_);
      case kChoose:
        return {Chosen(chosen + open - distance_ % 2 * (open / 2))};
      case kTrim:  // It may lie below an earlier trim.
        return {Trim(chosen - distance_ % (chosen + 1), group_)};
      default: {  // A peer's checkpoint takes the group past all that it has.
        const std::uint64_t through = group.last + (distance_ << 32);
        return {Chosen(through), Trim(through, group_)};
      }
    }
  }

  std::string Describe() const {
    constexpr std::array kNames{"append", "overwrite", "gap", "choose", "trim", "install"};
    return Text(kNames.at(kind_), " in group ", group_, ", distance ", distance_, ", ", count_,
                " of ", padding_, " bytes and \"", tag_, "\"");
  }

 private:
  enum Kind : std::uint8_t { kAppend, kOverwrite, kGap, kChoose, kTrim, kInstall };

  std::vector<Record> Entries(std::uint64_t first) const {
    std::vector<Record> entries;
    for (std::uint64_t key = first; key < first + count_; ++key) {
      entries.push_back(Entry(key, Text(key, ":", tag_, std::string(padding_, 'v')), group_));
    }
    return entries;
  }

  Record Chosen(std::uint64_t through) const {
    return {RecordKind::kState, group_, kChosenKey, Text(through)};
  }

  Kind kind_ = *rc::gen::element(kAppend, kAppend, kAppend, kOverwrite, kOverwrite, kGap, kChoose,
                                 kChoose, kTrim, kTrim, kInstall);
  GroupId group_ = DrawGroup();
  std::uint64_t distance_ = Draw(70);  // The index has pages of 64 entries.
  std::uint64_t count_ = 1 + Draw(24);
  std::uint64_t padding_ = Draw(400);
  std::uint64_t tag_ = Draw(1000);
};

// Also reads from the last key of the append, and from the one after.
struct Commit : LogCommand {
  void apply(Model& model) const override { model.Apply(change.RecordsFor(model)); }
  void run(const Model& before, Machine& machine) const override {
    const std::vector<Record> records = change.RecordsFor(before);
    const Ticket ticket = machine.h.log->Append(records, /*sync=*/true);
    machine.h.Run();
    RC_ASSERT(machine.h.synced == ticket);
    const Record& record = records.back();
    Model after = nextState(before);
    for (const std::uint64_t first : {record.key, record.key + 1}) {
      RC_ASSERT(machine.h.Read({record.group, first, kAll, kAll}) ==
                after.From(record.group, first));
    }
  }
  void show(std::ostream& out) const override { out << change.Describe(); }

  Change change;
};

// The append is kept whole or not at all, and whole if it was acknowledged. Then it is repeated.
struct CutPowerInCommit : Commit {
  void run(const Model& before, Machine& machine) const override {
    machine.disk.CutPowerAfter(static_cast<int>(operations));
    const Ticket ticket = machine.h.log->Append(change.RecordsFor(before), /*sync=*/true);
    machine.h.Run();
    const bool acknowledged = machine.h.synced == ticket;
    machine.h.Crash();
    machine.disk.PowerCut();
    machine.Open();
    const Model after = nextState(before);
    RC_ASSERT(machine.Holds(after, after) || (!acknowledged && machine.Holds(before, after)));
    Commit::run(before, machine);
  }
  void show(std::ostream& out) const override {
    out << change.Describe() << ", with a power cut after " << operations << " operations";
  }

  std::uint64_t operations = Draw(8);
};

// A page ends at its last instance, at a gap, or with the entry that fills it.
struct ReadPage : LogCommand {
  void run(const Model& before, Machine& machine) const override {
    Model model = before;
    const std::uint64_t last = model.groups[group].last;
    const std::uint64_t first = last - std::min(last, back);
    Strings expected;
    std::size_t bytes = 0;
    for (const std::string& value : model.From(group, first)) {
      expected.push_back(value);
      bytes += Entry(0, "").meta.size() + value.size();
      if (bytes >= max_bytes || expected.size() > span) break;
    }
    RC_ASSERT(machine.h.Read({group, first, first + span, max_bytes}) == expected);
  }
  void show(std::ostream& out) const override {
    out << Text("read ", span + 1, " entries or ", max_bytes, " bytes of group ", group, " from ",
                back, " before its last");
  }

  GroupId group = DrawGroup();
  std::uint64_t back = Draw(40);
  std::uint64_t span = Draw(40);
  std::uint64_t max_bytes = Draw(4000);
};

// Lets the log seal, store its index, copy live records forward and free segments.
struct LetTimePass : LogCommand {
  void run(const Model& /*before*/, Machine& machine) const override {
    machine.h.Pass(std::chrono::milliseconds(1200));
  }
  void show(std::ostream& out) const override { out << "wait"; }
};

struct Reopen : LogCommand {
  enum Ending : std::uint8_t { kClose, kKill, kPowerCut };

  void run(const Model& before, Machine& machine) const override {
    if (ending == kClose) RC_ASSERT(machine.h.log->Close().ok());
    machine.h.Crash();
    if (ending == kPowerCut) machine.disk.PowerCut();
    if (loses_index) RC_ASSERT(machine.disk.Remove("data/index").ok());
    machine.Open();
    RC_ASSERT(machine.Holds(before, before));
  }
  void show(std::ostream& out) const override {
    out << std::array{"close", "kill", "cut the power"}.at(ending)
        << (loses_index ? ", lose the index" : "") << " and reopen";
  }

  Ending ending = *rc::gen::element(kClose, kKill, kPowerCut);
  bool loses_index = Draw(2) == 1;
};

template <typename... Commands>
bool HoldsUnder() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread. The caller's own setting wins.
  setenv("RC_PARAMS", "seed=1 max_success=50 max_size=80", /*overwrite=*/0);
  return rc::check([] {
    Machine machine;
    machine.h.options.segment_bytes = kBlockBytes << Draw(4);
    machine.h.options.budget_bytes = machine.h.options.segment_bytes * Draw(12);
    machine.Open();
    rc::state::check(Model(), machine, rc::state::gen::execOneOfWithArgs<Commands...>());
  });
}

TEST(PropertyTest, ARunningLogEqualsAMap) {
  EXPECT_TRUE((HoldsUnder<Commit, Commit, Commit, ReadPage, ReadPage, LetTimePass>()));
}

TEST(PropertyTest, RestartsAndPowerCutsKeepWhatWasAcknowledged) {
  EXPECT_TRUE((HoldsUnder<Commit, Commit, Commit, CutPowerInCommit, LetTimePass, Reopen>()));
}

}  // namespace
}  // namespace synod::test
