#include "kv/pipeline.h"

#include <algorithm>
#include <utility>

#include "kv/placement.h"
#include "kv/reader.h"
#include "kv/replies.h"
#include "kv/store.h"

namespace kv {
namespace {

constexpr std::size_t kMaxEntries = 1024;
constexpr std::size_t kMaxBytes = std::size_t{4} << 20;
constexpr std::size_t kQueryBytes = 65536;

bool IsSingleRead(const Action& action) {
  const auto* read = std::get_if<Read>(&action);
  return read != nullptr && read->keys.size() == 1 && !read->as_array;
}

// For MGET, or else EXISTS.
std::string GatheredReply(bool as_array, const synod::Result<std::vector<std::string_view>>& got) {
  if (!got.ok()) return FailedReadReply(got.status());
  if (!as_array) return IntegerReply(std::ranges::count(got.value(), IntegerReply(1)));
  std::string reply = '*' + std::to_string(got.value().size()) + "\r\n";
  for (const std::string_view element : got.value()) reply += element;
  return reply;
}

}  // namespace

bool Pipeline::full() const { return entries_.size() >= kMaxEntries || bytes_ >= kMaxBytes; }

bool Pipeline::Add(const std::shared_ptr<Owner>& owner, const Request& request) {
  std::size_t bytes = 0;
  for (const std::string& word : request) bytes += sizeof(std::string) + word.size();
  bytes_ += bytes;
  entries_.push_back({Interpret(request), bytes});
  Locate(owner, entries_.back());
  const auto* answer = std::get_if<Answer>(&entries_.back().action);
  return answer == nullptr || !answer->then_close;
}

// A key's group never changes, so this need not wait for the entry's turn.
void Pipeline::Locate(const std::shared_ptr<Owner>& owner, Entry& entry) {
  const std::vector<std::string_view> keys = KeysOf(entry.action);
  if (std::ranges::all_of(keys, [](std::string_view key) { return HashedPart(key) == key; })) {
    for (const std::string_view key : keys) entry.homes.push_back(node_.GroupOf(key));
    return;
  }
  auto done = [owner, &entry](synod::Result<std::vector<synod::GroupId>> homes) {
    owner->Post([&entry, homes = std::move(homes)]() mutable {
      if (homes.ok()) {
        entry.homes = std::move(homes).value();
      } else {
        entry.action = Answer{NotExecutedReply(homes.status())};
      }
    });
  };
  Reader(node_, timeout_).Locate(keys, std::move(done));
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
  } else if (const auto* info = std::get_if<Info>(&entry.action)) {
    entry.reply = InfoReply(node_, facts_, info->sections);
  } else if (const auto* list = std::get_if<ListMembers>(&entry.action)) {
    entry.reply = MembersReply(node_, list->group);
  } else if (std::holds_alternative<synod::MemberChange>(entry.action)) {
    StartChange(owner, entry);
  } else if (entry.homes.empty() || IsSingleRead(entry.action)) {
    if (!entry.homes.empty()) StartReads(owner);
    return false;
  } else {
    StartGather(owner, entry);
  }
  ++started_;
  return true;
}

bool Pipeline::StartWrite(const std::shared_ptr<Owner>& owner, Entry& entry) {
  if (entry.homes.empty()) return false;
  const synod::GroupId group = entry.homes.front();
  const bool one_group = std::ranges::count(entry.homes, group) == std::ssize(entry.homes);
  if (calls_in_flight_ > 0 && !(one_group && writing_to_ == group)) return false;
  auto& write = std::get<Write>(entry.action);
  // Nothing follows one that returns a value until that has been counted as output.
  writing_to_.reset();
  if (one_group && !write.returns_value) writing_to_ = group;
  const std::vector<WritePart> parts = Split(std::move(write), entry.homes);
  if (parts.empty())
    entry.reply = ErrorReply("CROSSSLOT Keys in request don't hash to the same slot");
  entry.parts = parts.size();
  calls_in_flight_ += parts.size();
  ++started_;
  for (const WritePart& part : parts) {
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
  if (entry.outcomes.size() == entry.parts) entry.reply = WriteReply(entry.outcomes);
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

void Pipeline::StartGather(const std::shared_ptr<Owner>& owner, Entry& entry) {
  writing_to_.reset();
  ++calls_in_flight_;
  const Read& read = std::get<Read>(entry.action);
  auto done = [this, owner, &entry,
               as_array = read.as_array](synod::Result<std::vector<std::string_view>> replies) {
    owner->Post([this, &entry, reply = GatheredReply(as_array, replies)]() mutable {
      --calls_in_flight_;
      entry.reply = std::move(reply);
    });
  };
  Reader(node_, timeout_).Gather(read.probe, KeysOf(entry.action), entry.homes, std::move(done));
}

// Nothing is in flight, so all earlier entries are gone and the first one is a single read.
void Pipeline::StartReads(const std::shared_ptr<Owner>& owner) {
  const synod::GroupId group = entries_.front().homes.front();
  Inquiry inquiry{.questions = {}, .now = Now()};
  std::size_t bytes = 0;
  for (const Entry& entry : entries_) {
    if (!IsSingleRead(entry.action) || entry.homes.empty() || entry.homes.front() != group) break;
    const Read& read = std::get<Read>(entry.action);
    bytes += read.keys.front().size();
    if (bytes > kQueryBytes && !inquiry.questions.empty()) break;
    inquiry.questions.push_back({read.probe, read.keys.front()});
  }
  writing_to_.reset();
  ++calls_in_flight_;
  auto done = [this, owner,
               count = inquiry.questions.size()](synod::Result<std::vector<std::string>> replies) {
    owner->Post([this, count, replies = std::move(replies)]() mutable {
      FinishReads(count, std::move(replies));
    });
  };
  Reader(node_, timeout_).Ask(group, std::move(inquiry), std::move(done));
}

void Pipeline::FinishReads(std::size_t count, synod::Result<std::vector<std::string>> replies) {
  --calls_in_flight_;
  if (replies.ok()) {
    for (std::string& reply : replies.value()) entries_[started_++].reply = std::move(reply);
    return;
  }
  const std::string error = FailedReadReply(replies.status());
  while (started_ < count) entries_[started_++].reply = error;
}

}  // namespace kv
