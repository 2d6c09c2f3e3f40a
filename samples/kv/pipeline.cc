#include "kv/pipeline.h"

#include <utility>

#include "kv/record.h"
#include "kv/store.h"

namespace kv {
namespace {

constexpr std::size_t kMaxEntries = 1024;
constexpr std::size_t kMaxBytes = std::size_t{4} << 20;
constexpr std::size_t kQueryBytes = 65536;

}  // namespace

bool Pipeline::full() const { return entries_.size() >= kMaxEntries || bytes_ >= kMaxBytes; }

bool Pipeline::Add(const Request& request) {
  std::size_t bytes = 0;
  for (const std::string& word : request) bytes += sizeof(std::string) + word.size();
  bytes_ += bytes;
  entries_.push_back({Interpret(request, node_.group_count()), bytes});
  const auto* answer = std::get_if<Answer>(&entries_.back().action);
  return answer == nullptr || !answer->then_close;
}

void Pipeline::AddError(std::string_view message) {
  entries_.push_back({Answer{ErrorReply(message)}});
}

void Pipeline::Advance(const std::shared_ptr<Owner>& owner, std::string& output,
                       std::size_t output_limit) {
  do {
    for (; started_ > 0; --started_) {
      const Entry& first = entries_.front();
      if (!first.reply) break;
      output += *first.reply;
      bytes_ -= first.bytes;
      entries_.pop_front();
    }
  } while (started_ < entries_.size() && output.size() < output_limit && StartNext(owner));
}

bool Pipeline::StartNext(const std::shared_ptr<Owner>& owner) {
  Entry& entry = entries_[started_];
  if (std::holds_alternative<Write>(entry.action)) return StartWrite(owner, entry);
  if (auto* answer = std::get_if<Answer>(&entry.action)) {
    entry.reply = std::move(answer->reply);
  } else if (calls_in_flight_ > 0) {
    return false;
  } else if (std::holds_alternative<Info>(entry.action)) {
    entry.reply = InfoReply(node_);
  } else if (const auto* list = std::get_if<ListMembers>(&entry.action)) {
    entry.reply = MembersReply(node_, list->group);
  } else if (std::holds_alternative<synod::MemberChange>(entry.action)) {
    StartChange(owner, entry);
  } else {
    StartGets(owner);
    return false;
  }
  ++started_;
  return true;
}

bool Pipeline::StartWrite(const std::shared_ptr<Owner>& owner, Entry& entry) {
  const std::vector<Write::Part>& parts = std::get<Write>(entry.action).parts;
  const bool one_group = parts.size() == 1;
  if (calls_in_flight_ > 0 && !(one_group && writing_to_ == parts.front().group)) return false;
  writing_to_.reset();
  if (one_group) writing_to_ = parts.front().group;
  calls_in_flight_ += parts.size();
  ++started_;
  for (const Write::Part& part : parts) {
    auto done = [this, owner, &entry](synod::Result<synod::Receipt> outcome) {
      owner->Post([this, &entry, outcome = std::move(outcome)]() mutable {
        FinishWritePart(entry, std::move(outcome));
      });
    };
    node_.ProposeAsync(part.group, kStoreSmid, part.record, std::move(done), {.timeout = timeout_});
  }
  return true;
}

void Pipeline::FinishWritePart(Entry& entry, synod::Result<synod::Receipt> outcome) {
  --calls_in_flight_;
  entry.outcomes.push_back(std::move(outcome));
  if (entry.outcomes.size() == std::get<Write>(entry.action).parts.size()) {
    entry.reply = WriteReply(entry.outcomes);
  }
}

void Pipeline::StartChange(const std::shared_ptr<Owner>& owner, Entry& entry) {
  writing_to_.reset();
  ++calls_in_flight_;
  const auto change = std::get<synod::MemberChange>(entry.action);
  auto done = [this, owner, change, &entry](const synod::Result<synod::ChangeProgress>& outcome) {
    owner->Post([this, &entry, reply = ChangeReply(change, outcome)] {
      --calls_in_flight_;
      entry.reply = reply;
    });
  };
  node_.ChangeAllGroupsAsync(change, std::move(done), {.timeout = timeout_});
}

// Nothing is in flight, so all earlier entries are gone and the first one is a GET.
void Pipeline::StartGets(const std::shared_ptr<Owner>& owner) {
  const synod::GroupId group = std::get<Get>(entries_.front().action).group;
  Record query{Kind::kGet, {}};
  std::size_t bytes = 0;
  for (const Entry& entry : entries_) {
    const auto* get = std::get_if<Get>(&entry.action);
    if (get == nullptr || get->group != group) break;
    bytes += get->key.size();
    if (bytes > kQueryBytes && !query.fields.empty()) break;
    query.fields.emplace_back(get->key);
  }
  writing_to_.reset();
  ++calls_in_flight_;
  auto done = [this, owner, count = query.fields.size()](synod::Result<std::string> answer) {
    owner->Post([this, count, answer = std::move(answer)] { FinishGets(count, answer); });
  };
  node_.ReadAsync(group, kStoreSmid, Encode(query), std::move(done), {.timeout = timeout_});
}

void Pipeline::FinishGets(std::size_t count, const synod::Result<std::string>& answer) {
  --calls_in_flight_;
  const synod::Result<Record> replies = answer.ok() ? Decode(answer.value()) : answer.status();
  if (replies.ok()) {
    for (const std::string_view reply : replies.value().fields) entries_[started_++].reply = reply;
    return;
  }
  const std::string error = FailedReadReply(replies.status());
  while (started_ < count) entries_[started_++].reply = error;
}

}  // namespace kv
