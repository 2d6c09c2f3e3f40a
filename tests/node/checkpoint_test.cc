// Checkpoints, trimming and transfers on real threads and files.
#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "node/harness.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using enum StatusCode;
using std::chrono_literals::operator""ms;

GroupStatus StatusOf(const PNode& node) { return node.GetGroupStatus(kGroup).value(); }

void KeepNoLog(Options& options) { options.checkpoints.retain_bytes = 0; }

// Takes a checkpoint, and waits for the trim behind it.
void Trim(PNode& node) {
  ASSERT_TRUE(node.Read(kGroup, kJournal, "").ok());
  const std::uint64_t instance = node.Checkpoint(kGroup).value().instance;
  ASSERT_TRUE(Eventually([&] { return StatusOf(node).trimmed_instance >= instance; }));
}

std::vector<fs::path> Checkpoints(const Options& options) {
  return {fs::directory_iterator(options.data_dir + "/checkpoints"), fs::directory_iterator()};
}

TEST(Checkpoint, ARestartExecutesOnlyWhatFollowsIt) {
  std::atomic<int> executed = 0;
  Cluster cluster(1, [&](const Command&) {
    ++executed;
    return Status::Ok();
  });
  PNode& node = cluster.Start(1);
  for (const char* value : {"a", "b"}) {
    const Position position = node.Propose(kGroup, kJournal, value).value().position;
    EXPECT_GE(node.Checkpoint(kGroup).value(), position);
    EXPECT_EQ(StatusOf(node).checkpoint_instance, position.instance);
  }
  EXPECT_EQ(StatusOf(node).pin, LogPin::kRetention);
  ASSERT_TRUE(node.Propose(kGroup, kJournal, "c").ok());
  EXPECT_TRUE(Eventually([&] { return Checkpoints(cluster.options(1)).size() == 1; }));
  cluster.Stop(1);
  executed = 0;
  EXPECT_EQ(cluster.Start(1).Read(kGroup, kJournal, "").value(), "abc");
  EXPECT_EQ(executed, 1);
}

TEST(Checkpoint, ReachesAReplicaBehindTheTrimPoint) {
  std::promise<std::uint64_t> restored;
  Cluster cluster(3);
  cluster.Configure(KeepNoLog);
  cluster.StartAll();
  ASSERT_TRUE(cluster.node(3).Propose(kGroup, kJournal, "a").ok());
  cluster.Stop(3);
  const std::string blocks(3 << 20, 'b');
  const Position position = cluster.node(1).Propose(kGroup, kJournal, blocks).value().position;
  for (const int id : {1, 2}) Trim(cluster.node(id));
  PNode& node = cluster.Start(3);
  node.Subscribe([&](const Event& event) {
    if (event.kind == EventKind::kStateRestored) restored.set_value(event.instance);
  });
  EXPECT_GE(restored.get_future().get(), position.instance);
  ASSERT_TRUE(node.Propose(kGroup, kJournal, "c").ok());
  EXPECT_TRUE(node.Read(kGroup, kJournal, "").value() == "a" + blocks + "c");
}

// Leaves node 1 stopped, with "abc" executed and one file of its checkpoint damaged.
void DamageCheckpoint(Cluster& cluster, const std::string& file, bool trim) {
  if (trim) cluster.options(1).checkpoints.retain_bytes = 0;
  Must(cluster.Start(1).Propose(kGroup, kJournal, "abc"));
  Must(cluster.node(1).Checkpoint(kGroup));
  if (trim) Trim(cluster.node(1));
  cluster.Stop(1);
  std::ofstream(Checkpoints(cluster.options(1)).at(0) / file) << "abd";
}

TEST(Checkpoint, AnUntrimmedLogReplacesADamagedOne) {
  for (const char* file : {"0.data", "manifest"}) {
    Cluster cluster(1);
    DamageCheckpoint(cluster, file, /*trim=*/false);
    EXPECT_EQ(Must(cluster.Start(1).Read(kGroup, kJournal, "")), "abc") << file;
  }
}

TEST(Checkpoint, DamageIsNeverRestored) {
  for (const char* file : {"0.data", "manifest"}) {
    Cluster cluster(1);
    DamageCheckpoint(cluster, file, /*trim=*/true);
    PNode& node = cluster.Start(1);
    ASSERT_TRUE(Eventually([&] { return !StatusOf(node).damage.ok(); }));
    EXPECT_THAT(StatusOf(node).damage, FailsWith(kCorruption, file));
    for (const Consistency consistency : {Consistency::kLinearizable, Consistency::kLocal}) {
      const ReadOptions briefly{std::chrono::milliseconds(200), consistency};
      EXPECT_THAT(node.Read(kGroup, kJournal, "", briefly), FailsWith(kDeadlineExceeded, file));
    }
  }
}

