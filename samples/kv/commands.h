// What each Redis command asks of the node.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kv/question.h"
#include "kv/render.h"
#include "kv/resp.h"
#include "synod/members.h"
#include "synod/types.h"

namespace kv {

// Needs no group.
struct Answer {
  std::string reply;
  Form form = Form::kPlain;
  bool then_close = false;
  bool malformed = false;  // Redis would reject it before running it, which fails a transaction.
};

struct Read {
  Probe probe;
  std::vector<std::string> keys;  // Only MGET and EXISTS have several.
  bool as_array = false;
  Form form = Form::kPlain;
};

struct Write {
  std::string record;
  bool returns_value = false;  // Its reply may be far larger than its request.
};

struct Scan {
  std::uint64_t cursor = 0;
  std::string pattern = "*";
  std::size_t count = 256;  // More than Redis's 10, because a call costs a write.
};

struct DbSize {};

struct Info {
  std::vector<std::string> sections;  // In lower case.
};

struct ListMembers {
  synod::GroupId group;
};

// These depend on the connection's earlier commands, so the Session turns them into other actions.
enum class SessionCommand : std::uint8_t {
  kAuth,
  kHello,
  kMulti,
  kExec,
  kDiscard,
  kClientId,
  kClientInfo,
  kClientGetName,
  kClientSetName,
  kClientSetInfo,
};

struct Watch {
  std::vector<std::string> keys;
};

// Forgets the watched keys, as UNWATCH does, and so does a transaction that ends without running.
struct Unwatch {
  std::string reply;
  bool watch_failed = false;  // It stands for a WATCH that was refused, so EXEC must not run.
};

using Step = std::variant<Answer, Read, Write, Info>;

struct Exec {
  std::vector<Step> steps;
};

// A MemberChange applies to all groups.
using Action = std::variant<Answer, Read, Write, Scan, DbSize, Info, ListMembers,
                            synod::MemberChange, SessionCommand, Watch, Unwatch, Exec>;

Action Interpret(const Request& request);

// They point into `action`. A Read, Write or Watch has at least one.
std::vector<std::string_view> KeysOf(const Action& action);

// How its reply is sent to a client of `protocol`.
Style StyleOf(const Action& action, Protocol protocol);

// About how much memory it takes.
std::size_t BytesIn(const Action& action);

struct WritePart {
  synod::GroupId group;
  std::string record;
};

// One part for each group in `homes`, which has an entry for each key. Only DEL can be divided:
// any other write across groups has no parts.
std::vector<WritePart> Split(Write write, const std::vector<synod::GroupId>& homes);

}  // namespace kv
