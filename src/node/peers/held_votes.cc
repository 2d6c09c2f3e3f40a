#include "node/peers/held_votes.h"

#include <utility>
#include <variant>

#include "node/peers/frame_batcher.h"

namespace synod {
namespace {

// Whether the receiver may vote together with the sender, or count on what the sender has stored.
// The rest must pass, since a node whose disk has failed stores no start, but still routes calls
// and hands out chosen values.
bool IsAboutVotes(const Envelope::Item& item) {
  const auto* protocol = std::get_if<Message>(&item.message);
  if (protocol == nullptr) return std::holds_alternative<MembersNotice>(item.message);
  return std::holds_alternative<Prepare>(*protocol) || std::holds_alternative<Promise>(*protocol) ||
         std::holds_alternative<Accept>(*protocol) || std::holds_alternative<Accepted>(*protocol);
}

}  // namespace

void HeldVotes::HoldFrom(Envelope& envelope, Time now) {
  Envelope votes{.from = envelope.from,
                 .to = envelope.to,
                 .directory = envelope.directory,
                 .start_count = envelope.start_count,
                 .cluster = envelope.cluster,
                 .start = envelope.start};
  std::size_t bytes = sizeof(Envelope);
  for (Envelope::Item& item : std::exchange(envelope.items, {})) {
    const bool waits = IsAboutVotes(item);
    if (waits) bytes += sizeof(item) + ValueBytes(item.message);
    (waits ? votes : envelope).items.push_back(std::move(item));
  }
  if (votes.items.empty()) return;
  if (now >= first_at_ + patience_) TakeAll();
  if (bytes_ + bytes > kMaxBytes) return;
  if (held_.empty()) first_at_ = now;
  bytes_ += bytes;
  held_.push_back(std::move(votes));
}

std::vector<Envelope> HeldVotes::TakeAll() {
  bytes_ = 0;
  return std::exchange(held_, {});
}

}  // namespace synod
