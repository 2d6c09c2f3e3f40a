// Transactions, watches and digests in synod-kv's store, with the clock in the test's hands.

#include <gmock/gmock.h>

#include "cluster/store_harness.h"
#include "kv/exec.h"
#include "kv/record.h"
#include "kv/transaction.h"

namespace synod::test {
namespace {

using testing::HasSubstr;
using namespace std::string_literals;

class StoreTransactionTest : public StoreCommandTest {
 protected:
  kv::WatchSet Watch(const std::string& key) {
    const kv::Watch watch{{key}};
    kv::WatchSet watches;
    watches.Add(watch, GroupId{0}, Execute(kv::EncodeWatch(watch)).value());
    EXPECT_TRUE(store().EndBatch().ok());
    return watches;
  }

  bool Holds(const kv::WatchSet& watches) {
    const std::string reply = RunRecord(kv::EncodeExec({}, watches, 100));
    EXPECT_THAT(reply, testing::AnyOf("*0", "*-1"));
    return reply == "*0";
  }

  static std::string ExecOf(const std::vector<kv::Request>& writes, std::size_t limit = 1000) {
    kv::Exec exec;
    for (const kv::Request& write : writes) {
      exec.steps.emplace_back(std::get<kv::Write>(kv::Interpret(write)));
    }
    return kv::EncodeExec(exec, {}, limit);
  }

  static ldb::Rows Listed(Digest digest) {
    struct Lister final : DigestWriter {
      Status Add(std::string_view key, std::string_view value) override {
        rows.emplace_back(key, value);
        return Status::Ok();
      }
      ldb::Rows rows;
    } lister;
    EXPECT_TRUE(digest.WriteTo(lister).ok());
    return lister.rows;
  }

