#include "kv/pipeline.h"

#include <algorithm>
#include <utility>

#include "kv/exec.h"
#include "kv/placement.h"
#include "kv/reader.h"
#include "kv/record.h"
#include "kv/replies.h"
#include "kv/store.h"
#include "kv/writes.h"

namespace kv {
namespace {

constexpr std::size_t kMaxEntries = 1024;
constexpr std::size_t kMaxBytes = std::size_t{4} << 20;
constexpr std::size_t kQueryBytes = 65536;

// A client with this much to read is not served until it reads. Many clients send a whole pipeline
// before they read any of it, so the limit is generous.
constexpr std::size_t kMaxUnsentBytes = std::size_t{16} << 20;

// About what a Reader holds for each key, beside two copies of it.
constexpr std::size_t kBytesPerKey = 256;

constexpr std::size_t kUsualRoom = kAnswerBytes + Pipeline::kLeastRoom;
constexpr std::size_t kRoomForAValue = kMaxValueBytes + Pipeline::kLeastRoom;

bool IsSingleRead(const Action& action) {
  const auto* read = std::get_if<Read>(&action);
  return read != nullptr && read->keys.size() == 1 && !read->as_array;
}

bool AllAre(const std::vector<synod::GroupId>& homes, synod::GroupId group) {
  return std::ranges::count(homes, group) == std::ssize(homes);
}

// For MGET, or else EXISTS.
synod::Result<std::string> GatheredReply(bool as_array,
                                         const synod::Result<std::vector<std::string_view>>& got) {
  if (!got.ok()) return got.status();
  if (!as_array) return IntegerReply(std::ranges::count(got.value(), IntegerReply(1)));
  std::string reply = ArrayHeader(got.value().size());
  for (const std::string_view element : got.value()) reply += element;
  return reply;
}

}  // namespace

bool Pipeline::full() const { return entries_.size() >= kMaxEntries || bytes_ >= kMaxBytes; }

void Pipeline::Add(Action action) {
  Entry& entry = entries_.emplace_back(Entry{std::move(action)});
  Charge(entry, sizeof(Entry) + BytesIn(entry.action));
  for (const std::string_view key : KeysOf(entry.action)) {
    Charge(entry, kBytesPerKey + 2 * key.size());
    entry.homes.push_back(GroupOfTag(key, node_.group_count()));
  }
}

template <typename T, typename Finish>
synod::Function<void(synod::Result<T>)> Pipeline::Call(Finish finish) {
  ++calls_in_flight_;
  return [this, owner = owner_.shared_from_this(), finish](synod::Result<T> result) {
    owner->Post([this, finish, result = std::move(result)]() mutable {
      --calls_in_flight_;
      finish(std::move(result));
    });
  };
}

template <typename Finish>
void Pipeline::Propose(synod::GroupId group, std::string_view record, std::uint64_t least_version,
                       Finish finish) {
  proposed_bytes_ += record.size();
  const auto ended = [this, finish, bytes = record.size()](synod::Result<synod::Receipt> outcome) {
    proposed_bytes_ -= bytes;
    finish(std::move(outcome));
  };
  node_.ProposeAsync(group, kStoreSmid, record, Call<synod::Receipt>(ended),
                     {.timeout = timeout_, .least_version = least_version});
}

void Pipeline::Charge(Entry& entry, std::size_t bytes) {
  entry.bytes += bytes;
  bytes_ += bytes;
}

bool Pipeline::ReserveRoom(Entry& entry, std::size_t most) {
  if (entry.room > 0) return true;
  std::size_t needed = most;
  if (entry.outgrew < kUsualRoom) needed = entry.outgrew == 0 ? kLeastRoom : kUsualRoom;
  const std::size_t welcome = last_reply_was_large_ ? most : kUsualRoom;
  if (welcome > needed && owner_.CanSpare(welcome)) {
    entry.room = welcome;
  } else if (owner_.MayGrow(needed)) {
    entry.room = needed;
  }
  Charge(entry, entry.room);
  return entry.room > 0;
}

bool Pipeline::PrepareRetry(Entry& entry, std::size_t most) {
  if (entry.room == most) return false;
  entry.bytes -= entry.room;
  bytes_ -= entry.room;
  entry.outgrew = std::exchange(entry.room, 0);
  return true;
}

void Pipeline::Reply(std::string reply) {
  last_reply_was_large_ = reply.size() > kUsualRoom;
  entries_[started_++].reply = std::move(reply);
}

void Pipeline::Advance(Outbox& outbox) {
  do {
    for (; started_ > 0; --started_) {
      Entry& first = entries_.front();
      if (!first.reply) break;
      outbox.Add(std::move(*first.reply));
      bytes_ -= first.bytes;
      entries_.pop_front();
    }
  } while (started_ < entries_.size() && outbox.bytes() < kMaxUnsentBytes && StartNext());
}

bool Pipeline::StartNext() {
  Entry& entry = entries_[started_];
  if (std::holds_alternative<Write>(entry.action)) return StartWrite(entry);
  if (auto* answer = std::get_if<Answer>(&entry.action)) {
    Reply(std::move(answer->reply));
  } else if (calls_in_flight_ == 0) {
    writing_to_.reset();
    StartAlone(entry);
  }
  return entry.reply.has_value();
}

bool Pipeline::StartWrite(Entry& entry) {
  const synod::GroupId group = entry.homes.front();
  const bool one_group = AllAre(entry.homes, group);
  if (calls_in_flight_ > 0 && !(one_group && writing_to_ == group)) return false;
  auto& write = std::get<Write>(entry.action);
  if (write.returns_value && entry.room == 0) {
    // It cannot be tried again, so it needs room for any value.
    if (!owner_.MayGrow(kRoomForAValue)) return false;
    entry.room = kRoomForAValue;
    Charge(entry, entry.room);
  }
  if (!owner_.MayPropose(write.record.size())) return false;
  // Nothing follows one that returns a value until that has been counted as output.
  writing_to_.reset();
  if (one_group && !write.returns_value) writing_to_ = group;
  const std::vector<WritePart> parts = Split(std::move(write), entry.homes);
  if (parts.empty())
    entry.reply = ErrorReply("CROSSSLOT Keys in request don't hash to the same slot");
  entry.parts = parts.size();
  ++started_;
  const auto finish = [&entry](synod::Result<synod::Receipt> outcome) {
    entry.outcomes.push_back(std::move(outcome));
    if (entry.outcomes.size() == entry.parts) entry.reply = WriteReply(std::move(entry.outcomes));
  };
  for (const WritePart& part : parts) Propose(part.group, part.record, /*least_version=*/0, finish);
  return true;
}

void Pipeline::StartAlone(Entry& entry) {
  if (std::holds_alternative<Watch>(entry.action)) return StartWatch(entry);
  if (std::holds_alternative<Exec>(entry.action)) return StartExec(entry);
  if (auto* unwatch = std::get_if<Unwatch>(&entry.action)) {
    watches_ = {};
    Reply(std::move(unwatch->reply));
  } else if (const auto* info = std::get_if<Info>(&entry.action)) {
    std::string reply = InfoReply(node_, facts_, info->sections);
    if (owner_.MayGrow(reply.size())) Reply(std::move(reply));
  } else if (const auto* list = std::get_if<ListMembers>(&entry.action)) {
    StartMembers(list->group);
  } else if (const auto* change = std::get_if<synod::MemberChange>(&entry.action)) {
    const auto finish = [this, change](synod::Result<synod::ChangeProgress> outcome) {
      Reply(ChangeReply(*change, outcome));
    };
    node_.ChangeAllGroupsAsync(*change, Call<synod::ChangeProgress>(finish), {.timeout = timeout_});
  } else if (IsSingleRead(entry.action)) {
    StartReads(entry);
  } else {
    StartGather(entry);
  }
}

// A member answers by itself, so that it can without a majority. Any other node hears of no
// changes.
void Pipeline::StartMembers(synod::GroupId group) {
  if (group.value() >= node_.group_count()) {
    return Reply(ErrorReply("ERR the groups are 0 to " + std::to_string(node_.group_count() - 1)));
  }
  const synod::Result<synod::GroupStatus> own = node_.GetGroupStatus(group);
  if (!own.ok()) return Reply(FailedReadReply(own.status()));
  if (own.value().error.code() != synod::StatusCode::kNotMember) {
    return Reply(MembersReply(own.value().members));
  }
  const auto finish = [this](synod::Result<synod::GroupLocation> found) {
    Reply(found.ok() ? MembersReply(found.value().members) : FailedReadReply(found.status()));
  };
  node_.LocateGroupAsync(group, Call<synod::GroupLocation>(finish), {.timeout = timeout_});
}

std::optional<synod::GroupId> Pipeline::GroupOfTransaction(const Entry& entry) const {
  const synod::GroupId group = watches_.group() ? *watches_.group() : entry.homes.front();
  return AllAre(entry.homes, group) ? std::optional(group) : std::nullopt;
}

void Pipeline::StartWatch(Entry& entry) {
  const auto fail = [this](std::string reply) {
    watches_.Fail();
    Reply(std::move(reply));
  };
  const std::optional<synod::GroupId> group = GroupOfTransaction(entry);
  if (!group) return fail(AcrossGroupsReply());
  if (watches_.bytes() + BytesIn(entry.action) > kMaxRequestBytes) {
    return fail(ErrorReply("ERR the watched keys may have 16 MiB"));
  }
  if (!owner_.MayPropose(BytesIn(entry.action))) return;
  const Watch& watch = std::get<Watch>(entry.action);
  const auto finish = [this, fail, &watch, group](synod::Result<synod::Receipt> receipt) {
    if (!receipt.ok()) return fail(FailedWatchReply(receipt.status()));
    watches_.Add(watch, *group, receipt.value().result);
    Reply(std::string(kOkReply));
  };
  Propose(*group, EncodeWatch(watch), kTransactionsVersion, finish);
}

bool Pipeline::AnswerInfoSteps(Entry& entry) {
  for (Step& step : std::get<Exec>(entry.action).steps) {
    const auto* info = std::get_if<Info>(&step);
    if (info == nullptr) continue;
    std::string reply = entry.bytes < kMaxReplyBytes ? InfoReply(node_, facts_, info->sections)
                                                     : ErrorReply("ERR a reply may have 32 MiB");
    if (!owner_.MayGrow(reply.size())) return false;
    Charge(entry, reply.size());
    step = Answer{std::move(reply)};
  }
  return true;
}

void Pipeline::StartExec(Entry& entry) {
  const auto end = [this](std::string reply) {
    watches_ = {};
    Reply(std::move(reply));
  };
  if (watches_.failed()) return end(AbortReply("an earlier WATCH on this connection failed"));
  if (!AnswerInfoSteps(entry)) return;
  const Exec& exec = std::get<Exec>(entry.action);
  if (entry.homes.empty() && !watches_.group()) return end(ReplyWithoutKeys(exec));
  const std::optional<synod::GroupId> group = GroupOfTransaction(entry);
  if (!group) return end(AcrossGroupsReply());
  if (!ReserveRoom(entry, kMaxReplyBytes)) return;
  if (!owner_.MayPropose(BytesIn(entry.action) + watches_.bytes())) return;
  const auto finish = [this, end, &entry](synod::Result<synod::Receipt> outcome) {
    const bool too_large = outcome.ok() && outcome.value().result == kReplyTooLarge;
    if (too_large && PrepareRetry(entry, kMaxReplyBytes)) return;
    entry.outcomes.push_back(std::move(outcome));
    end(WriteReply(std::move(entry.outcomes)));
  };
  Propose(*group, EncodeExec(exec, watches_, entry.room), kTransactionsVersion, finish);
}

void Pipeline::StartGather(Entry& entry) {
  if (!ReserveRoom(entry, kMaxReplyBytes)) return;
  const Read& read = std::get<Read>(entry.action);
  const auto finish = [this, &entry](synod::Result<std::string> reply) {
    const bool too_large = reply.status().code() == synod::StatusCode::kValueTooLarge;
    if (too_large && PrepareRetry(entry, kMaxReplyBytes)) return;
    Reply(reply.ok() ? std::move(reply).value() : FailedReadReply(reply.status()));
  };
  auto gathered = [done = Call<std::string>(finish), as_array = read.as_array](
                      synod::Result<std::vector<std::string_view>> replies) mutable {
    done(GatheredReply(as_array, replies));
  };
  Reader(node_, holdings_, timeout_)
      .Gather(read.probe, KeysOf(entry.action), entry.homes, entry.room, std::move(gathered));
}

void Pipeline::StartReads(Entry& first) {
  if (!ReserveRoom(first, kRoomForAValue)) return;
  const synod::GroupId group = first.homes.front();
  const Reader reader(node_, holdings_, timeout_);
  Inquiry inquiry{.questions = {}, .now = reader.TimeOf(group), .limit = first.room};
  std::size_t bytes = 0;
  for (const Entry& entry : entries_) {
    if (!IsSingleRead(entry.action) || entry.homes.front() != group) break;
    const Read& read = std::get<Read>(entry.action);
    bytes += read.keys.front().size();
    if (bytes > kQueryBytes && !inquiry.questions.empty()) break;
    inquiry.questions.push_back({read.probe, read.keys.front()});
  }
  const auto finish = [this, &first, count = inquiry.questions.size()](
                          synod::Result<std::vector<std::string>> replies) {
    if (!replies.ok()) {
      while (started_ < count) Reply(FailedReadReply(replies.status()));
    } else if (!replies.value().empty()) {
      for (std::string& reply : replies.value()) Reply(std::move(reply));
    } else if (!PrepareRetry(first, kRoomForAValue)) {
      Reply(ErrorReply("ERR the value has more than 16 MiB"));
    }
  };
  reader.Ask(group, std::move(inquiry), Call<std::vector<std::string>>(finish));
}

}  // namespace kv
