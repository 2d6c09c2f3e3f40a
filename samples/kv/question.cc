#include "kv/question.h"

#include <optional>

#include "synod/internal/parse_number.h"

namespace kv {
namespace {

constexpr std::size_t kInquiryHeadFields = 4;

}  // namespace

std::string EncodeInquiry(const Inquiry& inquiry) {
  std::string probes;
  for (const Question& question : inquiry.questions) probes += static_cast<char>(question.probe);
  const std::string now = std::to_string(inquiry.now);
  const std::string limit = std::to_string(inquiry.limit);
  Record record{Kind::kInquiry, {now, limit, inquiry.all_or_none ? "1" : "0", probes}};
  for (const Question& question : inquiry.questions) record.fields.emplace_back(question.key);
  return Encode(record);
}

synod::Result<Inquiry> DecodeInquiry(const Record& query) {
  const auto& [kind, fields] = query;
  if (kind != Kind::kInquiry || fields.size() < kInquiryHeadFields) return Unreadable("the query");
  const std::optional<Millis> now = synod::ParseNumber<Millis>(fields[0]);
  const std::optional<std::size_t> limit = synod::ParseNumber<std::size_t>(fields[1]);
  const std::string_view probes = fields[3];
  if (!now || !limit || probes.size() != fields.size() - kInquiryHeadFields) {
    return Unreadable("the query");
  }
  Inquiry inquiry{.questions = {}, .now = *now, .limit = *limit, .all_or_none = fields[2] == "1"};
  for (std::size_t i = 0; i < probes.size(); ++i) {
    const auto probe = static_cast<Probe>(probes[i]);
    if (probe > Probe::kPttl) return Unreadable("the query");
    inquiry.questions.push_back({probe, std::string(fields[kInquiryHeadFields + i])});
  }
  return inquiry;
}

synod::Result<std::string> EncodeFindings(const Findings& findings) {
  if (!findings.status.ok()) return findings.status;
  if (findings.needs_sweep) return Encode({Kind::kSweep, {}});
  return Encode({Kind::kFindings, {findings.replies.begin(), findings.replies.end()}});
}

Findings DecodeFindings(const synod::Result<std::string>& answer) {
  if (!answer.ok()) return {answer.status()};
  const synod::Result<Record> record = Decode(answer.value());
  if (!record.ok()) return {record.status()};
  const auto& [kind, fields] = record.value();
  if (kind == Kind::kSweep) return {.needs_sweep = true};
  if (kind != Kind::kFindings) return {Unreadable("a member's answer")};
  return {.replies = {fields.begin(), fields.end()}};
}

}  // namespace kv
