#include <algorithm>
#include <array>
#include <utility>

#include "base/coding.h"
#include "group/format/membership_format.h"
#include "node/wire/change_goal.h"
#include "node/wire/packed.h"
#include "node/wire/wire.h"
#include "node/wire/wire.pb.h"

namespace synod {
namespace {

// Far above any that a node sends. Parsing takes many times an envelope's size in memory.
constexpr std::size_t kMaxEnvelopeBytes = std::size_t{4} << 20;

class FrameDecoder {
 public:
  explicit FrameDecoder(const Bytes& frame) : frame_(frame), rest_(frame.view()) {}

  std::optional<Envelope> Decode() {
    const auto size = rest_.Fixed<std::uint32_t>();
    const auto hash = rest_.Fixed<std::uint64_t>();
    const std::string_view bytes = rest_.Take(size);
    if (!rest_.ok() || size > kMaxEnvelopeBytes || Hash(bytes) != hash) return std::nullopt;

    alignas(8) std::array<char, 8192> block;
    google::protobuf::Arena arena(block.data(), block.size());
    auto& in = *wire::Envelope::default_instance().New(&arena);
    if (!in.ParseFromArray(bytes.data(), static_cast<int>(size))) return std::nullopt;

    Envelope envelope{NodeId{in.from()}, NodeId{in.to()}, DirectoryId{in.directory()},
                      in.start_count(), in.cluster()};
    envelope.start = StartId{in.start()};
    envelope.seen = Get(in.seen());
    for (const std::uint64_t relay : in.relays()) envelope.relays.emplace_back(relay);
    if (in.has_heartbeat()) envelope.heartbeat = Get(in.heartbeat());
    if (in.has_heartbeat_reply()) envelope.heartbeat_reply = Get(in.heartbeat_reply());
    envelope.packed = !in.packed().empty();
    envelope.packed ? AddPacked(in, envelope.items) : AddAll(in, envelope.items);
    if (!intact_ || !rest_.ok()) return std::nullopt;
    return envelope;
  }

 private:
  // False for a message of a later release, after which the places of the values are unknown.
  bool Add(const wire::GroupMessage& in, std::vector<Envelope::Item>& items) {
    std::optional<GroupMessage> known = Get(in);
    if (known) items.push_back({GroupId{in.group()}, in.membership_version(), std::move(*known)});
    return known.has_value();
  }

  void AddAll(const wire::Envelope& in, std::vector<Envelope::Item>& items) {
    items.reserve(in.messages_size());
    for (const wire::GroupMessage& message : in.messages()) {
      if (!Add(message, items)) return;
    }
  }

  void AddPacked(const wire::Envelope& in, std::vector<Envelope::Item>& items) {
    constexpr std::size_t kLeastUsualBytes = 16;
    items.reserve(in.messages_size() + 1 + in.packed().size() / kLeastUsualBytes);
    auto not_packed = in.messages().begin();
    Decoder packed(in.packed());
    for (bool known = true; known && intact_ && !packed.empty();) {
      const auto kind = packed.Fixed<PackedKind>();
      if (kind == PackedKind::kAccept) {
        PackedValue value;
        Accept& accept = UnpackAccept(packed, items.emplace_back(), value);
        accept.value = TakeValue(value.size, value.digest);
      } else if (kind == PackedKind::kAccepted) {
        UnpackAccepted(packed, items.emplace_back());
      } else if (kind == PackedKind::kNotPacked) {
        intact_ &= not_packed != in.messages().end();
        known = intact_ && Add(*not_packed++, items);
      } else {
        known = false;
      }
    }
    intact_ &= packed.ok();
  }

  static Ballot Get(const wire::Ballot& in) {
    return {in.membership_version(), in.round(), NodeId{in.member()}, in.start_count()};
  }

  static Mark Get(const wire::Mark& in) { return {in.instance(), in.checksum()}; }
  static Position Get(const wire::Position& in) { return {in.instance(), in.index()}; }
  static ReadId Get(const wire::Read& in) { return {StartId{in.start()}, in.generation()}; }

  Value Get(const wire::Value& in) { return TakeValue(in.size(), in.digest()); }

  Value TakeValue(std::uint64_t size, std::uint64_t digest) {
    const std::string_view bytes = rest_.Take(size);
    // The budgets count a value's size, so it must not keep a far larger frame in memory.
    Value value(bytes.size() < frame_.size() / 2 ? Bytes::CopyOf(bytes) : frame_.Slice(bytes));
    intact_ &= value.digest() == digest;
    return value;
  }

