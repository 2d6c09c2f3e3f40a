// Marking a log as damaged and setting it aside, with a crash after every operation.
#include "storage/damage.h"

#include <functional>
#include <map>

#include "base/bytes.h"
#include "storage/log_harness.h"

namespace synod::test {
namespace {

using Operation = SimFileSystem::Operation;
using Tree = std::map<std::string, std::uint64_t>;  // Hashes by path. Directories end in a slash.

enum class Crash : std::uint8_t { kPower, kProcess };

constexpr int kSeeds = 8;

// A log with spares, a reserve and a companion, among things that are not its own.
struct Site {
  explicit Site(std::uint64_t seed = 1) : disk(seed) {
    h.options.reserve_bytes = 8192;
    EXPECT_TRUE(h.Open().ok());
    for (std::uint64_t key = 1; key <= 6; ++key) h.Commit({Entry(key, std::string(4000, 'v'))});
    EXPECT_TRUE(h.log->Close().ok());
    h.Crash();
    for (const char* path : {"checkpoints/3/empty", "kv", "lost+found"}) {
      EXPECT_TRUE(disk.CreateDirectories(Text("data/", path)).ok());
    }
    for (const char* path : {"checkpoints/top", "checkpoints/3/state", "kv/table", "notes.txt",
                             "0000000000.segment.spare"}) {
      disk.SetContents(Text("data/", path), path);
    }
    disk.PowerCut();  // Settles what Close left unsynced, so that later cuts change no contents.
  }

  void Walk(const std::string& root, const std::string& below, Tree& tree) {
    for (const std::string& name : disk.List(root + below).value()) {
      const std::string path = below + name;
      if (disk.List(root + path).ok()) {
        tree[path + "/"];
        Walk(root, path + "/", tree);
      } else {
        tree[path] = Hash(disk.Contents(root + path));
      }
    }
  }

  Tree All(const std::string& root = "data/") {
    Tree tree;
    Walk(root, "", tree);
    return tree;
  }

  // What must move together.
  Tree LogInPlace() {
    Tree tree = All();
    std::erase_if(tree, [](const auto& file) {
      const std::string& path = file.first;
      return path.starts_with("damaged-") ||
             !(path.starts_with("checkpoints/") || path.ends_with(".segment") ||
               path.starts_with("index/") || path == "synod.manifest" ||
               path == "synod.manifest.copy" || path == "synod.damaged");
    });
    return tree;
  }

  Result<DamageReport> Inspect() { return InspectDamage(disk, "data", companions); }
  Result<std::string> Move() { return SetAside(disk, "data", companions, "bad manifest"); }

  // Lets `call` make `operations` changes and then crashes. True if it had finished by then.
  bool RunAndCrash(int operations, Crash crash, const std::function<Status()>& call) {
    disk.SetHook([&](Operation operation, const std::string&) {
      if (operation >= Operation::kCreate) --operations;
      return operations < 0 ? Status(StatusCode::kIoError, "crashed") : Status::Ok();
    });
    const Status status = call();
    disk.SetHook(nullptr);
    EXPECT_EQ(status.ok(), operations >= 0) << status.ToString();
    crash == Crash::kPower ? disk.PowerCut() : disk.ProcessCrash();
    return operations >= 0;
  }

  void ExpectSetAside(Tree log) {
    log["reason.txt"] = Hash("bad manifest\n");
    EXPECT_EQ(disk.List("data").value(),
              (Strings{"LOCK", "damaged-1", "kv", "lost+found", "notes.txt"}));
    EXPECT_EQ(All("data/damaged-1/"), log);
    EXPECT_EQ(disk.Contents("data/kv/table"), "kv/table");
    EXPECT_EQ(h.Reopen(), Strings{});
    h.Crash();
  }

  // What a start finds after a crash: the whole log in place, or the whole log aside.
  void ExpectWholeSomewhere(const Tree& log, bool finished) {
    const bool in_place = LogInPlace() == log;
    if (disk.List("data/damaged-1.moving").ok()) {
      ASSERT_EQ(h.Open().code(), StatusCode::kCorruption);
    }
    const DamageReport report = Inspect().value();
    ASSERT_TRUE(report.set_aside_before || (in_place && !finished));
    EXPECT_EQ(report.marked.has_value(), !report.set_aside_before && log.contains("synod.damaged"));
    if (!report.set_aside_before) {
      ASSERT_TRUE(LogInPlace() == log);
      ASSERT_EQ(Move().value(), "data/damaged-1");
    }
    ExpectSetAside(log);
  }

