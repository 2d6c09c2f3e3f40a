// The syntax of the commands that read or write keys.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "kv/clock.h"
#include "kv/glob.h"
#include "kv/record.h"
#include "kv/syntax.h"
#include "synod/internal/parse_number.h"

namespace kv {
namespace {

// How a command or option states a time.
struct TimeUnit {
  std::string_view option;  // Of SET.
  Millis scale;
  Flag origin;
};

constexpr TimeUnit kEx{"ex", 1000, kFromNow};
constexpr TimeUnit kPx{"px", 1, kFromNow};
constexpr TimeUnit kExAt{"exat", 1000, kFromEpoch};
constexpr TimeUnit kPxAt{"pxat", 1, kFromEpoch};

// Stands in for the present, which is not known before the command has been stamped. It is in 2109.
constexpr Millis kLatestNow = Millis{1} << 42;

// Nothing if the deadline would not fit in 64 bits.
std::optional<Millis> ToMillis(std::int64_t count, const TimeUnit& unit) {
  Millis millis = 0;
  if (__builtin_mul_overflow(count, unit.scale, &millis)) return std::nullopt;
  if (unit.origin == kFromNow && millis > INT64_MAX - kLatestNow) return std::nullopt;
  return millis;
}

Answer InvalidTime(const Request& request) {
  return Refuse("invalid expire time in " + Quote(Lowered(request[0])) + " command");
}

template <Probe kProbe, bool kAsArray = false>
Action PlanRead(const Request& request) {
  return Read{kProbe, {request.begin() + 1, request.end()}, kAsArray};
}

Action PlanType(const Request& request) {
  return Read{.probe = Probe::kExists, .keys = {request[1]}, .form = Form::kType};
}

template <Kind kKind>
Action PlanWrite(const Request& request) {
  return Write{Encode({kKind, {request.begin() + 1, request.end()}}), kKind == Kind::kGetDel};
}

template <Kind kKind>
Action PlanPairs(const Request& request) {
  return request.size() % 2 == 0 ? WrongArity(Lowered(request[0])) : PlanWrite<kKind>(request);
}

struct SetOptions {
  int flags = 0;
  const TimeUnit* unit = nullptr;
  std::string_view time{};
};

Action PlanSetWith(const Request& request, std::string_view value, SetOptions options) {
  std::optional<Millis> millis = 0;
  if (options.unit != nullptr) {
    const std::optional<std::int64_t> count = ParseInteger(options.time);
    if (!count) return Answer{ErrorReply(kNotAnInteger)};
    millis = ToMillis(*count, *options.unit);
    if (!millis || *millis <= 0) return InvalidTime(request);
    options.flags |= options.unit->origin;
  }
  return Write{
      Encode({Kind::kSetWith,
              {request[1], value, std::to_string(options.flags), std::to_string(*millis)}}),
      (options.flags & kReturnOld) != 0};
}

const TimeUnit* FindTimeOption(std::string_view word) {
  for (const TimeUnit* unit : {&kEx, &kPx, &kExAt, &kPxAt}) {
    if (unit->option == word) return unit;
  }
  return nullptr;
}

// An option may be repeated, and its last time counts.
Action PlanSet(const Request& request) {
  if (request.size() == 3) return PlanWrite<Kind::kSet>(request);
  SetOptions options;
  for (std::size_t i = 3; i < request.size(); ++i) {
    const std::string word = Lowered(request[i]);
    const TimeUnit* unit = FindTimeOption(word);
    if (word == "nx" && (options.flags & kXx) == 0) {
      options.flags |= kNx;
    } else if (word == "xx" && (options.flags & kNx) == 0) {
      options.flags |= kXx;
    } else if (word == "get") {
      options.flags |= kReturnOld;
    } else if (word == "keepttl" && options.unit == nullptr) {
      options.flags |= kKeepTtl;
    } else if (unit != nullptr && (options.flags & kKeepTtl) == 0 &&
               (options.unit == nullptr || options.unit == unit) && i + 1 < request.size()) {
      options.unit = unit;
      options.time = request[++i];
    } else {
      return Refuse("syntax error");
    }
  }
  return PlanSetWith(request, request[2], options);
}

template <const TimeUnit& kUnit>
Action PlanSetEx(const Request& request) {
  return PlanSetWith(request, request[3], {.unit = &kUnit, .time = request[2]});
}

Action PlanGetSet(const Request& request) {
  return PlanSetWith(request, request[2], {.flags = kReturnOld});
}

template <int kSign>
Action PlanIncrBy(const Request& request) {
  const std::optional<std::int64_t> amount = request.size() == 2 ? 1 : ParseInteger(request[2]);
  if (!amount) return Answer{ErrorReply(kNotAnInteger)};
  if (kSign < 0 && *amount == INT64_MIN) return Refuse("decrement would overflow");
  return Write{Encode({Kind::kIncrBy, {request[1], std::to_string(kSign * *amount)}})};
}

Action PlanExpireIn(const Request& request, const TimeUnit& unit) {
  using Condition = std::pair<std::string_view, Flag>;
  static constexpr auto kConditions =
      std::to_array<Condition>({{"nx", kNx}, {"xx", kXx}, {"gt", kGt}, {"lt", kLt}});
  int flags = 0;
  for (std::size_t i = 3; i < request.size(); ++i) {
    const auto* found = std::ranges::find(kConditions, Lowered(request[i]), &Condition::first);
    if (found == kConditions.end()) return Refuse("Unsupported option " + Excerpt(request[i]));
    flags |= found->second;
  }
  if ((flags & kNx) != 0 && flags != kNx) {
    return Refuse("NX and XX, GT or LT options at the same time are not compatible");
  }
  if ((flags & kGt) != 0 && (flags & kLt) != 0) {
    return Refuse("GT and LT options at the same time are not compatible");
  }
  const std::optional<std::int64_t> count = ParseInteger(request[2]);
  if (!count) return Answer{ErrorReply(kNotAnInteger)};
  const std::optional<Millis> millis = ToMillis(*count, unit);
  if (!millis) return InvalidTime(request);
  return Write{Encode(
      {Kind::kExpire, {request[1], std::to_string(flags | unit.origin), std::to_string(*millis)}})};
}

template <const TimeUnit& kUnit>
Action PlanExpire(const Request& request) {
  return PlanExpireIn(request, kUnit);
}

// The last of a repeated option counts.
Action PlanScan(const Request& request) {
  const std::optional<std::uint64_t> cursor = synod::ParseNumber<std::uint64_t>(request[1]);
  if (!cursor) return Refuse("invalid cursor");
  Scan scan{*cursor};
  bool wants_strings = true;
  for (std::size_t i = 2; i < request.size(); i += 2) {
    if (i + 1 == request.size()) return Refuse("syntax error");
    const std::string option = Lowered(request[i]);
    const std::string& value = request[i + 1];
    if (option == "count") {
      const std::optional<std::int64_t> count = ParseInteger(value);
      if (!count) return Answer{ErrorReply(kNotAnInteger)};
      if (*count < 1) return Refuse("syntax error");
      scan.count = *count;
    } else if (option == "match") {
      if (value.size() > kMaxPatternBytes) return Refuse("a pattern may have 1024 bytes");
      scan.pattern = value;
    } else if (option == "type") {
      wants_strings = Lowered(value) == "string";
    } else {
      return Refuse("syntax error");
    }
  }
  if (!wants_strings) return Answer{ArrayHeader(2) + BulkReply("0") + ArrayHeader(0)};
  return scan;
}

Action PlanDbSize(const Request& /*request*/) { return DbSize{}; }

constexpr auto kKeyCommands = std::to_array<Syntax>({
    {"get", 2, 2, PlanRead<Probe::kValue>},
    {"set", 3, kAnyWords, PlanSet},
    {"mget", 2, kAnyWords, PlanRead<Probe::kValue, /*kAsArray=*/true>},
    {"exists", 2, kAnyWords, PlanRead<Probe::kExists>},
    {"type", 2, 2, PlanType},
    {"strlen", 2, 2, PlanRead<Probe::kLength>},
    {"ttl", 2, 2, PlanRead<Probe::kTtl>},
    {"pttl", 2, 2, PlanRead<Probe::kPttl>},
    {"setnx", 3, 3, PlanWrite<Kind::kMsetNx>},
    {"setex", 4, 4, PlanSetEx<kEx>},
    {"psetex", 4, 4, PlanSetEx<kPx>},
    {"getset", 3, 3, PlanGetSet},
    {"getdel", 2, 2, PlanWrite<Kind::kGetDel>},
    {"mset", 3, kAnyWords, PlanPairs<Kind::kMset>},
    {"msetnx", 3, kAnyWords, PlanPairs<Kind::kMsetNx>},
    {"del", 2, kAnyWords, PlanWrite<Kind::kDel>},
    {"append", 3, 3, PlanWrite<Kind::kAppend>},
    {"incr", 2, 2, PlanWrite<Kind::kIncr>},
    {"incrby", 3, 3, PlanIncrBy<1>},
    {"decr", 2, 2, PlanIncrBy<-1>},
    {"decrby", 3, 3, PlanIncrBy<-1>},
    {"expire", 3, kAnyWords, PlanExpire<kEx>},
    {"pexpire", 3, kAnyWords, PlanExpire<kPx>},
    {"expireat", 3, kAnyWords, PlanExpire<kExAt>},
    {"pexpireat", 3, kAnyWords, PlanExpire<kPxAt>},
    {"persist", 2, 2, PlanWrite<Kind::kPersist>},
    {"scan", 2, kAnyWords, PlanScan},
    {"dbsize", 1, 1, PlanDbSize},
});

}  // namespace

std::span<const Syntax> KeyCommands() { return kKeyCommands; }

}  // namespace kv
