#include "kv/resp.h"

#include <algorithm>
#include <utility>

#include "synod/internal/parse_number.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;

constexpr std::string_view kSpace = " \t\r\v\f";
constexpr std::string_view kBareWordEnd = " \t\r";

constexpr std::size_t kKeptNameBytes = 32;  // More than any command's name has.

// What Redis refuses too gets exactly its error. Only our lower limits are spelled out.
constexpr std::int64_t kRedisMaxWords = INT32_MAX;
constexpr std::int64_t kRedisMaxWordBytes = std::int64_t{512} << 20;

Status ProtocolError(const std::string& cause) {
  return {synod::StatusCode::kInvalidArgument, "Protocol error: " + cause};
}

// Takes what follows a backslash between double quotes off `text`, which is not empty.
char TakeEscape(std::string_view& text) {
  if (text.size() >= 3 && text.front() == 'x') {
    if (const auto byte = synod::ParseNumber<unsigned char>(text.substr(1, 2), 16)) {
      text.remove_prefix(3);
      return static_cast<char>(*byte);
    }
  }
  const char letter = text.front();
  text.remove_prefix(1);
  const std::size_t known = std::string_view("nrtba").find(letter);
  return known == std::string_view::npos ? letter : "\n\r\t\b\a"[known];
}

// Takes one word of an inline command off `text`. Nothing if its quotes are unbalanced.
std::optional<std::string> TakeInlineWord(std::string_view& text) {
  const auto at_word_end = [&](std::string_view ends) {
    return text.empty() || ends.find(text.front()) != std::string_view::npos;
  };
  std::string word;
  char quote = 0;
  while (quote != 0 || !at_word_end(kBareWordEnd)) {
    if (text.empty()) return std::nullopt;
    const char c = text.front();
    text.remove_prefix(1);
    if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (quote != 0 && c == quote) {
      if (!at_word_end(kSpace)) return std::nullopt;
      break;
    } else if (c == '\\' &&
               (quote == '"' ? !text.empty() : quote != 0 && text.starts_with(quote))) {
      word += TakeEscape(text);
    } else {
      word += c;
    }
  }
  return word;
}

}  // namespace

Result<std::optional<Request>> RequestParser::Next(std::string_view& input) {
  // Growing by doubling would copy a large word several times.
  if (state_ == State::kWord && !dropping_) {
    words_.back().reserve(words_.back().size() + word_bytes_left_);
  }
  while (!input.empty()) {
    if (state_ == State::kWord) {
      const std::string_view piece = input.substr(0, word_bytes_left_);
      words_.back() += piece;
      if (dropping_) DropArguments();
      input.remove_prefix(piece.size());
      word_bytes_left_ -= piece.size();
      if (word_bytes_left_ == 0) state_ = State::kWordEnd;
      continue;
    }
    const std::string_view piece = input.substr(0, input.find('\n'));
    if (line_.size() + piece.size() > (authenticated_ ? kMaxLineBytes : kMaxStrangerBytes))
      return LineTooLong(piece);
    line_ += piece;
    input.remove_prefix(piece.size());
    if (input.empty()) break;
    input.remove_prefix(1);
    if (Status status = OnLine(std::exchange(line_, {})); !status.ok()) return status;
    if (state_ == State::kFirstLine && !words_.empty()) {
      if (dropping_) DropArguments();
      dropping_ = false;
      request_bytes_ = 0;
      return std::exchange(words_, {});
    }
  }
  return std::nullopt;
}

void RequestParser::DropArguments() {
  dropping_ = true;
  if (words_.empty()) return;
  Request kept{words_.front().substr(0, kKeptNameBytes)};
  if (words_.size() > 1) kept.emplace_back();
  words_ = std::move(kept);
}

Status RequestParser::LineTooLong(std::string_view rest) const {
  if (state_ != State::kFirstLine) return ProtocolError("too big bulk count string");
  const bool array = (line_.empty() ? rest : line_).starts_with('*');
  return ProtocolError(array ? "too big mbulk count string" : "too big inline request");
}