  ldb::Rows Listed() { return Listed(store().TakeDigest().value()); }
};

TEST_F(StoreTransactionTest, AWatchIsJudgedAlikeAfterARestartAndFromASnapshot) {
  const kv::WatchSet untouched = Watch("a");
  const kv::WatchSet undone = Watch("b");
  Run({"SET", "b", "1"});
  Run({"DEL", "b"});
  const kv::WatchSet later = Watch("b");
  const kv::WatchSet shared = Watch("a");
  const auto verdicts = [&] {
    return std::vector{Holds(untouched), Holds(undone), Holds(later), Holds(shared)};
  };
  const std::vector expected{true, false, true, true};
  EXPECT_EQ(verdicts(), expected);
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(verdicts(), expected);
  MoveThroughSnapshot();
  EXPECT_EQ(verdicts(), expected);
  Run({"INCR", "a"});
  EXPECT_EQ(verdicts(), (std::vector{false, false, true, false}));
}

TEST_F(StoreTransactionTest, ExpiryEndsOnlyTheWatchesFromBeforeIt) {
  Run({"SET", "k", "v", "PX", "10"});
  const kv::WatchSet before = Watch("k");
  time_ += 10;
  EXPECT_TRUE(Holds(before));
  time_ += 1;
  const kv::WatchSet after = Watch("k");
  for (int sweeps = 0; sweeps < 2; ++sweeps, Sweep()) {
    EXPECT_FALSE(Holds(before));
    EXPECT_TRUE(Holds(after));
  }
}

TEST_F(StoreTransactionTest, AWatchLastsAnHourAtLeastAndLeavesNoRow) {
  constexpr kv::Millis kHour = kv::Watches::kPeriod;
  time_ = kHour - 1;
  const kv::WatchSet kept = Watch("kept");
  const kv::WatchSet written = Watch("written");
  time_ += kHour;
  Watch("other");
  Sweep();
  Run({"SET", "written", "v"});
  EXPECT_TRUE(Holds(kept));
  EXPECT_FALSE(Holds(written));

  // Writes no longer clear the oldest rows, so those must not count even before they are swept.
  time_ += kHour;
  Watch("other");
  Run({"SET", "kept", "v"});
  EXPECT_FALSE(Holds(kept));

  time_ += 2 * kHour;
  ASSERT_TRUE(Reopen().ok());
  EXPECT_TRUE(WakesBy(time_));
  Sweep();
  EXPECT_EQ(Rows(), (ldb::Rows{{"dkept", "v"}, {"dwritten", "v"}}));
  EXPECT_FALSE(WakesBy(INT64_MAX));
}

TEST_F(StoreTransactionTest, OneThatFailsOrPassesALimitLeavesNothing) {
  const std::string big(kv::kMaxTransactionValueBytes / 3, 'x');
  const kv::WatchSet watch = Watch("n");
  const ldb::Rows before = Listed();
  const kv::Request set{"SET", "n", "1", "EX", "9"};
  const std::string unknown = kv::Encode({kv::Kind::kExec, {"\1\x63"}}).substr(2);
  EXPECT_EQ(Execute(ExecOf({set}) + unknown).status().code(), StatusCode::kGroupStopped);
  Run({"DEL", "other"});
  EXPECT_EQ(Listed(), before);
  EXPECT_EQ(Execute(ExecOf({set, set}, /*limit=*/10)).value(), kv::kReplyTooLarge);
  EXPECT_THAT(RunRecord(ExecOf({set, {"MSET", "a", big, "b", big, "c", big, "d", "xx"}})),
              HasSubstr("may have 32 MiB together"));
  EXPECT_EQ(Listed(), before);
  EXPECT_TRUE(Holds(watch));
}

TEST_F(StoreTransactionTest, Format3IsFixedAndNeededOnlyForWatches) {
  const std::string exec = ExecOf({{"INCR", "n"}}, 9);
  EXPECT_EQ(exec, "\1\x13\1\0\0\0009\7\0\0\0\1\3\1\0\0\0n"s);
  EXPECT_EQ(RunRecord(exec), "*1\r\n:1");
  EXPECT_EQ(Format(), "1");

  const std::string lapse = kv::EncodeNumber(2 * kv::Watches::kPeriod);
  const std::string made_at = kv::EncodeNumber(2) + kv::EncodeNumber(7);
  const std::string token = std::string(8, '\xff') + lapse + made_at;
  EXPECT_EQ(Execute("\1\x12\1\0\0\0n"s).value(), "\1\x12\x20\0\0\0"s + token);
  EXPECT_EQ(Listed(),
            (ldb::Rows{{"dn", "1"}, {"i", lapse + lapse + 'n'}, {'i' + lapse + 'n', made_at}}));
  const auto part = [](int kind, const std::vector<std::string_view>& fields) {
    return kv::Encode({static_cast<kv::Kind>(kind), fields});
  };
  EXPECT_EQ(RunRecord(part(19, {"99", part(20, {"n", token}), part(21, {"2", "n"}),
                                part(22, {"0", "n"}), part(23, {"+x\r\n"})})),
            "*3\r\n:1\r\n*1\r\n$1\r\n1\r\n+x");
  ASSERT_TRUE(Reopen().ok());
  ASSERT_TRUE(Execute(kv::Encode({kv::Kind::kSeal, {}}), /*group=*/1).ok());
  ASSERT_TRUE(store(1).EndBatch().ok());
  EXPECT_EQ(Format(), "3");
}

TEST_F(StoreTransactionTest, ADigestIsFrozenAndTheSameHoweverTheStateWasReached) {
  const auto replay = [&](const std::function<void()>& between) {
    Close();
    std::filesystem::remove_all(path());
    EXPECT_TRUE(Reopen().ok());
    instance_ = 0;
    time_ = 1000;
    for (const std::function<void()>& step : std::vector<std::function<void()>>{
             [&] { Set("{t}a", "1"); }, [&] { Seal(); }, [&] { Run({"PSETEX", "b", "150", "2"}); },
             [&] { Watch("b"); }, [&] { Run({"DEL", "{t}a"}); }, [&] { Sweep(); },
             [&] { RunRecord(ExecOf({{"SETEX", "c", "9", "3"}, {"INCR", "d"}})); }}) {
      step();
      time_ += 100;
      between();
    }
    return Listed();
  };
  const ldb::Rows replayed = replay([] {});
  EXPECT_EQ(replayed.size(), 8);
  EXPECT_EQ(replay([&] { EXPECT_TRUE(Reopen().ok()); }), replayed);
  EXPECT_EQ(replay([&] { MoveThroughSnapshot(); }), replayed);
  EXPECT_EQ(replay([&] { store().NextWakeUp(); }), replayed);

  ASSERT_TRUE(store().StoreCluster(7).ok());
  Set("c", "of another group", 1);
  Digest frozen = store().TakeDigest().value();
  ASSERT_TRUE(Execute(kv::Encode({kv::Kind::kIncr, {"d"}})).ok());
  EXPECT_NE(Listed(), replayed);
  EXPECT_EQ(Listed(std::move(frozen)), replayed);
}

// These bytes are what release 1.0 stores for that command.
TEST_F(StoreTransactionTest, ADigestOfTheRowsOfRelease1IsThatOfAReplay) {
  Run({"PSETEX", "k", "24", "v"});
  const std::string group = 'g' + kv::EncodeNumber(1);
  const std::string deadline = kv::EncodeNumber(1024);
  ASSERT_TRUE(database_
                  ->Write({{"\0v"s, {"2"}},
                           {group + "dk", {"v"}},
                           {group + "ek", {deadline}},
                           {group + 'f' + deadline + 'k', {""}},
                           {group + "mclock", {kv::EncodeNumber(1000)}},
                           {group + 'p', {kv::EncodeNumber(1) + kv::EncodeNumber(7)}}})
                  .ok());
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Listed(store(1).TakeDigest().value()), Listed());
}

TEST_F(StoreTransactionTest, AStoreThatIsMadeAnewSyncsWhatItsPredecessorWrote) {
  Run({"SETEX", "k", "9", "v"});
  stores_.clear();
  EXPECT_TRUE(WakesBy(time_ + 9100));
  ASSERT_TRUE(store().MakeDurable().ok());
  disk_->CutPower();
  Close();
  disk_->DropUnsynced();
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Get("k"), "v");
}

}  // namespace
}  // namespace synod::test
