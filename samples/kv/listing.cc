#include "kv/listing.h"

#include "kv/glob.h"
#include "synod/internal/parse_number.h"

namespace kv {

std::string EncodeListing(const Listing& listing) {
  return Encode({Kind::kListing,
                 {std::to_string(listing.bookmark), listing.pattern, std::to_string(listing.count),
                  std::to_string(listing.limit), std::to_string(listing.now)}});
}

synod::Result<Listing> DecodeListing(const Record& query) {
  const auto& [kind, fields] = query;
  if (kind != Kind::kListing || fields.size() != 5) return Unreadable("the query");
  const auto bookmark = synod::ParseNumber<std::uint64_t>(fields[0]);
  const auto count = synod::ParseNumber<std::size_t>(fields[2]);
  const auto limit = synod::ParseNumber<std::size_t>(fields[3]);
  const auto now = synod::ParseNumber<Millis>(fields[4]);
  if (!bookmark || fields[1].size() > kMaxPatternBytes || !count || !limit || !now) {
    return Unreadable("the query");
  }
  return Listing{*bookmark, std::string(fields[1]), *count, *limit, *now};
}

std::string EncodePage(const Page& page) {
  if (page.needs_sweep) return Encode({Kind::kSweep, {}});
  const std::string examined = std::to_string(page.examined);
  const std::string next = page.next ? '+' + *page.next : "";
  Record record{Kind::kPage, {examined, next}};
  record.fields.insert(record.fields.end(), page.keys.begin(), page.keys.end());
  return Encode(record);
}

synod::Result<Page> DecodePage(const synod::Result<std::string>& answer) {
  if (!answer.ok()) return answer.status();
  const synod::Result<Record> record = Decode(answer.value());
  if (!record.ok()) return record.status();
  const auto& [kind, fields] = record.value();
  if (kind == Kind::kSweep) return Page{.needs_sweep = true};
  if (kind != Kind::kPage || fields.size() < 2) return Unreadable("a member's answer");
  const auto examined = synod::ParseNumber<std::size_t>(fields[0]);
  if (!examined) return Unreadable("a member's answer");
  Page page{.examined = *examined, .keys = {fields.begin() + 2, fields.end()}};
  if (!fields[1].empty()) page.next = fields[1].substr(1);
  return page;
}

std::string EncodeCount(std::optional<std::uint64_t> count) {
  return count ? Encode({Kind::kCount, {std::to_string(*count)}}) : Encode({Kind::kCount, {}});
}

synod::Result<std::optional<std::uint64_t>> DecodeCount(const synod::Result<std::string>& answer) {
  if (!answer.ok()) return answer.status();
  const synod::Result<Record> record = Decode(answer.value());
  if (!record.ok()) return record.status();
  const auto& [kind, fields] = record.value();
  if (kind == Kind::kCount && fields.empty()) return std::nullopt;
  if (kind != Kind::kCount || fields.size() != 1) return Unreadable("a member's answer");
  const auto count = synod::ParseNumber<std::uint64_t>(fields[0]);
  if (!count) return Unreadable("a member's answer");
  return count;
}

}  // namespace kv
