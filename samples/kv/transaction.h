// The records that a client's WATCH and EXEC become. exec.h executes them.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "kv/commands.h"
#include "synod/types.h"

namespace kv {

// The keys that one client watches, all of one group.
class WatchSet {
 public:
  using Tokens = std::map<std::string, std::string>;  // By key.

  // `result` is that of EncodeWatch(watch) in `group`. A key keeps its first token.
  void Add(const Watch& watch, synod::GroupId group, std::string_view result);

  // A WATCH has failed. The client may have sent more before it heard that, so the next EXEC must
  // not run unguarded.
  void Fail() { failed_ = true; }

  bool failed() const { return failed_; }
  std::optional<synod::GroupId> group() const { return group_; }
  const Tokens& tokens() const { return tokens_; }
  std::size_t bytes() const { return bytes_; }

 private:
  Tokens tokens_;
  std::optional<synod::GroupId> group_;
  std::size_t bytes_ = 0;
  bool failed_ = false;
};

std::string EncodeWatch(const Watch& watch);

// No step may be an Info. If the reply would pass `reply_limit`, the result is kReplyTooLarge.
std::string EncodeExec(const Exec& exec, const WatchSet& watches, std::size_t reply_limit);

// For a transaction that needs no group, whose steps are all Answers.
std::string ReplyWithoutKeys(const Exec& exec);

}  // namespace kv