// Its snapshot and its restore are whatever a test says.
struct Scripted : Journal {
  std::function<Status(SnapshotWriter&)> write;
  std::function<Status(SnapshotReader&)> read;

  Result<Snapshot> TakeSnapshot() override {
    if (!write) return StateMachine::TakeSnapshot();  // NOLINT(bugprone-parent-virtual-call)
    return Snapshot(write);
  }
  Status Restore(SnapshotReader& in) override { return read(in); }
};

void Use(Cluster& cluster, const Scripted& machine) {
  cluster.options(1).state_machines[0].factory = [machine](GroupId) {
    return std::make_unique<Scripted>(machine);
  };
}

TEST(Checkpoint, HoldsStreamedPartsAndLinkedFiles) {
  Cluster cluster(1);
  const std::string file = cluster.options(1).data_dir + "/file";
  const std::string large(1'500'000, 'x');
  Position position;
  std::atomic<bool> restored = false;
  Scripted machine;
  machine.write = [&](SnapshotWriter& out) {
    std::ofstream(file) << "linked";
    for (const std::string_view piece : {"a", large.c_str(), "b"}) {
      EXPECT_TRUE(out.Append("one/../1", piece).ok());
      EXPECT_TRUE(out.Append("two", "-").ok());
    }
    EXPECT_TRUE(out.Append("empty", "").ok());
    return out.AddFile("file", file);
  };
  machine.read = [&](SnapshotReader& in) {
    EXPECT_EQ(in.position(), position);
    EXPECT_THAT(in.Names(), testing::ElementsAre("empty", "file", "one/../1", "two"));
    EXPECT_TRUE(in.ReadAll("one/../1").value() == "a" + large + "b");
    EXPECT_EQ(in.Read("one/../1", large.size(), 10).value(), "xb");
    EXPECT_EQ(in.Read("two", 9, 1).value(), "");
    EXPECT_EQ(in.ReadAll("empty").value(), "");
    EXPECT_THAT(in.ReadAll("none"), FailsWith(kNotFound, "none"));
    EXPECT_TRUE(in.SaveAs("two", file).ok());
    EXPECT_EQ(in.ReadAll("file").value(), "linked");
    restored = true;
    return Status::Ok();
  };
  Use(cluster, machine);
  position = cluster.Start(1).Propose(kGroup, kJournal, "").value().position;
  ASSERT_TRUE(cluster.node(1).Checkpoint(kGroup).ok());
  EXPECT_EQ(fs::hard_link_count(file), 2);
  cluster.Stop(1);
  ASSERT_TRUE(cluster.Start(1).Read(kGroup, kJournal, "").ok());
  EXPECT_TRUE(restored);
  EXPECT_EQ(fs::file_size(file), 3);
}

TEST(Checkpoint, TheStatusSaysWhatPinsTheLog) {
  Cluster cluster(1);
  cluster.Configure(KeepNoLog);
  Scripted machine;
  Use(cluster, machine);
  ASSERT_TRUE(cluster.Start(1).Propose(kGroup, kJournal, "a").ok());
  EXPECT_THAT(cluster.node(1).Checkpoint(kGroup), FailsWith(kUnsupported, "SMID 1"));
  EXPECT_EQ(StatusOf(cluster.node(1)).pin, LogPin::kNoSnapshots);
  cluster.Stop(1);

  std::atomic<bool> failing = true;
  machine.write = [&](SnapshotWriter& out) {
    static_cast<void>(out.Append(failing ? "" : "name", ""));  // Ignoring it does not help.
    return Status::Ok();
  };
  Use(cluster, machine);
  PNode& node = cluster.Start(1);
  node.PauseTrimming();
  ASSERT_TRUE(node.Read(kGroup, kJournal, "").ok());
  EXPECT_THAT(node.Checkpoint(kGroup), FailsWith(kInvalidArgument, "name"));
  EXPECT_EQ(StatusOf(node).pin, LogPin::kCheckpointFailed);
  EXPECT_THAT(StatusOf(node).pin_detail, testing::HasSubstr("name"));
  failing = false;
  EXPECT_TRUE(Eventually([&] { return StatusOf(node).pin == LogPin::kPaused; }));
  EXPECT_EQ(StatusOf(node).trimmed_instance, 0);
  EXPECT_TRUE(node.GetNodeStatus().value().trimming_paused);
  node.ResumeTrimming();
  EXPECT_TRUE(Eventually([&] { return StatusOf(node).trimmed_instance > 0; }));
}

