#include "kv/pipeline.h"

#include <algorithm>
#include <utility>

#include "kv/exec.h"
#include "kv/placement.h"
#include "kv/reader.h"
#include "kv/record.h"
#include "kv/replies.h"
#include "kv/store.h"
#include "kv/survey.h"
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

constexpr std::size_t kRoomAhead = std::size_t{64} << 10;  // Dozens of lanes may have it at once.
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

bool Pipeline::IsOverdue(Instant now) const {
  return !empty() && deadlines_.TooLateToStart(entries_.front().arrival, now);
}

void Pipeline::Add(Action action, Protocol protocol, Instant arrival) {
  Style style = StyleOf(action, protocol);
  Entry& entry = entries_.emplace_back(Entry{std::move(action), std::move(style), arrival});
  if (auto* answer = std::get_if<Answer>(&entry.action)) {
    return Settle(entry, std::move(answer->reply));
  }
  Charge(entry, sizeof(Entry) + BytesIn(entry.action));
  for (const std::string_view key : KeysOf(entry.action)) {
    Charge(entry, kBytesPerKey + 2 * key.size());
    entry.homes.push_back(GroupOfTag(key, node_.group_count()));
  }
  const bool plain =
      std::holds_alternative<Read>(entry.action) || std::holds_alternative<Write>(entry.action);
  if (order_ == Order::kGroup && plain && AllAre(entry.homes, entry.homes.front())) {
    entry.lane = entry.homes.front();
  }
  outside_.push_back(&entry);
}

template <typename T, typename Finish>
synod::Function<void(synod::Result<T>)> Pipeline::Call(Entry& entry, Finish finish) {
  Lane& lane = LaneOf(entry);
  ++calls_in_flight_;
  ++lane.calls_in_flight;
  auto ended = [this, &entry, &lane, finish](synod::Result<T> result) {
    --calls_in_flight_;
    if (--lane.calls_in_flight == 0) lane.first_is_running = false;
    const bool succeeded = result.ok();
    finish(std::move(result));
    if (succeeded && entry.reply && &entry == &entries_.front()) deadlines_.NoteProgress(Now());
  };
  return [owner = owner_.shared_from_this(), ended](synod::Result<T> result) {
    owner->Post([ended, result = std::move(result)]() mutable { ended(std::move(result)); });
  };
}

template <typename Finish>
void Pipeline::Propose(Entry& entry, synod::GroupId group, std::string_view record,
                       std::uint64_t min_application_version, Finish finish) {
  proposed_bytes_ += record.size();
  const auto ended = [this, finish, bytes = record.size()](synod::Result<synod::Receipt> outcome) {
    proposed_bytes_ -= bytes;
    finish(std::move(outcome));
  };
  node_.ProposeAsync(group, kStoreSmid, record, Call<synod::Receipt>(entry, ended),
                     {.timeout = TimeUntil(DeadlineOf(entry)),
                      .min_application_version = min_application_version});
}

void Pipeline::Charge(Entry& entry, std::size_t bytes) {
  entry.bytes += bytes;
  bytes_ += bytes;
}

