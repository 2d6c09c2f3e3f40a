// The Redis protocol: requests in, and replies out in version 2. render.h makes version 3 of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "synod/status.h"

namespace kv {

// The Redis whose replies it gives, for clients that ask.
inline constexpr std::string_view kRedisVersion = "7.0.0";

inline constexpr std::size_t kMaxRequestBytes = std::size_t{16} << 20;  // All words together.
inline constexpr std::size_t kMaxRequestWords = 65536;
inline constexpr std::size_t kMaxLineBytes = 65536;

// Of an EXEC, or of an MGET's elements together.
inline constexpr std::size_t kMaxReplyBytes = std::size_t{32} << 20;

// Before AUTH.
inline constexpr std::size_t kMaxStrangerBytes = 16384;
inline constexpr std::size_t kMaxStrangerWords = 10;

// A command's name and its arguments. Never empty.
using Request = std::vector<std::string>;

// Takes arrays of bulk strings and inline commands, cut anywhere. It makes room for an announced
// length only in a later call, so the caller can first look at bytes().
class RequestParser {
 public:
  // Consumes `input` up to the end of the next request, or all of it if that is incomplete.
  // After a failure the stream cannot be framed any more.
  synod::Result<std::optional<Request>> Next(std::string_view& input);

  // Without it the lower limits apply.
  void set_authenticated(bool authenticated) { authenticated_ = authenticated; }

  // Frees the arguments of the unfinished or next request, and stores no more of them. It comes
  // out as the start of its name and, if it had arguments, one empty word.
  void DropArguments();

  bool within_request() const { return state_ != State::kFirstLine || !line_.empty(); }

  // The memory of the unfinished request, with all of the word that has been announced.
  std::size_t bytes() const {
    return line_.size() + words_.size() * sizeof(std::string) + (dropping_ ? 0 : request_bytes_);
  }

 private:
  enum class State : std::uint8_t { kFirstLine, kLengthLine, kWord, kWordEnd };

  synod::Status LineTooLong(std::string_view rest) const;
  synod::Status OnLine(std::string_view line);
  synod::Status OnFirstLine(std::string_view line);
  synod::Status OnLengthLine(std::string_view line);

  bool authenticated_ = true;
  bool dropping_ = false;
  State state_ = State::kFirstLine;
  std::string line_;
  Request words_;
  std::size_t words_left_ = 0;
  std::size_t word_bytes_left_ = 0;
  std::size_t request_bytes_ = 0;
};

// Takes only the canonical form, as Redis does: no spaces, plus sign, leading zeros or "-0".
std::optional<std::int64_t> ParseInteger(std::string_view text);

inline constexpr std::string_view kOkReply = "+OK\r\n";
inline constexpr std::string_view kNilReply = "$-1\r\n";
inline constexpr std::string_view kNilArrayReply = "*-1\r\n";

// Line ends in `message` become spaces, so it may quote a client.
std::string ErrorReply(std::string_view message);
std::string AbortReply(std::string_view cause);  // For an EXEC that has run nothing.
std::string IntegerReply(std::int64_t number);
std::string BulkReply(std::string_view bytes);
std::string ValueReply(const std::optional<std::string>& value);  // Bulk or nil.
std::string ArrayHeader(std::size_t count);
std::string ArrayReply(const std::vector<std::string_view>& elements);

inline constexpr std::string_view kNotAnInteger = "ERR value is not an integer or out of range";

// The number in what IntegerReply returned.
std::optional<std::int64_t> ParseIntegerReply(std::string_view reply);

}  // namespace kv
