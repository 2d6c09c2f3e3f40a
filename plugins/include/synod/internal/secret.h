// Reads a token or password as people store one. It needs no library but synod::synod.
//
// No error quotes the secret. Each message continues a sentence that the caller starts with the
// source's name: "the password file 'x' " and then "is empty".
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "synod/status.h"

namespace synod {

inline constexpr std::size_t kMaxSecretBytes = 4096;

// A secret is one word of printable ASCII, which any client can send. A byte order mark and blanks
// around the word are ignored. `noun`, such as "token", is for the messages.
//
// Fails with NotFound if `text` is blank, and with InvalidArgument if it holds anything else.
inline Result<std::string> ParseSecret(std::string_view text, std::string_view noun) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kBlanks = " \t\r\n\v\f";
  const auto invalid = [](std::string why) {
    return Status(StatusCode::kInvalidArgument, std::move(why));
  };
  if (text.size() > kMaxSecretBytes) {
    return invalid("is over " + std::to_string(kMaxSecretBytes) + " bytes");
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return Status(StatusCode::kNotFound, "is empty");
  const std::string_view word = text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
  if (word.find('\0') != std::string_view::npos) return invalid("is not UTF-8 text");
  if (word.find_first_of(kBlanks) != std::string_view::npos) {
    return invalid("has several lines or words; it must hold the " + std::string(noun) +
                   " and nothing else");
  }
  if (!std::ranges::all_of(word, [](char c) { return c > ' ' && c <= '~'; })) {
    return invalid("holds more than printable ASCII; try `openssl rand -hex 32`");
  }
  return std::string(word);
}

// ParseSecret of a file's contents. It also fails with IoError, and then the message is
// "cannot be read: " and the system's reason.
inline Result<std::string> ReadSecretFile(const std::string& path, std::string_view noun) {
  std::string bytes(kMaxSecretBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(bytes.data(), std::ssize(bytes));
  if (!file.good() && !file.eof()) {
    return Status(StatusCode::kIoError,
                  "cannot be read: " + std::generic_category().message(errno));
  }
  bytes.resize(static_cast<std::size_t>(file.gcount()));
  return ParseSecret(bytes, noun);
}

}  // namespace synod