bool Pipeline::ReserveRoom(Entry& entry, std::size_t most) {
  if (entry.room > 0) return true;
  if (Overtakes(entry)) {
    if (entry.outgrew > 0 || !CanSpareAhead(kRoomAhead)) return false;
    entry.room = kRoomAhead;
    Charge(entry, entry.room);
    return true;
  }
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

bool Pipeline::CanSpareAhead(std::size_t room) {
  return bytes_ < kMaxUnsentBytes && owner_.CanSpare(room);
}

bool Pipeline::PrepareRetry(Entry& entry, std::size_t most) {
  if (entry.room == most) return false;
  entry.bytes -= entry.room;
  bytes_ -= entry.room;
  entry.outgrew = std::exchange(entry.room, 0);
  return true;
}

void Pipeline::Settle(Entry& entry, std::string reply) {
  entry.reply = Render(std::move(reply), entry.style);
  entry.action = Answer{};
  bytes_ -= std::exchange(entry.bytes, 0);
  Charge(entry, sizeof(Entry) + entry.reply->size() + entry.homes.size() * sizeof(synod::GroupId));
}

void Pipeline::Reply(Entry& entry, std::string reply) {
  last_reply_was_large_ = reply.size() > kUsualRoom;
  LaneOf(entry).waiting.pop_front();
  Settle(entry, std::move(reply));
}

void Pipeline::Advance(Outbox& outbox) {
  while (outbox.bytes() < kMaxUnsentBytes) {
    if (!empty() && entries_.front().reply) {
      Entry& first = entries_.front();
      outbox.Add(std::move(*first.reply));
      bytes_ -= first.bytes;
      entries_.pop_front();
    } else if (!AdvanceLanes()) {
      return;
    }
  }
}

void Pipeline::FillLanes() {
  for (; !outside_.empty(); outside_.pop_front()) {
    Entry& entry = *outside_.front();
    if (!lanes_.empty() && lanes_.begin()->first.has_value() != entry.lane.has_value()) return;
    lanes_[entry.lane].waiting.push_back(&entry);
  }
}

bool Pipeline::AdvanceLanes() {
  FillLanes();
  bool moved = false;
  for (auto& [id, lane] : lanes_) {
    // A reply that was given at once is counted as output before the lane goes on.
    while (StartNext(lane)) {
      moved = true;
      if (lane.calls_in_flight == 0) break;
    }
  }
  const auto is_idle = [](const auto& named) {
    return named.second.waiting.empty() && named.second.calls_in_flight == 0;
  };
  return std::erase_if(lanes_, is_idle) > 0 || moved;
}

bool Pipeline::StartNext(Lane& lane) {
  if (lane.waiting.empty() || lane.first_is_running) return false;
  Entry& entry = *lane.waiting.front();
  const bool is_write = std::holds_alternative<Write>(entry.action);
  if (lane.calls_in_flight > 0 &&
      !(is_write && lane.writing_to && AllAre(entry.homes, *lane.writing_to))) {
    return false;
  }
  // These two need no call on the node, so they are worth a try however late it is.
  const bool is_local =
      std::holds_alternative<Unwatch>(entry.action) || std::holds_alternative<Info>(entry.action);
  const bool late = deadlines_.TooLateToStart(entry.arrival, Now());
  if (is_write && !late) return StartWrite(entry, lane);
  if (is_local || !late) {
    StartAlone(entry);
    lane.first_is_running = lane.calls_in_flight > 0;
  }
  if (late && !entry.reply) RefuseAsLate(entry);
  return entry.reply.has_value();
}

void Pipeline::RefuseAsLate(Entry& entry) {
  if (std::holds_alternative<Watch>(entry.action)) watches_.Fail();
  if (std::holds_alternative<Exec>(entry.action)) watches_ = {};
  Reply(entry, TooLateReply());
}

bool Pipeline::StartWrite(Entry& entry, Lane& lane) {
  auto& write = std::get<Write>(entry.action);
  if (write.returns_value && entry.room == 0) {
    // It cannot be tried again, so it needs room for any value.
    if (!(Overtakes(entry) ? CanSpareAhead(kRoomForAValue) : owner_.MayGrow(kRoomForAValue))) {
      return false;
    }
    entry.room = kRoomForAValue;
    Charge(entry, entry.room);
  }
  if (!owner_.MayPropose(write.record.size())) return false;
  // Nothing follows one that returns a value until that has been counted as output.
  const synod::GroupId group = entry.homes.front();
  lane.writing_to.reset();
  if (AllAre(entry.homes, group) && !write.returns_value) lane.writing_to = group;
  const std::vector<WritePart> parts = Split(std::move(write), entry.homes);
  lane.waiting.pop_front();
  entry.parts = parts.size();
  if (parts.empty()) {
    Settle(entry, ErrorReply("CROSSSLOT Keys in request don't hash to the same slot"));
  }
  const auto finish = [this, &entry](synod::Result<synod::Receipt> outcome) {
    entry.outcomes.push_back(std::move(outcome));
    if (entry.outcomes.size() == entry.parts) Settle(entry, WriteReply(std::move(entry.outcomes)));
  };
  for (const WritePart& part : parts) {
    Propose(entry, part.group, part.record, /*min_application_version=*/0, finish);
  }
  return true;
}

void Pipeline::StartAlone(Entry& entry) {
  if (std::holds_alternative<Watch>(entry.action)) return StartWatch(entry);
  if (std::holds_alternative<Exec>(entry.action)) return StartExec(entry);
  if (std::holds_alternative<Scan>(entry.action)) return StartScan(entry);
  if (std::holds_alternative<DbSize>(entry.action)) {
    CountKeys(node_, DeadlineOf(entry), CallForReply(entry));
  } else if (auto* unwatch = std::get_if<Unwatch>(&entry.action)) {
    watches_ = {};
    if (unwatch->watch_failed) watches_.Fail();
    Reply(entry, std::move(unwatch->reply));
  } else if (const auto* info = std::get_if<Info>(&entry.action)) {
    std::string reply = InfoReply(node_, facts_, info->sections);
    if (owner_.MayGrow(reply.size())) Reply(entry, std::move(reply));
  } else if (const auto* list = std::get_if<ListMembers>(&entry.action)) {
    StartMembers(entry, list->group);
  } else if (const auto* change = std::get_if<synod::MemberChange>(&entry.action)) {
    const auto finish = [this, &entry, change](synod::Result<synod::ChangeProgress> outcome) {
      Reply(entry, ChangeReply(*change, outcome));
    };
    node_.ChangeAllGroupsAsync(*change, Call<synod::ChangeProgress>(entry, finish),
                               {.timeout = TimeUntil(DeadlineOf(entry))});
  } else if (IsSingleRead(entry.action)) {
    StartReads(entry);
  } else {
    StartGather(entry);
  }
}

// A member answers by itself, so that it can without a majority. Any other node hears of no
// changes.
void Pipeline::StartMembers(Entry& entry, synod::GroupId group) {
  if (group.value() >= node_.group_count()) {
    const std::string last = std::to_string(node_.group_count() - 1);
    return Reply(entry, ErrorReply("ERR the groups are 0 to " + last));
  }
  const synod::Result<synod::GroupStatus> own = node_.GetGroupStatus(group);
  if (!own.ok()) return Reply(entry, FailedReadReply(own.status()));
  if (own.value().error.code() != synod::StatusCode::kNotMember) {
    return Reply(entry, MembersReply(own.value().members));
  }
  const auto finish = [this, &entry](synod::Result<synod::GroupLocation> found) {
    Reply(entry,
          found.ok() ? MembersReply(found.value().members) : FailedReadReply(found.status()));
  };
  node_.LocateGroupAsync(group, Call<synod::GroupLocation>(entry, finish),
                         {.timeout = TimeUntil(DeadlineOf(entry))});
}

std::optional<synod::GroupId> Pipeline::GroupOfTransaction(const Entry& entry) const {
  const synod::GroupId group = watches_.group() ? *watches_.group() : entry.homes.front();
  return AllAre(entry.homes, group) ? std::optional(group) : std::nullopt;
}

void Pipeline::StartWatch(Entry& entry) {
  const auto fail = [this, &entry](std::string reply) {
    watches_.Fail();
    Reply(entry, std::move(reply));
  };
  const std::optional<synod::GroupId> group = GroupOfTransaction(entry);
  if (!group) return fail(AcrossGroupsReply());
  if (watches_.bytes() + BytesIn(entry.action) > kMaxRequestBytes) {
    return fail(ErrorReply("ERR the watched keys may have 16 MiB"));
  }
  if (!owner_.MayPropose(BytesIn(entry.action))) return;
  const Watch& watch = std::get<Watch>(entry.action);
  const auto finish = [this, fail, &entry, &watch, group](synod::Result<synod::Receipt> receipt) {
    if (!receipt.ok()) return fail(FailedWatchReply(receipt.status()));
    watches_.Add(watch, *group, receipt.value().result);
    Reply(entry, std::string(kOkReply));
  };
  Propose(entry, *group, EncodeWatch(watch), kTransactionsVersion, finish);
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
  const auto end = [this, &entry](std::string reply) {
    watches_ = {};
    Reply(entry, std::move(reply));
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
  Propose(entry, *group, EncodeExec(exec, watches_, entry.room), kTransactionsVersion, finish);
}

synod::Function<void(synod::Result<std::string>)> Pipeline::CallForReply(Entry& entry) {
  return Call<std::string>(entry, [this, &entry](synod::Result<std::string> reply) {
    const bool too_large = reply.status().code() == synod::StatusCode::kValueTooLarge;
    if (too_large && entry.room > 0 && PrepareRetry(entry, kMaxReplyBytes)) return;
    Reply(entry, reply.ok() ? std::move(reply).value() : FailedReadReply(reply.status()));
  });
}

void Pipeline::StartScan(Entry& entry) {
  if (!ReserveRoom(entry, kMaxReplyBytes)) return;
  ScanKeys(node_, std::get<Scan>(entry.action), entry.room, DeadlineOf(entry), CallForReply(entry));
}

void Pipeline::StartGather(Entry& entry) {
  if (!ReserveRoom(entry, kMaxReplyBytes)) return;
  const Read& read = std::get<Read>(entry.action);
  auto gathered = [done = CallForReply(entry), as_array = read.as_array](
                      synod::Result<std::vector<std::string_view>> replies) mutable {
    done(GatheredReply(as_array, replies));
  };
  Reader(node_, holdings_, DeadlineOf(entry))
      .Gather(read.probe, KeysOf(entry.action), entry.homes, entry.room, std::move(gathered));
}

void Pipeline::StartReads(Entry& first) {
  if (!ReserveRoom(first, kRoomForAValue)) return;
  const synod::GroupId group = first.homes.front();
  const Reader reader(node_, holdings_, DeadlineOf(first));
  Inquiry inquiry{.questions = {}, .now = reader.TimeOf(group), .limit = first.room};
  std::size_t bytes = 0;
  std::deque<Entry*>& waiting = LaneOf(first).waiting;
  for (const Entry* entry : waiting) {
    if (!IsSingleRead(entry->action) || entry->homes.front() != group) break;
    const Read& read = std::get<Read>(entry->action);
    bytes += read.keys.front().size();
    if (bytes > kQueryBytes && !inquiry.questions.empty()) break;
    inquiry.questions.push_back({read.probe, read.keys.front()});
  }
  const auto finish = [this, &first, &waiting, count = inquiry.questions.size()](
                          synod::Result<std::vector<std::string>> replies) {
    if (!replies.ok()) {
      for (std::size_t i = 0; i < count; ++i) {
        Reply(*waiting.front(), FailedReadReply(replies.status()));
      }
    } else if (!replies.value().empty()) {
      for (std::string& reply : replies.value()) Reply(*waiting.front(), std::move(reply));
    } else if (!PrepareRetry(first, kRoomForAValue)) {
      Reply(first, ErrorReply("ERR the value has more than 16 MiB"));
    }
  };
  reader.Ask(group, std::move(inquiry), Call<std::vector<std::string>>(first, finish));
}

}  // namespace kv
