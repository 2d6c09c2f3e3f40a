#include "chaos/checker.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

namespace synod::chaos {
namespace {

using enum Verb;
using enum Verdict;
using Random = std::mt19937_64;

constexpr const char* kUnknown = "-UNKNOWN the command may have been executed";
constexpr const char* kRefused = "-ERR the command was not executed";

Verdict Judge(const History& history) { return Check(history).verdict; }

TEST(Checker, AcceptsEachVerbInTurn) {
  EXPECT_EQ(Judge({}), kLinearizable);
  EXPECT_EQ(Judge({{kGet, "", kNil, 0, 1},
                   {kDel, "", ":0", 2, 3},
                   {kIncr, "", ":1", 4, 5},
                   {kAppend, "9", ":2", 6, 7},
                   {kIncr, "", ":20", 8, 9},
                   {kSet, "a", "+OK", 10, 11},
                   {kGet, "", "$a", 12, 13},
                   {kDel, "", ":1", 14, 15},
                   {kGet, "", kNil, 16, 17}}),
            kLinearizable);
}

TEST(Checker, LetsOverlappingWritesTakeEitherOrderButOnlyOne) {
  for (const char* last : {"$a", "$b"}) {
    History history{{kSet, "a", "+OK", 0, 1}, {kSet, "b", "+OK", 1, 2}, {kGet, "", last, 3, 4}};
    EXPECT_EQ(Judge(history), kLinearizable);
    history.push_back({kGet, "", "$a", 5, 6});
    history.push_back({kGet, "", "$b", 5, 6});
    EXPECT_EQ(Judge(history), kViolation);
  }
}

TEST(Checker, FindsAStaleReadAndNamesIt) {
  const Finding finding =
      Check({{kSet, "a", "+OK", 0, 1}, {kSet, "b", "+OK", 2, 3}, {kGet, "", "$a", 4, 5, 7}});
  EXPECT_EQ(finding.verdict, kViolation);
  EXPECT_TRUE(finding.explanation.ends_with("4..5 node 7 GET -> $a")) << finding.explanation;
}

TEST(Checker, FindsReadsThatGoBackDuringAWrite) {
  EXPECT_EQ(Judge({{kSet, "a", "+OK", 0, 9}, {kGet, "", "$a", 1, 2}, {kGet, "", kNil, 3, 4}}),
            kViolation);
}

TEST(Checker, FindsALostWrite) {
  EXPECT_EQ(Judge({{kSet, "a", "+OK", 0, 1}, {kGet, "", kNil, 2, 3}}), kViolation);
  EXPECT_EQ(Judge({{kSet, "a", "+OK", 0, 1}, {kDel, "", ":0", 2, 3}}), kViolation);
  EXPECT_EQ(Judge({{kAppend, "a", ":1", 0, 3}, {kAppend, "b", ":1", 1, 2}}), kViolation);
  EXPECT_EQ(Judge({{kIncr, "", ":1", 0, 3}, {kIncr, "", ":1", 1, 2}}), kViolation);
}

TEST(Checker, FindsAWriteThatRanTwice) {
  EXPECT_EQ(Judge({{kIncr, "", ":1", 0, 1}, {kIncr, "", ":3", 2, 3}}), kViolation);
  EXPECT_EQ(Judge({{kIncr, "", kUnknown, 0, 1}, {kGet, "", "$2", 2, 3}}), kViolation);
  EXPECT_EQ(Judge({{kAppend, "a", kUnknown, 0, 1}, {kGet, "", "$aa", 2, 3}}), kViolation);
}

TEST(Checker, FindsARefusedWriteThatShows) {
  EXPECT_EQ(Judge({{kSet, "a", kRefused, 0, 1}, {kGet, "", kNil, 2, 3}}), kLinearizable);
  EXPECT_EQ(Judge({{kSet, "a", kRefused, 0, 1}, {kGet, "", "$a", 2, 3}}), kViolation);
  EXPECT_EQ(Judge({{kIncr, "", "-NOTMEMBER", 0, 1}, {kIncr, "", ":2", 2, 3}}), kViolation);
}

TEST(Checker, LetsAnUnknownWriteLandLateOrNeverButNotEarly) {
  for (const char* reply : {kUnknown, kNoReply}) {
    History history{{kSet, "a", reply, 2, 3}, {kSet, "b", "+OK", 4, 5}, {kGet, "", "$b", 6, 7}};
    EXPECT_EQ(Judge(history), kLinearizable);
    history.push_back({kGet, "", "$a", 8, 9});
    EXPECT_EQ(Judge(history), kLinearizable);
    history.push_back({kGet, "", "$b", 10, 11});
    EXPECT_EQ(Judge(history), kViolation);
    EXPECT_EQ(Judge({{kGet, "", "$a", 0, 1}, {kSet, "a", reply, 2, 3}}), kViolation);
  }
}

TEST(Checker, DoesNotTryEveryOrderOfUnknownAppends) {
  History history{{kGet, "", "$z", 2, 3}};
  for (char letter = 'a'; letter < 'm'; ++letter) {
    history.push_back({kAppend, {letter}, kUnknown, 0, 1});
  }
  EXPECT_EQ(Check(history, 50'000).verdict, kViolation);
  history.front().reply = "$lkjihgfedcba";
  EXPECT_EQ(Check(history, 50'000).verdict, kLinearizable);
}

TEST(Checker, SaysWhenItGivesUp) {
  EXPECT_EQ(Check({{kIncr, "", ":1", 0, 1}, {kIncr, "", ":2", 2, 3}}, 1).verdict, kGaveUp);
  EXPECT_EQ(Judge(History(65, {kIncr, "", kUnknown, 0, 1})), kGaveUp);
}

// A second model of a key, which shares nothing with the checker's.
std::string Execute(const Operation& operation, std::optional<std::string>& value) {
  if (operation.verb == kGet) return value ? '$' + *value : kNil;
  if (operation.verb == kDel) return std::exchange(value, std::nullopt) ? ":1" : ":0";
  if (operation.verb == kSet) {
    value = operation.argument;
    return "+OK";
  }
  if (operation.verb == kIncr) {
    value = std::to_string(std::stoll(value.value_or("0")) + 1);
    return ':' + *value;
  }
  value = value.value_or("") + operation.argument;
  return ':' + std::to_string(value->size());
}

// A linearizable history, in the order of its effects. One operation in `odds` fails.
History Generate(Random& random, int length, int odds) {
  const bool counter = random() % 2 == 0;
  const Verb grow = counter ? kIncr : kAppend;
  const std::vector<Verb> verbs{kGet, kGet, kGet, grow, grow, grow, kSet, kDel};
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  std::optional<std::string> value;
  History history;
  for (int i = 1; i <= length; ++i) {
    Operation operation{verbs[random() % verbs.size()], "", "", 10 * i, 10 * i};
    operation.called -= below(30);
    operation.returned += below(30);
    if (operation.verb == kSet || operation.verb == kAppend) {
      operation.argument = std::to_string(i) + (counter ? "000" : ",");
    }
    if (below(odds) != 0) {
      operation.reply = Execute(operation, value);
    } else {
      const int fate = below(3);  // Refused, lost, or executed after its return.
      if (fate == 2) Execute(operation, value);
      operation.reply = fate == 0 ? kRefused : kUnknown;
      operation.called -= 40;
      operation.returned = operation.called + 1;
    }
    history.push_back(operation);
  }
  return history;
}

// Spoils the history around one SET that a GET saw, in a way that no order can explain.
bool PlantFault(History& history, int kind) {
  for (auto read = history.rbegin(); read != history.rend(); ++read) {
    const auto write = std::find_if(history.begin(), history.end(), [&](const Operation& other) {
      return other.verb == kSet && other.reply == "+OK" && read->reply == '$' + other.argument;
    });
    if (write == history.end()) continue;
    if (kind == 0) {  // It was refused, and shows.
      write->reply = kRefused;
    } else if (kind == 1) {  // It shows before its call.
      write->called = write->returned = read->returned + 1;
    } else {  // It shows again after it was overwritten.
      const std::int64_t later = read->returned + 1;
      const std::string stale = read->reply;
      history.push_back({kSet, "7", "+OK", later, later + 1});
      history.push_back({kGet, "", stale, later + 2, later + 3});
    }
    return true;
  }
  return false;
}

TEST(Checker, AcceptsSeededHistoriesUntilAFaultIsPlanted) {
  int planted = 0;
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    History history = Generate(random, 100, 15);
    std::shuffle(history.begin(), history.end(), random);
    ASSERT_EQ(Judge(history), kLinearizable) << "seed " << seed;
    if (!PlantFault(history, seed % 3)) continue;
    ++planted;
    ASSERT_EQ(Judge(history), kViolation) << "seed " << seed;
  }
  EXPECT_GT(planted, 120);
}

// Tries every order, with none of the checker's shortcuts.
bool HasOrder(const History& rest, const std::optional<std::string>& value) {
  const auto succeeded = [](const Operation& one) { return one.outcome() == Outcome::kSucceeded; };
  if (std::none_of(rest.begin(), rest.end(), succeeded)) return true;
  for (int i = 0; i < std::ssize(rest); ++i) {
    const Operation& next = rest[i];
    const auto precedes = [&](const Operation& other) {
      return succeeded(other) && other.returned < next.called;
    };
    if (next.reply == kRefused || std::any_of(rest.begin(), rest.end(), precedes)) continue;
    std::optional<std::string> after = value;
    if (Execute(next, after) != next.reply && succeeded(next)) continue;
    History others = rest;
    others.erase(others.begin() + i);
    if (HasOrder(others, after)) return true;
  }
  return false;
}

TEST(Checker, AgreesWithAnExhaustiveSearch) {
  constexpr int kSeeds = 3000;
  int violations = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    History history = Generate(random, 8, 3);
    // Two operations trade times, which may or may not leave an order.
    Operation& one = history[random() % 4];
    Operation& other = history[4 + random() % 4];
    std::swap(one.called, other.called);
    std::swap(one.returned, other.returned);
    const bool has_order = HasOrder(history, std::nullopt);
    violations += has_order ? 0 : 1;
    ASSERT_EQ(Judge(history), has_order ? kLinearizable : kViolation) << "seed " << seed;
  }
  EXPECT_GT(violations, kSeeds / 10);
  EXPECT_LT(violations, kSeeds * 9 / 10);
}

}  // namespace
}  // namespace synod::chaos