Status RequestParser::OnLine(std::string_view line) {
  if (state_ == State::kWordEnd) {
    if (line != "\r") return ProtocolError("expected CRLF after the bulk string");
    state_ = --words_left_ == 0 ? State::kFirstLine : State::kLengthLine;
    return Status::Ok();
  }
  if (line.ends_with('\r')) line.remove_suffix(1);
  return state_ == State::kFirstLine ? OnFirstLine(line) : OnLengthLine(line);
}

Status RequestParser::OnFirstLine(std::string_view line) {
  if (line.starts_with('*')) {
    const std::optional<std::int64_t> count = ParseInteger(line.substr(1));
    if (!count || *count > kRedisMaxWords) return ProtocolError("invalid multibulk length");
    if (*count <= 0) return Status::Ok();
    if (!authenticated_ && std::cmp_greater(*count, kMaxStrangerWords)) {
      return ProtocolError("unauthenticated multibulk length");
    }
    if (std::cmp_greater(*count, kMaxRequestWords)) {
      return ProtocolError("invalid multibulk length: a command may have 65536 words");
    }
    words_left_ = *count;
    state_ = State::kLengthLine;
    return Status::Ok();
  }
  while (true) {
    line.remove_prefix(std::min(line.find_first_not_of(kSpace), line.size()));
    if (line.empty()) return Status::Ok();
    std::optional<std::string> word = TakeInlineWord(line);
    if (!word) return ProtocolError("unbalanced quotes in request");
    words_.push_back(std::move(*word));
  }
}

Status RequestParser::OnLengthLine(std::string_view line) {
  if (!line.starts_with('$')) {
    return ProtocolError(std::string("expected '$', got '") + (line.empty() ? ' ' : line[0]) + "'");
  }
  const std::optional<std::int64_t> length = ParseInteger(line.substr(1));
  if (!length || *length < 0 || *length > kRedisMaxWordBytes) {
    return ProtocolError("invalid bulk length");
  }
  if (!authenticated_ && request_bytes_ + *length > kMaxStrangerBytes) {
    return ProtocolError("unauthenticated bulk length");
  }
  if (std::cmp_greater(*length, kMaxRequestBytes - request_bytes_)) {
    return ProtocolError("invalid bulk length: a command may have 16 MiB");
  }
  word_bytes_left_ = *length;
  request_bytes_ += word_bytes_left_;
  words_.emplace_back();
  state_ = State::kWord;
  return Status::Ok();
}

std::optional<std::int64_t> ParseInteger(std::string_view text) {
  if ((text.starts_with('0') && text != "0") || text.starts_with("-0")) return std::nullopt;
  return synod::ParseNumber<std::int64_t>(text);
}

std::string ErrorReply(std::string_view message) {
  std::string reply = "-";
  for (const char c : message) reply += c == '\r' || c == '\n' ? ' ' : c;
  return reply + "\r\n";
}

std::string AbortReply(std::string_view cause) {
  return ErrorReply("EXECABORT Transaction discarded because of: " + std::string(cause));
}

std::string IntegerReply(std::int64_t number) { return ':' + std::to_string(number) + "\r\n"; }

std::string BulkReply(std::string_view bytes) {
  std::string reply = '$' + std::to_string(bytes.size()) + "\r\n";
  reply.reserve(reply.size() + bytes.size() + 2);
  reply += bytes;
  reply += "\r\n";
  return reply;
}

std::string ValueReply(const std::optional<std::string>& value) {
  return value ? BulkReply(*value) : std::string(kNilReply);
}

std::string ArrayHeader(std::size_t count) { return '*' + std::to_string(count) + "\r\n"; }

std::string ArrayReply(const std::vector<std::string_view>& elements) {
  std::string reply = ArrayHeader(elements.size());
  for (const std::string_view element : elements) reply += BulkReply(element);
  return reply;
}

std::optional<std::int64_t> ParseIntegerReply(std::string_view reply) {
  if (!reply.starts_with(':') || !reply.ends_with("\r\n")) return std::nullopt;
  return ParseInteger(reply.substr(1, reply.size() - 3));
}

}  // namespace kv