  static Sighting Get(const wire::Sighting& in) {
    return {DirectoryId{in.directory()}, in.start_count(), StartId{in.start()}, in.progress()};
  }

  Heartbeat Get(const wire::Heartbeat& in) {
    Heartbeat heartbeat{.number = in.number(),
                        .sent_at = Time(Duration(in.sent_at())),
                        .fit = in.fit(),
                        .stopping = in.stopping(),
                        .group_count = in.group_count(),
                        .released = {in.releases_after(), in.releases_through()},
                        .disk_full = in.disk_full(),
                        .priority = in.priority(),
                        .auto_readmit = in.auto_readmit(),
                        .whole = in.whole(),
                        .behind = in.behind()};
    heartbeat.software = {in.release(), in.application_version(), {}, in.fewest_members()};
    heartbeat.changes = in.changes();
    heartbeat.roster_version = in.roster_version();
    heartbeat.cluster_roster = in.cluster_roster();
    for (const std::uint64_t smid : in.smids()) heartbeat.software.smids.emplace_back(smid);
    std::ranges::sort(heartbeat.software.smids);
    heartbeat.disk_slow = in.disk_slow();
    const bool known = in.need() <= static_cast<std::uint32_t>(Need::kNeeded);
    heartbeat.need = known ? static_cast<Need>(in.need()) : Need::kNeeded;
    heartbeat.seats = in.seats();
    heartbeat.founded_at = in.founded_at();
    for (const wire::Address& entry : in.addresses()) {
      auto& addresses = entry.old() ? heartbeat.old_addresses : heartbeat.addresses;
      addresses[NodeId{entry.node()}] = entry.address();
    }
    intact_ &= in.roster_nodes_size() == in.roster_directories_size() &&
               std::cmp_less_equal(in.roster_nodes_size(), kMaxMembers);
    for (int i = 0; intact_ && i < in.roster_nodes_size(); ++i) {
      heartbeat.roster[NodeId{in.roster_nodes(i)}] = DirectoryId{in.roster_directories(i)};
    }
    for (const wire::Route& route : in.routes()) {
      if (!route.nodes().empty())
        heartbeat.routes.emplace_back(route.nodes().begin(), route.nodes().end());
    }
    heartbeat.direct = std::vector<NodeId>(in.direct().begin(), in.direct().end());
    for (const wire::Release& release : in.releases()) {
      heartbeat.releases.push_back({GroupId{release.group()},
                                    Get(release.ballot()),
                                    {NodeId{release.successor()}, release.placed()}});
    }
    return heartbeat;
  }

  static HeartbeatReply Get(const wire::HeartbeatReply& in) {
    return {.start = StartId{in.start()},
            .number = in.number(),
            .sent_at = Time(Duration(in.sent_at())),
            .released = {in.releases_after(), in.releases_through()},
            .epoch = Epoch{in.epoch()},
            .grant = Duration(in.grant()),
            .checked = Get(in.checked()),
            .progress = in.has_progress() ? std::optional(in.progress()) : std::nullopt,
            .wall_time = in.has_wall_time_ns()
                             ? std::optional(WallTime(Duration(in.wall_time_ns())))
                             : std::nullopt};
  }

  Promise Get(const wire::Promise& in) {
    Promise promise{Get(in.ballot()), in.from(), Get(in.chosen()), {}, in.more()};
    for (const wire::Vote& vote : in.votes()) {
      promise.votes.push_back(
          {vote.instance(), Get(vote.ballot()), Get(vote.value()), vote.lost()});
    }
    return promise;
  }

  Fetched Get(const wire::Fetched& in) {
    Fetched page{in.from(), {}, Get(in.chosen()), in.trimmed(), in.is_vote()};
    for (const wire::Value& value : in.values()) page.values.push_back(Get(value));
    return page;
  }

  static PreVoteReply Get(const wire::PreVoteReply& in) {
    return {in.attempt(), in.willing(), Get(in.promised()), Get(in.chosen())};
  }

  Accept Get(const wire::Accept& in) {
    return {Get(in.ballot()), in.instance(), Get(in.value()), Get(in.chosen())};
  }

  static Accepted Get(const wire::Accepted& in) {
    Accepted accepted{Get(in.ballot()), in.through(), in.chosen(),   Epoch{in.epoch()},
                      in.missing(),     in.ready(),   in.last_vote()};
    if (in.has_execution()) accepted.execution = {Get(in.execution()), in.failing(), in.stuck()};
    return accepted;
  }

