#include <utility>

#include "coordinator/processors.h"

namespace coordinator {
namespace {

constexpr std::size_t kMaxReadsAheadOfWrite = 32;
constexpr std::size_t kMaxReplyBytesAheadOfWrite = std::size_t{1} << 20;

}  // namespace

bool CommitProcessor::TakesWrite() const {
  return reads_ <= kMaxReadsAheadOfWrite && reply_bytes_ <= kMaxReplyBytesAheadOfWrite &&
         next_.has_room();
}

const Call& CommitProcessor::Process(Call call) {
  if (call.kind != Call::Kind::kWrite) ++reads_;
  reply_bytes_ += call.reply_bytes;
  return waiting_.emplace_back(std::move(call));
}

void CommitProcessor::AnswerReads() {
  while (!waiting_.empty() && waiting_.front().kind != Call::Kind::kWrite && next_.has_room()) {
    if (Refresh& refresh = link_.host.refresh; waiting_.front().refresh > refresh.finished) {
      refresh.waiting.insert(link_.outbox);
      return;
    }
    AnswerFront();
  }
}

void CommitProcessor::BeforeWrite() {
  while (waiting_.at(0).kind != Call::Kind::kWrite) AnswerFront();
}

void CommitProcessor::AfterWrite(Error error, std::string_view body) {
  next_.Reply(waiting_.front(), error, body);
  waiting_.pop_front();
}

void CommitProcessor::AnswerFront() {
  next_.Answer(waiting_.front());
  reply_bytes_ -= waiting_.front().reply_bytes;
  waiting_.pop_front();
  --reads_;
}

}  // namespace coordinator
