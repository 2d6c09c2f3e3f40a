#include "node/wire/packed.h"

#include <array>
#include <variant>

namespace synod {
namespace {

constexpr std::uint64_t kMissingFlag = 1;
constexpr std::uint64_t kReadyFlag = 2;

char* WriteHead(char* out, PackedKind kind, const Envelope::Item& item, const Ballot& ballot) {
  return WriteVarints(WriteFixed(out, kind), item.group.value(), item.version,
                      ballot.membership_version, ballot.round, ballot.member.value(),
                      ballot.start_count);
}

template <typename Kind>
Kind& ReadHead(Decoder& in, Envelope::Item& item) {
  item.group = GroupId{in.Varint()};
  item.version = in.Varint();
  Kind& message = item.message.emplace<Message>().emplace<Kind>();
  message.ballot = {in.Varint(), in.Varint(), NodeId{in.Varint()}, in.Varint()};
  return message;
}

}  // namespace

PackedKind Pack(const Envelope::Item& item, std::string& out) {
  const auto* message = std::get_if<Message>(&item.message);
  std::array<char, 12 * kMaxVarintBytes> bytes;
  char* end = bytes.data();
  if (const auto* accept = std::get_if<Accept>(message)) {
    end = WriteHead(end, PackedKind::kAccept, item, accept->ballot);
    end = WriteVarints(end, accept->instance, accept->chosen.instance, accept->value.size());
    end = WriteFixed(WriteFixed(end, accept->chosen.checksum), accept->value.digest());
  } else if (const auto* reply = std::get_if<Accepted>(message); reply && !reply->execution) {
    end = WriteHead(end, PackedKind::kAccepted, item, reply->ballot);
    end = WriteVarints(end, reply->through, reply->chosen, reply->epoch.value(), reply->last_vote,
                       (reply->missing ? kMissingFlag : 0) | (reply->ready ? kReadyFlag : 0));
  } else {
    end = WriteFixed(end, PackedKind::kNotPacked);
  }
  out.append(bytes.data(), end - bytes.data());
  return static_cast<PackedKind>(bytes.front());
}

Accept& UnpackAccept(Decoder& in, Envelope::Item& item, PackedValue& value) {
  auto& accept = ReadHead<Accept>(in, item);
  accept.instance = in.Varint();
  accept.chosen.instance = in.Varint();
  value.size = in.Varint();
  accept.chosen.checksum = in.Fixed<std::uint64_t>();
  value.digest = in.Fixed<std::uint64_t>();
  return accept;
}

void UnpackAccepted(Decoder& in, Envelope::Item& item) {
  auto& accepted = ReadHead<Accepted>(in, item);
  accepted.through = in.Varint();
  accepted.chosen = in.Varint();
  accepted.epoch = Epoch{in.Varint()};
  accepted.last_vote = in.Varint();
  const std::uint64_t flags = in.Varint();
  accepted.missing = (flags & kMissingFlag) != 0;
  accepted.ready = (flags & kReadyFlag) != 0;
}

}  // namespace synod
