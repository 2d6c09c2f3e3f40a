#include "kv/identity.h"

#include <algorithm>
#include <sstream>

#include "kv/syntax.h"

namespace kv {
namespace {

std::optional<Answer> CheckWord(const std::string& what, std::string_view word) {
  if (word.size() > Identity::kMaxNameBytes) return Refuse(what + " may have 1024 bytes");
  if (std::ranges::all_of(word, [](char c) { return c >= '!' && c <= '~'; })) return std::nullopt;
  return Refuse(what + " cannot contain spaces, newlines or special characters.");
}

}  // namespace

std::optional<Answer> Identity::CheckName(std::string_view name) {
  return CheckWord("Client names", name);
}

Answer Identity::Hello() const {
  const auto fields = {std::pair{"server", BulkReply("redis")},
                       std::pair{"version", BulkReply(kRedisVersion)},
                       std::pair{"proto", IntegerReply(static_cast<int>(protocol_))},
                       std::pair{"id", Id().reply},
                       std::pair{"mode", BulkReply("standalone")},
                       std::pair{"role", BulkReply("master")},
                       std::pair{"modules", ArrayHeader(0)}};
  std::string reply = ArrayHeader(2 * fields.size());
  for (const auto& [name, value] : fields) reply += BulkReply(name) + value;
  return {.reply = std::move(reply), .form = Form::kMap};
}

Answer Identity::Id() const { return {IntegerReply(static_cast<std::int64_t>(socket_.id))}; }

Answer Identity::Name() const {
  return {name_.empty() ? std::string(kNilReply) : BulkReply(name_)};
}

// The sizes of Redis's buffers have no counterpart here, but clients' parsers insist on them.
Answer Identity::Info() const {
  std::ostringstream text;
  text << "id=" << socket_.id << " addr=" << socket_.address << " laddr=" << socket_.local_address
       << " fd=" << socket_.descriptor << " name=" << name_
       << " age=" << (Now() - connected_) / std::chrono::seconds(1)
       << " idle=0 flags=N db=0 sub=0 psub=0 ssub=0 multi=-1 qbuf=0 qbuf-free=0 argv-mem=0"
          " obl=0 oll=0 omem=0 tot-mem=0 events=r cmd=client|info user=default resp="
       << static_cast<int>(protocol_) << " lib-name=" << library_ << " lib-ver=" << library_version_
       << '\n';
  return {.reply = BulkReply(text.view()), .form = Form::kText};
}

Answer Identity::SetName(std::string_view name) {
  if (std::optional<Answer> error = CheckName(name)) return *std::move(error);
  name_ = name;
  return {std::string(kOkReply)};
}

Answer Identity::SetInfo(std::string_view attribute, std::string_view value) {
  const std::string which = Lowered(attribute);
  if (which != "lib-name" && which != "lib-ver") {
    return Refuse("Unrecognized option " + Quote(attribute));
  }
  if (std::optional<Answer> error = CheckWord(Excerpt(attribute), value)) return *std::move(error);
  (which == "lib-name" ? library_ : library_version_) = value;
  return {std::string(kOkReply)};
}

}  // namespace kv
