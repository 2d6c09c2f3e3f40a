#include "chaos/checker.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <unordered_map>

namespace synod::chaos {
namespace {

// A value is written as GET would answer it. This one has been blurred down to its length.
constexpr char kBlurred = '?';

struct Effect {
  std::string value;
  std::string reply;  // Empty for an error, which no successful operation has.
};

Effect Increment(const std::string& value) {
  std::int64_t number = 0;
  if (value != kNil) {
    std::from_chars(value.data() + 1, value.data() + value.size(), number);
    const bool is_integer = value == '$' + std::to_string(number);
    if (!is_integer || number == std::numeric_limits<std::int64_t>::max()) return {value, ""};
  }
  const std::string text = std::to_string(number + 1);
  return {'$' + text, ':' + text};
}

Effect Apply(const Operation& operation, const std::string& value) {
  switch (operation.verb) {
    case Verb::kGet:
      return {value, value};
    case Verb::kSet:
      return {'$' + operation.argument, "+OK"};
    case Verb::kIncr:
      return Increment(value);
    case Verb::kAppend: {
      const std::string longer = (value == kNil ? "$" : value) + operation.argument;
      return {longer, ':' + std::to_string(longer.size() - 1)};
    }
    case Verb::kDel:
      return {kNil, value == kNil ? ":0" : ":1"};
  }
  return {};
}

// Builds an order from the front, depth first, and never enters a dead end twice.
class Search {
 public:
  Search(const History& history, std::size_t max_steps) : steps_left_(max_steps) {
    for (const Operation& operation : history) {
      const Outcome outcome = operation.outcome();
      if (outcome == Outcome::kRefused) continue;
      if (operation.verb == Verb::kIncr) may_blur_ = false;
      if (outcome == Outcome::kSucceeded) {
        required_.push_back(&operation);
        if (operation.verb == Verb::kGet) reads_.push_back(operation.reply);
      } else if (operation.verb != Verb::kGet) {
        optional_.push_back(&operation);
      }
    }
    std::sort(reads_.begin(), reads_.end());
    placed_.assign(required_.size(), kOpen);
  }

  Finding Run() {
    if (optional_.size() > std::numeric_limits<Mask>::digits) return {Verdict::kGaveUp, ""};
    if (Extend(kNil, 0, 0)) return {Verdict::kLinearizable, ""};
    if (steps_left_ == 0) return {Verdict::kGaveUp, ""};
    return {Verdict::kViolation, dead_end_};
  }

 private:
  using Mask = std::uint64_t;  // A set of optional operations.
  static constexpr char kOpen = '-';
  static constexpr char kPlaced = '+';

  // Whether the order so far, which has `count` required operations, can be completed.
  bool Extend(const std::string& value, Mask used, std::size_t count) {
    if (count == required_.size()) return true;
    if (steps_left_ == 0) return false;
    --steps_left_;
    if (!IsNew(value, used)) return false;

    // Nothing can come next that was called after this one returned.
    const Operation& due = FirstToReturn();
    if (count >= longest_) NoteDeadEnd(value, due, count);

    std::vector<std::size_t> candidates;
    for (std::size_t i = 0; i < required_.size(); ++i) {
      if (placed_[i] == kPlaced || required_[i]->called > due.returned) continue;
      // A read that fits changes nothing, so placing it at once loses no order.
      if (required_[i]->verb == Verb::kGet && required_[i]->reply == value) {
        return Place(i, value, used, count);
      }
      candidates.push_back(i);
    }
    for (const std::size_t i : candidates) {
      const Effect effect = Apply(*required_[i], value);
      if (effect.reply == required_[i]->reply && Place(i, effect.value, used, count)) return true;
    }
    for (std::size_t i = 0; i < optional_.size(); ++i) {
      const Mask bit = Mask{1} << i;
      if ((used & bit) != 0 || optional_[i]->called > due.returned) continue;
      if (Extend(Blur(Apply(*optional_[i], value).value), used | bit, count)) return true;
    }
    return false;
  }

  bool Place(std::size_t index, const std::string& value, Mask used, std::size_t count) {
    placed_[index] = kPlaced;
    const bool completed = Extend(Blur(value), used, count + 1);
    placed_[index] = kOpen;
    return completed;
  }

  // A state is no better than the same one with more optional operations to spare.
  bool IsNew(const std::string& value, Mask used) {
    std::vector<Mask>& earlier = visited_[placed_ + value];
    for (const Mask mask : earlier) {
      if ((mask & ~used) == 0) return false;
    }
    earlier.push_back(used);
    return true;
  }

  const Operation& FirstToReturn() const {
    std::size_t first = placed_.find(kOpen);
    for (std::size_t i = first + 1; i < required_.size(); ++i) {
      if (placed_[i] == kOpen && required_[i]->returned < required_[first]->returned) first = i;
    }
    return *required_[first];
  }

  // Without INCR, a value that begins no read matters only by its length. Forgetting the rest
  // saves trying unknown appends in each of their orders.
  std::string Blur(const std::string& value) const {
    if (!may_blur_ || value == kNil) return value;
    const auto read = std::lower_bound(reads_.begin(), reads_.end(), value);
    if (read != reads_.end() && read->starts_with(value)) return value;
    std::string blurred(value.size(), kBlurred);
    return blurred;
  }

  void NoteDeadEnd(const std::string& value, const Operation& due, std::size_t count) {
    longest_ = count + 1;
    dead_end_ = "the longest order takes " + std::to_string(count) + " of " +
                std::to_string(required_.size()) + " successes, leaves " +
                (value.front() == kBlurred ? "a value that nobody read" : value) +
                " and has no place for: " + ToString(due);
  }

  std::vector<const Operation*> required_;  // Those that succeeded.
  std::vector<const Operation*> optional_;  // Writes that ended unknown.
  std::vector<std::string> reads_;          // Sorted.
  bool may_blur_ = true;
  std::string placed_;  // A letter for each required operation.
  std::unordered_map<std::string, std::vector<Mask>> visited_;
  std::size_t steps_left_;
  std::size_t longest_ = 0;
  std::string dead_end_;
};

}  // namespace

Outcome Operation::outcome() const {
  if (reply == kNoReply || reply.starts_with("-UNKNOWN")) return Outcome::kUnknown;
  return reply.starts_with('-') ? Outcome::kRefused : Outcome::kSucceeded;
}

std::string_view NameOf(Verb verb) {
  constexpr std::array kNames{"GET", "SET", "INCR", "APPEND", "DEL"};
  return kNames.at(static_cast<std::size_t>(verb));
}

std::string ToString(const Operation& operation) {
  return std::to_string(operation.called) + ".." + std::to_string(operation.returned) + " node " +
         std::to_string(operation.node) + ' ' + std::string(NameOf(operation.verb)) +
         (operation.argument.empty() ? "" : " ") + operation.argument + " -> " + operation.reply;
}

Finding Check(const History& history, std::size_t max_steps) {
  return Search(history, max_steps).Run();
}

}  // namespace synod::chaos
