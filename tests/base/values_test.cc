// The parts of src/base that are plain values.
#include <gmock/gmock.h>

#include <array>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <random>

#include "base/budget.h"
#include "base/bytes.h"
#include "base/check.h"
#include "base/coding.h"
#include "base/fifo.h"
#include "base/flat_map.h"
#include "base/reporter.h"
#include "synod/function.h"

namespace synod {
namespace {

TEST(FifoTest, ErasesFromTheMiddleOfARingThatHasWrapped) {
  Fifo<std::unique_ptr<int>> fifo;
  for (int i = 0; i < 11; ++i) {
    fifo.Push(std::make_unique<int>(i));
    if (i % 3 == 1) fifo.DropFront();
  }
  fifo.EraseIf(2, [](const auto& item) { return *item % 2 == 1; });
  std::vector<int> left;
  while (!fifo.empty()) left.push_back(*fifo.Pop());
  EXPECT_EQ(left, (std::vector{4, 5, 6, 8, 10}));
}

TEST(FifoTest, KeepsItsOrderWhileALargeRingShrinks) {
  Fifo<int> fifo;
  for (int i = 0; i < 100'000; ++i) fifo.Push(int{i});
  for (int i = 0; i < 100'000; ++i) ASSERT_EQ(fifo.Pop(), i);
}

TEST(FlatMapTest, BehavesLikeAMap) {
  FlatMap<int, int> flat;
  std::map<int, int> model;
  std::mt19937 random(1);
  for (int step = 0; step < 2000; ++step) {
    const auto key = static_cast<int>(random() % 12);
    ASSERT_EQ(flat.contains(key), model.contains(key));
    if (random() % 3 == 0) {
      flat.erase(key);
      model.erase(key);
    } else {
      ASSERT_EQ(flat[key] += step, model[key] += step);
    }
    using Entries = std::vector<std::pair<int, int>>;
    ASSERT_EQ(Entries(flat.begin(), flat.end()), Entries(model.begin(), model.end()));
  }
}

TEST(FifoTest, BehavesLikeADequeAndReleasesWhatItPops) {
  Fifo<std::shared_ptr<int>> fifo;
  std::deque<std::weak_ptr<int>> model;
  std::mt19937 random(1);
  for (int step = 0; step < 20'000; ++step) {
    const bool filling = step / 500 % 2 == 0;
    if (model.empty() || random() % 10 < (filling ? 6 : 3)) {
      auto item = std::make_shared<int>(step);
      model.push_back(item);
      fifo.Push(std::move(item));
    } else {
      ASSERT_EQ(fifo.front(), model.front().lock());
      const int expected = *fifo.front();
      ASSERT_EQ(*fifo.Pop(), expected);
      ASSERT_TRUE(model.front().expired());
      model.pop_front();
    }
    ASSERT_EQ(fifo.size(), model.size());
    ASSERT_EQ(fifo.empty(), model.empty());
    if (model.empty()) continue;
    const std::size_t index = random() % model.size();
    ASSERT_EQ(fifo[index], model[index].lock());
    ASSERT_EQ(fifo.back(), model.back().lock());
  }
}

TEST(ValueTest, TheDefaultHasTheDigestOfNoBytes) { EXPECT_EQ(Value().digest(), Hash("")); }

TEST(DecoderTest, ReadsWhatWasPut) {
  constexpr std::array<std::uint64_t, 4> kNumbers{0, 127, 128,
                                                  std::numeric_limits<std::uint64_t>::max()};
  std::string bytes;
  PutFixed(bytes, std::uint16_t{0x0201});
  for (const std::uint64_t number : kNumbers) PutVarint(bytes, number);
  EXPECT_EQ(bytes.substr(0, 6), std::string("\x01\x02\x00\x7f\x80\x01", 6));
  Decoder in(bytes);
  EXPECT_EQ(in.Fixed<std::uint16_t>(), 0x0201);
  EXPECT_FALSE(in.finished());
  for (const std::uint64_t number : kNumbers) EXPECT_EQ(in.Varint(), number);
  EXPECT_TRUE(in.finished());
}

TEST(DecoderTest, StaysFailedAfterReadingPastTheEnd) {
  Decoder in("abc");
  EXPECT_EQ(in.Fixed<std::uint32_t>(), 0);
  EXPECT_EQ(in.Take(1), "");
  EXPECT_FALSE(in.ok());
  EXPECT_FALSE(in.finished());
}

TEST(DecoderTest, RefusesCutAndEndlessVarints) {
  for (const std::string& bytes : {std::string("\x80"), std::string(11, '\x80') + '\x01'}) {
    Decoder in(bytes);
    in.Varint();
    EXPECT_FALSE(in.ok());
  }
}

TEST(BytesTest, ASliceKeepsTheOwnerAlive) {
  const auto owner = std::make_shared<std::string>("abcdef");
  Bytes slice = Bytes(owner, *owner).Slice(std::string_view(*owner).substr(2, 2));
  EXPECT_EQ(slice.view(), "cd");
  EXPECT_EQ(owner.use_count(), 2);
  slice = Bytes();
  EXPECT_EQ(owner.use_count(), 1);
}

template <std::size_t kPadding>
void ExpectOwnsItsCallable() {
  const auto count = std::make_shared<int>(0);
  Function<int(std::unique_ptr<int>)> first =
      [count, padding = std::array<char, kPadding>()](std::unique_ptr<int> step) {
        return *count += *step + padding[0];
      };
  EXPECT_EQ(first(std::make_unique<int>(2)), 2);
  auto second = std::move(first);
  EXPECT_EQ(second(std::make_unique<int>(3)), 5);
  EXPECT_EQ(count.use_count(), 2);
  second = nullptr;
  EXPECT_EQ(count.use_count(), 1);
}

TEST(FunctionTest, OwnsASmallCallable) { ExpectOwnsItsCallable<1>(); }
TEST(FunctionTest, OwnsALargeCallable) { ExpectOwnsItsCallable<200>(); }

TEST(FunctionTest, AnEmptyCallableMakesAnEmptyFunction) {
  EXPECT_FALSE(Function<void()>(std::function<void()>()));
  EXPECT_FALSE(Function<void()>(static_cast<void (*)()>(nullptr)));
  EXPECT_TRUE(Function<void()>([] {}));
}

TEST(BudgetTest, GrantsUpToItsLimitOrOneItemOfAnySize) {
  Budget budget(10);
  EXPECT_TRUE(budget.TryTake(50));
  EXPECT_FALSE(budget.TryTake(1));
  budget.Return(46);
  EXPECT_FALSE(budget.TryTake(7));
  EXPECT_FALSE(budget.spent());
  EXPECT_TRUE(budget.TryTake(6));
  EXPECT_TRUE(budget.spent());
}

TEST(ReporterTest, FiltersByLevelAndKeepsEachMessageOnOneLine) {
  struct Lines final : Logger {
    void Log(LogLevel /*level*/, std::string_view message) override { all.emplace_back(message); }
    std::vector<std::string> all;
  };
  const auto lines = std::make_shared<Lines>();
  const Reporter reporter(lines, LogLevel::kInfo, "node 1: ");
  reporter.Debug("hidden");
  reporter.Info("group ", GroupId{7}, " has ", 3, " votes");
  reporter.Error("a\r\nb\x1b");
  EXPECT_THAT(lines->all, testing::ElementsAre("node 1: group 7 has 3 votes", "node 1: a??b?"));
}

TEST(StatusTest, TellsItsCodeMessageAndOutcome) {
  EXPECT_EQ(Status::Ok().ToString(), "Ok");
  EXPECT_EQ(Error(StatusCode::kNotFound, "key ", 5).ToString(), "NotFound: key 5");
  EXPECT_FALSE(Error(StatusCode::kStopped, "early").outcome_unknown());
  EXPECT_EQ(Status::OutcomeUnknown(StatusCode::kStopped, "late").ToString(),
            "Stopped: late (outcome unknown)");
}

TEST(ResultTest, PassesOnAValueOrTheFailure) {
  const auto twice = [](Result<std::unique_ptr<int>> input) -> Result<int> {
    SYNOD_ASSIGN_OR_RETURN(const std::unique_ptr<int> number, std::move(input));
    return 2 * *number;
  };
  EXPECT_EQ(twice(std::make_unique<int>(4)).value(), 8);
  EXPECT_EQ(twice(Error(StatusCode::kNoSpace, "full")).status().code(), StatusCode::kNoSpace);
  EXPECT_EQ(twice(Status::Ok()).status().code(), StatusCode::kInvalidArgument);
}

TEST(ResultDeathTest, TheValueOfAFailureAbortsWithTheStatus) {
  const Result<int> failed = Error(StatusCode::kNoSpace, "full");
  EXPECT_DEATH(failed.value(), "NoSpace: full");
}

}  // namespace
}  // namespace synod