  SimFileSystem disk;
  LogHarness h{disk};
  const Strings companions{"checkpoints", "absent"};
};

void ForEachCrash(const std::function<void(Crash, int seed)>& test) {
  test(Crash::kProcess, 0);
  for (int seed = 1; seed <= kSeeds; ++seed) test(Crash::kPower, seed);
}

TEST(DamageTest, InspectingAnUnmarkedDirectoryOnlyListsIt) {
  Site site;
  std::vector<Operation> operations;
  site.disk.SetHook([&](Operation operation, const std::string&) {
    operations.push_back(operation);
    return Status::Ok();
  });
  for (const char* directory : {"data", "data/kv", "missing"}) {
    const DamageReport report = InspectDamage(site.disk, directory, site.companions).value();
    EXPECT_FALSE(report.marked || report.set_aside_before);
  }
  EXPECT_EQ(operations, std::vector(3, Operation::kList));
}

TEST(DamageTest, AMarkIsWholeOrAbsentAfterAnyCrashAndTheFirstReasonStays) {
  ForEachCrash([](Crash crash, int seed) {
    for (int step = 0, finished = 0; finished == 0; ++step) {
      Site site(seed * 1000 + step);
      finished = site.RunAndCrash(
          step, crash, [&] { return MarkDamaged(site.disk, "data", "the first, longer one"); });
      const std::optional<std::string> marked = site.Inspect().value().marked;
      EXPECT_EQ(marked.value_or("the first, longer one"), "the first, longer one");
      EXPECT_TRUE(marked || finished == 0);
      EXPECT_EQ(site.h.Reopen().size(), 6);
      ASSERT_STATUS_OK(MarkDamaged(site.disk, "data", "second"));
      site.disk.PowerCut();
      EXPECT_EQ(site.Inspect().value().marked, marked.value_or("second"));
    }
  });
}

TEST(DamageTest, TheLogIsWholeSomewhereAfterAnyCrashOfSetAside) {
  for (const bool marked : {false, true}) {
    ForEachCrash([&](Crash crash, int seed) {
      for (int step = 0, finished = 0; finished == 0 && !testing::Test::HasFailure(); ++step) {
        SCOPED_TRACE(Text("seed ", seed, ", step ", step));
        Site site(seed * 1000 + step);
        if (marked) static_cast<void>(MarkDamaged(site.disk, "data", "bad record"));
        const Tree log = site.LogInPlace();
        finished = site.RunAndCrash(step, crash, [&] { return site.Move().status(); });
        site.ExpectWholeSomewhere(log, finished != 0);
      }
    });
  }
}

TEST(DamageTest, TheLogIsWholeSomewhereAfterAnyCrashOfTheResumption) {
  for (const Crash first : {Crash::kProcess, Crash::kPower}) {
    int resumed = 0;
    ForEachCrash([&](Crash second, int seed) {
      for (int step = 0, finished = 0; finished == 0; ++step) {
        for (int later = 0, inspected = 0; inspected == 0 && !testing::Test::HasFailure();
             ++later) {
          SCOPED_TRACE(Text("seed ", seed, ", steps ", step, " and ", later));
          Site site(seed * 10000 + step * 100 + later);
          const Tree log = site.LogInPlace();
          finished = site.RunAndCrash(step, first, [&] { return site.Move().status(); });
          inspected = site.RunAndCrash(later, second, [&] { return site.Inspect().status(); });
          resumed += 1 - inspected;
          site.ExpectWholeSomewhere(log, finished != 0);
        }
        if (testing::Test::HasFailure()) return;
      }
    });
    EXPECT_GT(resumed, 100);
  }
}

TEST(DamageTest, RenamesWhatCannotBeLinked) {
  for (const char* unlinkable : {"", "state"}) {
    Site site;
    const Tree log = site.LogInPlace();
    site.disk.SetHook([&](Operation operation, const std::string& path) {
      const bool refuse = operation == Operation::kLink && path.ends_with(unlinkable);
      return refuse ? Status(StatusCode::kUnsupported, "no links") : Status::Ok();
    });
    ASSERT_STATUS_OK(site.Move().status());
    site.disk.PowerCut();
    site.ExpectSetAside(log);
  }
}

TEST(DamageTest, SetAsideFinishesAnInterruptedMoveOnlyUnderTheLock) {
  Site site;
  const Tree log = site.LogInPlace();
  site.disk.SetHook([](Operation operation, const std::string& path) {
    const bool fail = operation == Operation::kRemove && path == kManifest;
    return fail ? Status(StatusCode::kIoError, "injected") : Status::Ok();
  });
  ASSERT_FALSE(site.Move().ok());
  site.disk.SetHook(nullptr);
  {
    const auto lock = site.disk.Open("data/LOCK", OpenMode::kLock).value();
    EXPECT_EQ(site.Inspect().status().code(), StatusCode::kDirectoryLocked);
  }
  EXPECT_EQ(site.Move().value(), "data/damaged-1");
  site.ExpectSetAside(log);
}

TEST(DamageTest, AFullDiskCostsOnlyTheWordsOfTheMark) {
  Site site;
  site.disk.SetCapacity(site.disk.UsedBytes());
  ASSERT_STATUS_OK(MarkDamaged(site.disk, "data", "bad record"));
  EXPECT_EQ(site.Inspect().value().marked, "");
  ASSERT_STATUS_OK(site.Move().status());
  EXPECT_EQ(site.disk.Contents("data/damaged-1/reason.txt"), "bad manifest\n");
}

TEST(DamageTest, LaterLogsGetLaterNumbersAndTheirOwnMarks) {
  Site site;
  ASSERT_STATUS_OK(site.Move().status());
  const Tree first = site.All("data/damaged-1/");
  for (int number = 2; number <= 11; ++number) {
    ASSERT_STATUS_OK(site.h.Open());
    ASSERT_STATUS_OK(MarkDamaged(site.disk, "data", Text(number)));
    site.h.Crash();
    const DamageReport report = site.Inspect().value();
    EXPECT_TRUE(report.set_aside_before);
    EXPECT_EQ(report.marked, Text(number));
    EXPECT_EQ(site.Move().value(), Text("data/damaged-", number));
  }
  EXPECT_TRUE(site.All("data/damaged-1/") == first);
}

TEST(DamageTest, LeavesAnOpenLogAndAForeignDirectoryAlone) {
  Site site;
  ASSERT_STATUS_OK(site.h.Open());
  site.disk.SetContents("data/kv/index", "mine");
  site.disk.SetContents("data/kv/damaged-goods", "mine");
  const Tree before = site.All();
  EXPECT_EQ(site.Move().status().code(), StatusCode::kDirectoryLocked);
  EXPECT_EQ(SetAside(site.disk, "data/kv", {}, "").status().code(), StatusCode::kForeignDirectory);
  EXPECT_TRUE(site.All() == before);
}

}  // namespace
}  // namespace synod::test
