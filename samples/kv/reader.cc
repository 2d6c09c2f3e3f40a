#include "kv/reader.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "kv/record.h"
#include "kv/store.h"

namespace kv {
namespace {

using synod::GroupId;
using synod::Result;
using synod::Status;

// Asks all groups at once, each within an equal share of the limit. Those that need more are
// then asked one by one, within what is left, so the replies held never pass the limit.
class Gathering : public std::enable_shared_from_this<Gathering> {
 public:
  Gathering(Reader reader, std::size_t limit, Reader::Done<std::string_view> done)
      : reader_(reader), limit_(limit), done_(std::move(done)) {}

  void Start(Probe probe, const std::vector<std::string_view>& keys,
             const std::vector<GroupId>& groups) {
    std::map<std::string_view, Place> known;  // A repeated key is read once.
    for (std::size_t i = 0; i < keys.size(); ++i) {
      Part& part = parts_[groups[i]];
      const auto [entry, added] = known.try_emplace(keys[i], Place{&part, part.questions.size()});
      if (added) part.questions.push_back({probe, std::string(keys[i])});
      places_.push_back(entry->second);
    }
    pending_ = parts_.size();
    for (const auto& [group, part] : parts_) {
      Ask(group, limit_ / parts_.size(), /*last_try=*/parts_.size() == 1);
    }
  }

 private:
  struct Part {
    std::vector<Question> questions;
    std::vector<std::string> replies;
  };
  using Place = std::pair<const Part*, std::size_t>;

  static Status TooLarge() {
    return {synod::StatusCode::kValueTooLarge, "a reply may have 32 MiB; ask for fewer keys"};
  }

  void Ask(GroupId group, std::size_t limit, bool last_try) {
    reader_.Ask(group,
                {parts_.at(group).questions, reader_.TimeOf(group), limit, /*all_or_none=*/true},
                [self = shared_from_this(), group, last_try](Result<std::vector<std::string>> got) {
                  if (got.ok() && got.value().empty() && last_try) got = TooLarge();
                  if (self->Note(group, std::move(got))) self->GoOn();
                });
  }

  // True for the last of the answers awaited, whose thread then has the object to itself.
  bool Note(GroupId group, Result<std::vector<std::string>> got) {
    const std::lock_guard lock(mutex_);
    if (!got.ok()) {
      failure_ = got.status();
    } else if (got.value().empty()) {
      too_large_.push_back(group);
    } else {
      for (const std::string& reply : got.value()) bytes_ += reply.size();
      parts_.at(group).replies = std::move(got).value();
    }
    return --pending_ == 0;
  }

  void GoOn() {
    if (!failure_.ok()) return done_(failure_);
    if (!too_large_.empty()) {
      const GroupId group = too_large_.back();
      too_large_.pop_back();
      pending_ = 1;
      return Ask(group, limit_ - bytes_, /*last_try=*/true);
    }
    std::vector<std::string_view> replies;
    std::size_t bytes = 0;
    for (const auto& [part, index] : places_) {
      bytes += replies.emplace_back(part->replies[index]).size();
    }
    if (bytes > limit_) return done_(TooLarge());
    done_(std::move(replies));
  }

  const Reader reader_;
  const std::size_t limit_;
  Reader::Done<std::string_view> done_;
  std::map<GroupId, Part> parts_;
  std::vector<Place> places_;  // Of each key's reply.

  std::mutex mutex_;
  std::size_t pending_ = 0;
  std::size_t bytes_ = 0;
  std::vector<GroupId> too_large_;
  Status failure_;
};

}  // namespace

Millis TimeOf(const synod::PNode& node, GroupId group) {
  const auto time = node.GetGroupTime(group);
  return time.ok() ? SinceEpoch(time.value()) : 0;
}

void Reader::Ask(GroupId group, Inquiry inquiry, Done<std::string> done) const {
  Start(std::make_shared<Asking>(Asking{group, std::move(inquiry), std::move(done)}));
}

void Reader::Start(std::shared_ptr<Asking> asking) const {
  if (holdings_->MayHold(asking->group)) return AskOwnReplica(std::move(asking));
  AskAnyMember(std::move(asking));
}

// A sweep begins after the read did, so on a replica that has executed it, a local read is
// linearizable.
void Reader::AskOwnReplica(std::shared_ptr<Asking> asking) const {
  const GroupId group = asking->group;
  const synod::ReadOptions options{
      .timeout = time_left(),
      .consistency = asking->swept ? synod::Consistency::kLocal : synod::Consistency::kLinearizable,
      .at_least = asking->swept.value_or(synod::Position{})};
  auto inquire = [asking](const Store& store) { return store.Inquire(asking->inquiry); };
  auto found = [*this, asking = std::move(asking)](Result<Findings> result) mutable {
    if (result.ok()) return OnFindings(std::move(asking), std::move(result).value());
    if (!holdings_->NoteIfAbsent(asking->group, result.status())) {
      return asking->done(result.status());
    }
    AskAnyMember(std::move(asking));
  };
  node_->ReadWithAsync<Store>(group, kStoreSmid, std::move(inquire), std::move(found), options);
}

void Reader::AskAnyMember(std::shared_ptr<Asking> asking) const {
  const GroupId group = asking->group;
  const std::string query = EncodeInquiry(asking->inquiry);
  auto answered = [*this, asking = std::move(asking)](Result<std::string> answer) mutable {
    OnFindings(std::move(asking), DecodeFindings(answer));
  };
  node_->ReadAsync(group, kStoreSmid, query, std::move(answered), {.timeout = time_left()});
}

// After a sweep the read goes by the group's clock, and so needs no other.
void Reader::OnFindings(std::shared_ptr<Asking> asking, Findings findings) const {
  if (!findings.status.ok()) return asking->done(findings.status);
  if (!findings.needs_sweep) return asking->done(std::move(findings.replies));
  const GroupId group = asking->group;
  auto executed = [*this, asking = std::move(asking)](Result<synod::Receipt> receipt) mutable {
    if (!receipt.ok()) return asking->done(receipt.status());
    asking->inquiry.now = 0;
    asking->swept = receipt.value().position;
    Start(std::move(asking));
  };
  node_->ProposeAsync(group, kStoreSmid, Encode({Kind::kSweep, {}}), std::move(executed),
                      {.timeout = time_left()});
}

void Reader::Gather(Probe probe, const std::vector<std::string_view>& keys,
                    const std::vector<GroupId>& groups, std::size_t limit,
                    Done<std::string_view> done) const {
  std::make_shared<Gathering>(*this, limit, std::move(done))->Start(probe, keys, groups);
}

}  // namespace kv