  static DigestReport Get(const wire::DigestReport& in) {
    DigestReport report{in.instance(), {}, in.quarantined(), in.wants_answer()};
    for (const wire::DigestReport::Digest& digest : in.digests()) {
      report.digests.push_back({Smid{digest.smid()}, digest.version(), digest.hash()});
    }
    return report;
  }

  static Announce Get(const wire::Announce& in) {
    return {Get(in.ballot()), Get(in.chosen()), in.proposed(), in.probe(), in.term()};
  }

  CheckpointOffer Get(const wire::CheckpointOffer& in) {
    const bool known = in.state() <= CheckpointOffer::kStreaming;
    return {known ? static_cast<CheckpointOffer::State>(in.state()) : CheckpointOffer::kRefused,
            Get(in.manifest()), in.stream(), in.block_bytes()};
  }

  static ChangeRequest Get(const wire::ChangeRequest& in) {
    return {Get(in.ballot()), in.call(), GetGoal(in)};
  }

  static ChangeReply Get(const wire::ChangeReply& in) {
    return {in.call(), {static_cast<StatusCode>(std::min(in.code(), 255U)), in.message()}};
  }

  std::optional<GroupMessage> Get(const wire::GroupMessage& in) {
    switch (in.kind_case()) {
      case wire::GroupMessage::kPreVote:
        return Message(PreVote{in.pre_vote().attempt(), Get(in.pre_vote().released())});
      case wire::GroupMessage::kPreVoteReply:
        return Message(Get(in.pre_vote_reply()));
      case wire::GroupMessage::kPrepare:
        return Message(Prepare{Get(in.prepare().ballot()), in.prepare().from(),
                               in.prepare().knows_lost_votes()});
      case wire::GroupMessage::kPromise:
        return Message(Get(in.promise()));
      case wire::GroupMessage::kAccept:
        return Message(Get(in.accept()));
      case wire::GroupMessage::kAccepted:
        return Message(Get(in.accepted()));
      case wire::GroupMessage::kAnnounce:
        return Message(Get(in.announce()));
      case wire::GroupMessage::kReject:
        return Message(Reject{Get(in.reject().ballot()), Get(in.reject().promised())});
      case wire::GroupMessage::kFetch:
        return Message(Fetch{in.fetch().from(), in.fetch().takes_vote()});
      case wire::GroupMessage::kFetched:
        return Message(Get(in.fetched()));
      case wire::GroupMessage::kForward:
        return Forward{Get(in.forward())};
      case wire::GroupMessage::kNote:
        return NoteMessage{Smid{in.note().smid()}, Get(in.note().value())};
      case wire::GroupMessage::kReadRequest:
        return ReadRequest{Get(in.read_request())};
      case wire::GroupMessage::kReadReply:
        return ReadReply{Get(in.read_reply()), in.read_reply().instance()};
      case wire::GroupMessage::kCheckpointRequest:
        return CheckpointRequest{in.checkpoint_request().at_least(),
                                 in.checkpoint_request().takes_stream()};
      case wire::GroupMessage::kCheckpointOffer:
        return Get(in.checkpoint_offer());
      case wire::GroupMessage::kBlockRequest:
        return BlockRequest{in.block_request().checkpoint(), in.block_request().block(),
                            in.block_request().stored()};
      case wire::GroupMessage::kBlockReply:
        return BlockReply{in.block_reply().checkpoint(), in.block_reply().block(),
                          Get(in.block_reply().data())};
      case wire::GroupMessage::kHandOverRequest:
        return HandOverRequest{Get(in.hand_over_request().ballot()),
                               NodeId{in.hand_over_request().to()}};
      case wire::GroupMessage::kMembersNotice:
        return MembersNotice{Get(in.members_notice().membership()),
                             Get(in.members_notice().chosen()), in.members_notice().wants_answer(),
                             in.members_notice().settled()};
      case wire::GroupMessage::kChangeRequest:
        return Get(in.change_request());
      case wire::GroupMessage::kChangeReply:
        return Get(in.change_reply());
      case wire::GroupMessage::kCompareRequest:
        return CompareRequest{in.compare_request().after()};
      case wire::GroupMessage::kDigestReport:
        return Get(in.digest_report());
      case wire::GroupMessage::kRouting:
        return RoutingMessage{Get(in.routing().header()), Get(in.routing().body())};
      case wire::GroupMessage::KIND_NOT_SET:
        break;
    }
    return std::nullopt;
  }

  const Bytes& frame_;
  Decoder rest_;
  bool intact_ = true;
};

}  // namespace

std::optional<Envelope> DecodeFrame(const Bytes& frame) { return FrameDecoder(frame).Decode(); }

}  // namespace synod
