// Parts of synod-kv and synod-bench that a healthy cluster does not exercise.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "bench/histogram.h"
#include "bench/ledger.h"
#include "kv/commands.h"
#include "kv/record.h"
#include "kv/store.h"

namespace synod {
namespace {

using kv::Kind;
using testing::HasSubstr;
using testing::StartsWith;
using namespace std::string_literals;

class MemorySnapshot final : public SnapshotWriter, public SnapshotReader {
 public:
  Status Append(std::string_view name, std::string_view bytes) override {
    parts[std::string(name)] += bytes;
    return Status::Ok();
  }
  Result<std::string> ReadAll(std::string_view name) override {
    return parts.at(std::string(name));
  }

  std::map<std::string, std::string> parts;
};

Result<std::string> Execute(kv::Store& store, const std::string& bytes) {
  Command command{};
  command.value = bytes;
  return store.Execute(command);
}

TEST(StoreTest, TheStoredEncodingIsFixed) {
  EXPECT_EQ(kv::Encode({Kind::kSet, {"k", "vv"}}), "\1\1\1\0\0\0k\2\0\0\0vv"s);
}

TEST(StoreTest, ARecordThatItCannotReadIsNotSkipped) {
  kv::Store store;
  EXPECT_THAT(Execute(store, "\2\1").status().message(), HasSubstr("version 2"));
  for (const std::string& bad : {""s, "\1\x63"s, "\1\1"s, "\1\3\1\0"s, "\1\3\2\0\0\0k"s}) {
    EXPECT_FALSE(Execute(store, bad).ok());
  }
}

TEST(StoreTest, RestoreBringsBackTheStateAtTheSnapshot) {
  kv::Store store;
  ASSERT_TRUE(Execute(store, kv::Encode({Kind::kSet, {"a", "1"}})).ok());
  Result<Snapshot> snapshot = store.TakeSnapshot();
  ASSERT_TRUE(Execute(store, kv::Encode({Kind::kIncr, {"a"}})).ok());
  ASSERT_TRUE(Execute(store, kv::Encode({Kind::kIncr, {"b"}})).ok());
  MemorySnapshot saved;
  ASSERT_TRUE(snapshot.value().WriteTo(saved).ok());
  ASSERT_TRUE(store.Restore(saved).ok());
  EXPECT_EQ(store.Query(kv::Encode({Kind::kGet, {"a", "b"}})).value(),
            kv::Encode({Kind::kReplies, {"$1\r\n1\r\n", "$-1\r\n"}}));

  saved.parts.begin()->second.pop_back();
  EXPECT_EQ(store.Restore(saved).code(), StatusCode::kCorruption);
}

TEST(WriteReplyTest, SaysUnknownUnlessNoPartCanHaveRun) {
  const Result<Receipt> done = Receipt{":2\r\n", {}, {}};
  const Result<Receipt> refused = Status(StatusCode::kTooManyWaiters, "busy");
  const Result<Receipt> lost = Status::OutcomeUnknown(StatusCode::kDeadlineExceeded, "late");
  EXPECT_EQ(kv::WriteReply({done, done}), ":4\r\n");
  EXPECT_THAT(kv::WriteReply({refused}), StartsWith("-ERR "));
  EXPECT_THAT(kv::WriteReply({refused, refused}), StartsWith("-ERR "));
  EXPECT_THAT(kv::WriteReply({lost}), StartsWith("-UNKNOWN "));
  EXPECT_THAT(kv::WriteReply({refused, lost}), StartsWith("-UNKNOWN "));
  EXPECT_THAT(kv::WriteReply({refused, done}), StartsWith("-UNKNOWN "));
}

bench::Ledgers LedgersOf(const std::vector<std::string>& values) {
  bench::Ledgers ledgers;
  std::uint32_t index = 0;
  for (const std::string& value : values) ledgers[0].Add({1, index++}, value);
  return ledgers;
}

TEST(LedgerTest, NoticesLossRepetitionOrderAndDamage) {
  const std::string a(100, 'a');
  const std::string b(100, 'b');
  const bench::Ledgers acknowledged = LedgersOf({a, b});
  EXPECT_EQ(bench::Compare(acknowledged, LedgersOf({a, b})), "");
  for (const std::vector<std::string>& executed : std::vector<std::vector<std::string>>{
           {}, {a}, {a, b, b}, {b, a}, {a, b + 'b'}, {a, b.substr(1) + 'x'}}) {
    EXPECT_THAT(bench::Compare(acknowledged, LedgersOf(executed)), HasSubstr("group 0"));
  }
  EXPECT_THAT(bench::Compare({}, acknowledged), HasSubstr("executed 2"));
}

TEST(HistogramTest, PercentilesAreWithinOnePercent) {
  bench::Histogram low;
  bench::Histogram high;
  for (int i = 1; i <= 10000; ++i) (i <= 3000 ? low : high).Add(std::chrono::microseconds(i));
  low.Merge(high);
  EXPECT_NEAR(low.Percentile(1), 100, 2);
  EXPECT_NEAR(low.Percentile(50), 5000, 50);
  EXPECT_NEAR(low.Percentile(99), 9900, 99);
}

}  // namespace
}  // namespace synod
