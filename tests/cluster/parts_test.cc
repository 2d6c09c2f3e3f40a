// Parts of synod-kv and synod-bench that a healthy cluster does not exercise.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "bench/histogram.h"
#include "bench/ledger.h"
#include "kv/replies.h"

namespace synod {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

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

TEST(WriteReplyTest, SendsTheClientElsewhereOnlyIfNothingCanHaveRun) {
  const Result<Receipt> done = Receipt{":2\r\n", {}, {}};
  const Result<Receipt> outside = Status(StatusCode::kNotMember, "never sent");
  const Result<Receipt> removed = Status::OutcomeUnknown(StatusCode::kNotMember, "sent");
  EXPECT_THAT(kv::WriteReply({outside}), StartsWith("-NOTMEMBER "));
  EXPECT_THAT(kv::WriteReply({removed}), StartsWith("-UNKNOWN "));
  EXPECT_THAT(kv::WriteReply({outside, done}), StartsWith("-UNKNOWN "));
  EXPECT_THAT(kv::ChangeReply({}, outside.status()), StartsWith("-NOTMEMBER "));
  EXPECT_THAT(kv::ChangeReply({}, removed.status()), StartsWith("-UNKNOWN "));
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