TEST(Checkpoint, AStopEndsOneThatIsBeingWritten) {
  Cluster cluster(1);
  std::atomic<bool> writing = false;
  Scripted machine;
  machine.write = [&](SnapshotWriter& out) {
    writing = true;
    EXPECT_TRUE(Eventually([&] { return !out.Append("part", "x").ok(); }));
    return Status::Ok();
  };
  Use(cluster, machine);
  PNode& node = cluster.Start(1);
  ASSERT_TRUE(node.Propose(kGroup, kJournal, "a").ok());
  auto call = std::async(std::launch::async, [&] { return node.Checkpoint(kGroup); });
  ASSERT_TRUE(Eventually([&] { return writing.load(); }));
  EXPECT_TRUE(node.Propose(kGroup, kJournal, "execution goes on").ok());
  EXPECT_TRUE(node.Stop().ok());
  EXPECT_EQ(call.get().status().code(), kStopped);
  EXPECT_THAT(Checkpoints(cluster.options(1)), testing::IsEmpty());
}

TEST(ReadLog, PagesThatWaitForSlowCallbacksStayWithinTheBudget) {
  constexpr int kCalls = 100;
  Cluster cluster(1);
  cluster.options(1).memory_budget_bytes = 16 << 20;
  PNode& node = cluster.Start(1);
  const Position position =
      node.Propose(kGroup, kJournal, std::string(1 << 20, 'x')).value().position;
  std::atomic<int> answered = 0;
  for (int i = 0; i < kCalls; ++i) {
    node.ReadLogAsync(kGroup, position,
                      [&](const Result<LogPage>& page) {
                        EXPECT_TRUE(page.ok()) << page.status().ToString();
                        std::this_thread::sleep_for(5ms);  // The slowness is the point.
                        EXPECT_LT(node.GetNodeStatus().value().queued_bytes, 4 << 20);
                        ++answered;
                      },
                      {.timeout = std::chrono::minutes(1)});
  }
  EXPECT_TRUE(Eventually([&] { return answered == kCalls; }));
}

TEST(ReadLog, GivesTheCommandsFromAPositionUntilTheyAreTrimmed) {
  Cluster cluster(1);
  cluster.Configure(KeepNoLog);
  PNode& node = cluster.Start(1);
  const Receipt first = node.Propose(kGroup, kJournal, "a").value();
  EXPECT_EQ(node.Propose(kGroup, kJournal, "fenced", {.if_term = Term{999}}).status().code(),
            kTermChanged);
  const Receipt second = node.Propose(kGroup, kJournal, "b").value();
  const auto is = [](const char* value, const Receipt& receipt) {
    return testing::FieldsAre(kJournal, value, receipt.position, receipt.term, testing::_,
                              NodeId{1}, false);
  };
  const LogPage page = node.ReadLog(kGroup, {}, {.max_bytes = 1}).value();
  EXPECT_THAT(page.commands, testing::ElementsAre(is("a", first)));
  const LogPage rest = node.ReadLog(kGroup, page.next).value();
  EXPECT_THAT(rest.commands, testing::ElementsAre(is("b", second)));
  EXPECT_EQ(node.ReadLog(kGroup, rest.next).value().next, rest.next);
  EXPECT_EQ(node.WaitFor(kGroup, rest.next, {.timeout = 1ms}).status().code(), kDeadlineExceeded);

  Trim(node);
  EXPECT_THAT(node.ReadLog(kGroup, second.position),
              FailsWith(kTrimmed, "starts at instance " + std::to_string(rest.next.instance)));
  auto waited = std::async(std::launch::async, [&] { return node.WaitFor(kGroup, rest.next); });
  const Receipt third = node.Propose(kGroup, kJournal, "c").value();
  EXPECT_GE(waited.get().value(), third.position);
  EXPECT_THAT(node.ReadLog(kGroup, rest.next).value().commands,
              testing::ElementsAre(is("c", third)));
}

}  // namespace
}  // namespace synod::test
