// What the tables of commands share. Errors are worded as in Redis 7.0, because clients match them.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "ascii.h"
#include "kv/commands.h"

namespace kv {

struct Syntax {
  std::string_view name;
  std::size_t min_words;
  std::size_t max_words;
  Action (*plan)(const Request&);
};

inline constexpr std::size_t kAnyWords = kMaxRequestWords;
inline constexpr std::size_t kQuotedBytes = 128;

// The commands that read or write keys.
std::span<const Syntax> KeyCommands();

// Only as much as a name or an error message can use.
inline std::string Lowered(std::string_view word) {
  return samples::Lowercase(word.substr(0, kQuotedBytes));
}

// Redis quotes a word only up to its first zero byte.
inline std::string Excerpt(std::string_view word, std::size_t bytes = kQuotedBytes) {
  return std::string(word.substr(0, word.find('\0')).substr(0, bytes));
}

inline std::string Quote(std::string_view word, std::size_t bytes = kQuotedBytes) {
  return '\'' + Excerpt(word, bytes) + '\'';
}

inline Answer Refuse(const std::string& cause) { return {ErrorReply("ERR " + cause)}; }

inline Answer WrongArity(std::string_view name) {
  return Refuse("wrong number of arguments for " + Quote(name) + " command");
}

}  // namespace kv
