// What each Redis command asks of the node.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "kv/resp.h"
#include "synod/pnode.h"

namespace kv {

// Needs no group.
struct Answer {
  std::string reply;
  bool then_close = false;
};

struct Get {
  synod::GroupId group;
  std::string key;
};

struct Write {
  struct Part {
    synod::GroupId group;
    std::string record;
  };
  std::vector<Part> parts;  // One to a group. Only DEL has several.
};

struct Info {};

struct ListMembers {
  synod::GroupId group;
};

// A MemberChange applies to all groups.
using Action = std::variant<Answer, Get, Write, Info, ListMembers, synod::MemberChange>;

Action Interpret(const Request& request, std::uint64_t group_count);

std::string InfoReply(const synod::PNode& node);
std::string MembersReply(const synod::PNode& node, synod::GroupId group);
std::string ChangeReply(const synod::MemberChange& change,
                        const synod::Result<synod::ChangeProgress>& outcome);
std::string FailedReadReply(const synod::Status& failure);

// Makes one reply of the outcomes of a Write's parts. It starts with -UNKNOWN if a part failed,
// unless no part was or ever will be executed.
std::string WriteReply(const std::vector<synod::Result<synod::Receipt>>& outcomes);

}  // namespace kv
