// What each Redis command asks of the node.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kv/question.h"
#include "kv/resp.h"
#include "synod/members.h"
#include "synod/types.h"

namespace kv {

// Needs no group.
struct Answer {
  std::string reply;
  bool then_close = false;
};

struct Read {
  Probe probe;
  std::vector<std::string> keys;  // Only MGET and EXISTS have several.
  bool as_array = false;
};

struct Write {
  std::string record;
  bool returns_value = false;  // Its reply may be far larger than its request.
};

struct Info {
  std::vector<std::string> sections;  // In lower case.
};

struct ListMembers {
  synod::GroupId group;
};

// A MemberChange applies to all groups.
using Action = std::variant<Answer, Read, Write, Info, ListMembers, synod::MemberChange>;

Action Interpret(const Request& request);

// They point into `action`. A Read or Write has at least one.
std::vector<std::string_view> KeysOf(const Action& action);

struct WritePart {
  synod::GroupId group;
  std::string record;
};

// One part for each group in `homes`, which has an entry for each key. Only DEL can be divided:
// any other write across groups has no parts.
std::vector<WritePart> Split(Write write, const std::vector<synod::GroupId>& homes);

}  // namespace kv
