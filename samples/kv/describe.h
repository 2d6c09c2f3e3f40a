#pragma once

#include <string>

#include "kv/keyspace.h"
#include "kv/question.h"
#include "kv/resp.h"

namespace kv {

// The reply to a read of `item`.
inline std::string Describe(const Item& item, Probe probe, Millis now) {
  if (probe == Probe::kValue) return ValueReply(item.value);
  if (probe == Probe::kExists) return IntegerReply(item.value ? 1 : 0);
  if (probe == Probe::kLength) return IntegerReply(item.value ? std::ssize(*item.value) : 0);
  if (!item.value) return IntegerReply(-2);
  if (item.deadline == kNever) return IntegerReply(-1);
  const Millis left = item.deadline - now;
  return IntegerReply(probe == Probe::kPttl ? left : left / 1000 + left % 1000 / 500);
}

}  // namespace kv
