#include "kv/survey.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "kv/listing.h"
#include "kv/reader.h"
#include "kv/record.h"
#include "kv/store.h"

namespace kv {
namespace {

using synod::GroupId;
using synod::Result;
using synod::Status;

// A cursor is bookmark * groups + group. It stays below this, so that it is exact as a double.
constexpr std::uint64_t kCursorEnd = std::uint64_t{1} << 53;

constexpr Millis kBookmarkLife = 3'600'000;
constexpr std::uint64_t kGroupsPerScan = 32;
constexpr std::uint64_t kGroupsCountedAtOnce = 64;

// One SCAN. It goes from group to group until it has looked at enough keys.
class Scanning : public std::enable_shared_from_this<Scanning> {
 public:
  Scanning(synod::PNode& node, const Scan& scan, std::size_t limit, Instant deadline,
           SurveyDone done)
      : node_(node),
        deadline_(deadline),
        done_(std::move(done)),
        group_(scan.cursor % node.group_count()),
        listing_{scan.cursor / node.group_count(), scan.pattern, std::min(scan.count, kSliceKeys),
                 limit} {}

  void EnterGroup() {
    listing_.now = TimeOf(node_, group_);
    Ask();
  }

 private:
  void Ask() {
    auto answered = [self = shared_from_this()](Result<std::string> answer) {
      self->OnPage(DecodePage(answer));
    };
    node_.ReadAsync(group_, kStoreSmid, EncodeListing(listing_), std::move(answered),
                    {.timeout = TimeUntil(deadline_)});
  }

  template <typename Then>
  void Propose(const Record& record, Then then) {
    auto executed = [self = shared_from_this(), then](Result<synod::Receipt> receipt) {
      receipt.ok() ? then() : self->done_(receipt.status());
    };
    node_.ProposeAsync(group_, kStoreSmid, Encode(record), std::move(executed),
                       {.timeout = TimeUntil(deadline_)});
  }

  void OnPage(Result<Page> answer) {
    if (!answer.ok()) return done_(answer.status());
    Page& page = answer.value();
    if (page.needs_sweep) {
      listing_.now = 0;  // It then goes by the group's clock, and so needs no other.
      return Propose({Kind::kSweep, {}}, [this] { Ask(); });
    }
    listing_.count -= std::min(listing_.count, page.examined);
    for (std::string& key : page.keys) {
      listing_.limit -= std::min(listing_.limit, ListedBytes(key));
      keys_.push_back(std::move(key));
    }
    if (!page.next) return LeaveGroup();
    if (page.examined > 0) return EndAt(*page.next);
    if (!keys_.empty()) return End(listing_.bookmark);
    done_(Status(synod::StatusCode::kValueTooLarge, "a key is too long for a reply"));
  }

  void LeaveGroup() {
    group_ = GroupId{(group_.value() + 1) % node_.group_count()};
    listing_.bookmark = 0;
    if (group_.value() == 0 || listing_.count == 0 || ++groups_left_behind_ == kGroupsPerScan) {
      return End(/*bookmark=*/0);
    }
    EnterGroup();
  }

  // The number is a hash of the place, so scans that stop at the same one share a bookmark.
  void EndAt(const std::string& next) {
    const std::uint64_t numbers = kCursorEnd / node_.group_count() - 1;
    const std::uint64_t bookmark = 1 + synod::GroupOf(next, numbers).value();
    Propose(
        {Kind::kSetWith,
         {BookmarkKey(bookmark), next, std::to_string(kFromNow), std::to_string(kBookmarkLife)}},
        [this, bookmark] { End(bookmark); });
  }

  void End(std::uint64_t bookmark) {
    const std::uint64_t cursor = bookmark * node_.group_count() + group_.value();
    done_(ArrayHeader(2) + BulkReply(std::to_string(cursor)) +
          ArrayReply({keys_.begin(), keys_.end()}));
  }

  synod::PNode& node_;
  const Instant deadline_;
  SurveyDone done_;
  GroupId group_;
  Listing listing_;  // Its count and limit are what is left.
  std::uint64_t groups_left_behind_ = 0;
  std::vector<std::string> keys_;
};

// One DBSIZE. Each group that has answered is replaced by the next, until all have or one fails.
class Counting : public std::enable_shared_from_this<Counting> {
 public:
  Counting(synod::PNode& node, Instant deadline, SurveyDone done)
      : node_(node),
        deadline_(deadline),
        done_(std::move(done)),
        next_(std::min(node.group_count(), kGroupsCountedAtOnce)),
        pending_(next_) {}

  void Start() {
    for (std::uint64_t group = 0, end = next_; group < end; ++group) Ask(GroupId{group});
  }

 private:
  void Ask(GroupId group) {
    auto answered = [self = shared_from_this(), group](Result<std::string> answer) {
      self->OnCount(group, DecodeCount(answer));
    };
    node_.ReadAsync(group, kStoreSmid, EncodeCount(std::nullopt), std::move(answered),
                    {.timeout = TimeUntil(deadline_)});
  }

  void OnCount(GroupId group, const Result<std::optional<std::uint64_t>>& count) {
    const bool unfinished = count.ok() && !count.value();
    std::unique_lock lock(mutex_);
    under_way_ |= unfinished;
    if (!count.ok()) failure_ = count.status();
    if (count.ok()) total_ += count.value().value_or(0);
    if (failure_.ok() && (unfinished || next_ < node_.group_count())) {
      if (Now() < deadline_) {
        const GroupId asked = unfinished ? group : GroupId{next_++};
        lock.unlock();
        return Ask(asked);
      }
      failure_ = {synod::StatusCode::kDeadlineExceeded, "not all groups have been counted"};
    }
    if (--pending_ > 0) return;
    lock.unlock();
    done_(Outcome());
  }

  Result<std::string> Outcome() const {
    if (failure_.ok()) return IntegerReply(static_cast<std::int64_t>(total_));
    if (!under_way_ || failure_.code() != synod::StatusCode::kDeadlineExceeded) return failure_;
    return Status(failure_.code(), "the keys are still being counted; repeat DBSIZE to go on");
  }

  synod::PNode& node_;
  const Instant deadline_;
  SurveyDone done_;

  std::mutex mutex_;
  std::uint64_t next_;  // The first group that has not been asked.
  std::uint64_t pending_;
  std::uint64_t total_ = 0;
  bool under_way_ = false;  // Some group has needed more than one query.
  Status failure_;
};

}  // namespace

void ScanKeys(synod::PNode& node, const Scan& scan, std::size_t limit, Instant deadline,
              SurveyDone done) {
  std::make_shared<Scanning>(node, scan, limit, deadline, std::move(done))->EnterGroup();
}

void CountKeys(synod::PNode& node, Instant deadline, SurveyDone done) {
  std::make_shared<Counting>(node, deadline, std::move(done))->Start();
}

}  // namespace kv
