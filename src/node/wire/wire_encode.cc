#include <array>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "node/wire/change_goal.h"
#include "node/wire/packed.h"
#include "node/wire/wire.h"
#include "node/wire/wire.pb.h"

namespace synod {
namespace {

// Below this, a copy is cheaper than one more piece for the kernel to gather.
constexpr std::size_t kCopyBytes = 2048;
constexpr std::size_t kUsualPackedBytes = 40;

class FrameEncoder {
 public:
  std::vector<Bytes> Encode(const Envelope& envelope) {
    alignas(8) std::array<char, 8192> block;
    google::protobuf::Arena arena(block.data(), block.size());
    auto& out = *wire::Envelope::default_instance().New(&arena);
    out.set_from(envelope.from.value());
    out.set_to(envelope.to.value());
    out.set_directory(envelope.directory.value());
    out.set_start_count(envelope.start_count);
    out.set_cluster(envelope.cluster);
    out.set_start(envelope.start.value());
    if (envelope.seen != Sighting{}) Put(envelope.seen, *out.mutable_seen());
    for (const NodeId relay : envelope.relays) out.add_relays(relay.value());
    if (envelope.heartbeat) Put(*envelope.heartbeat, *out.mutable_heartbeat());
    if (envelope.heartbeat_reply) Put(*envelope.heartbeat_reply, *out.mutable_heartbeat_reply());
    values_.reserve(envelope.items.size());
    std::string packed;
    if (envelope.packed) packed.reserve(envelope.items.size() * kUsualPackedBytes);
    for (const Envelope::Item& item : envelope.items) {
      const PackedKind kind = envelope.packed ? Pack(item, packed) : PackedKind::kNotPacked;
      if (kind == PackedKind::kAccept)
        values_.push_back(&std::get<Accept>(std::get<Message>(item.message)).value);
      if (kind != PackedKind::kNotPacked) continue;
      wire::GroupMessage& message = *out.add_messages();
      message.set_group(item.group.value());
      message.set_membership_version(item.version);
      Put(item.message, message);
    }
    if (!packed.empty()) out.set_packed(std::move(packed));
    return Assemble(out);
  }

 private:
  std::vector<Bytes> Assemble(const wire::Envelope& envelope) const {
    constexpr std::size_t kHeaderBytes = sizeof(std::uint32_t) + sizeof(std::uint64_t);
    const std::size_t size = envelope.ByteSizeLong();
    std::vector<Bytes> pieces;
    std::string small;
    std::size_t copied = kHeaderBytes + size;
    for (const Value* value : values_) copied += value->size() < kCopyBytes ? value->size() : 0;
    small.reserve(copied);
    small.resize(kHeaderBytes + size);
    auto* const start = reinterpret_cast<std::uint8_t*>(&small[kHeaderBytes]);
    const std::uint8_t* const end = envelope.SerializeWithCachedSizesToArray(start);
    SYNOD_CHECK(end == start + size);
    WriteFixed(WriteFixed(small.data(), static_cast<std::uint32_t>(size)),
               Hash(std::string_view(small).substr(kHeaderBytes)));
    for (const Value* value : values_) {
      if (value->size() < kCopyBytes) {
        small += value->view();
        continue;
      }
      if (!small.empty()) pieces.emplace_back(std::exchange(small, {}));
      pieces.push_back(value->bytes());
    }
    if (!small.empty()) pieces.emplace_back(std::move(small));
    return pieces;
  }

  static void Put(const Ballot& ballot, wire::Ballot& out) {
    out.set_membership_version(ballot.membership_version);
    out.set_round(ballot.round);
    out.set_member(ballot.member.value());
    out.set_start_count(ballot.start_count);
  }

  static void Put(const Mark& mark, wire::Mark& out) {
    out.set_instance(mark.instance);
    out.set_checksum(mark.checksum);
  }

  static void Put(Position position, wire::Position& out) {
    out.set_instance(position.instance);
    out.set_index(position.index);
  }

  void Put(const Value& value, wire::Value& out) {
    out.set_size(value.size());
    out.set_digest(value.digest());
    values_.push_back(&value);
  }

  static void Put(const ReadId& id, wire::Read& out) {
    out.set_start(id.start.value());
    out.set_generation(id.generation);
  }

  static void Put(const Sighting& sighting, wire::Sighting& out) {
    out.set_directory(sighting.directory.value());
    out.set_start_count(sighting.start_count);
    out.set_start(sighting.start.value());
    out.set_progress(sighting.progress);
  }

  static void Put(const Heartbeat& heartbeat, wire::Heartbeat& out) {
    out.set_release(heartbeat.software.release);
    out.set_application_version(heartbeat.software.application_version);
    for (const Smid smid : heartbeat.software.smids) out.add_smids(smid.value());
    out.set_fewest_members(heartbeat.software.fewest_members);
    out.set_changes(heartbeat.changes);
    out.set_roster_version(heartbeat.roster_version);
    if (!heartbeat.cluster_roster.empty()) out.set_cluster_roster(heartbeat.cluster_roster);
    out.set_disk_slow(heartbeat.disk_slow);
    out.set_need(static_cast<std::uint32_t>(heartbeat.need));
    out.set_seats(heartbeat.seats);
    out.set_founded_at(heartbeat.founded_at);
    out.set_number(heartbeat.number);
    out.set_sent_at(heartbeat.sent_at.time_since_epoch().count());
    out.set_fit(heartbeat.fit);
    out.set_disk_full(heartbeat.disk_full);
    out.set_priority(heartbeat.priority);
    out.set_stopping(heartbeat.stopping);
    out.set_whole(heartbeat.whole);
    out.set_behind(heartbeat.behind);
    out.set_auto_readmit(heartbeat.auto_readmit);
    for (const bool old : {false, true}) {
      for (const auto& [node, address] : old ? heartbeat.old_addresses : heartbeat.addresses) {
        wire::Address& added = *out.add_addresses();
        added.set_node(node.value());
        added.set_address(address);
        added.set_old(old);
      }
    }
    out.set_group_count(heartbeat.group_count);
    for (const auto& [node, directory] : heartbeat.roster) {
      out.add_roster_nodes(node.value());
      out.add_roster_directories(directory.value());
    }
    for (const Route& route : heartbeat.routes) {
      wire::Route& added = *out.add_routes();
      for (const NodeId node : route) added.add_nodes(node.value());
    }
    out.mutable_direct()->Reserve(static_cast<int>(heartbeat.direct.size()));
    for (const NodeId node : heartbeat.direct) out.add_direct(node.value());
    out.set_releases_after(heartbeat.released.after);
    out.set_releases_through(heartbeat.released.through);
    for (const Release& release : heartbeat.releases) {
      wire::Release& added = *out.add_releases();
      added.set_group(release.group.value());
      added.set_successor(release.successor.node.value());
      added.set_placed(release.successor.placed);
      Put(release.ballot, *added.mutable_ballot());
    }
  }

  static void Put(const HeartbeatReply& reply, wire::HeartbeatReply& out) {
    out.set_start(reply.start.value());
    out.set_number(reply.number);
    out.set_sent_at(reply.sent_at.time_since_epoch().count());
    out.set_releases_after(reply.released.after);
    out.set_releases_through(reply.released.through);
    out.set_epoch(reply.epoch.value());
    out.set_grant(reply.grant.count());
    if (reply.checked != Sighting{}) Put(reply.checked, *out.mutable_checked());
    if (reply.progress) out.set_progress(*reply.progress);
    if (reply.wall_time)
      out.set_wall_time_ns(Duration(reply.wall_time->time_since_epoch()).count());
  }

  template <typename... Kinds>
  void Put(const std::variant<Kinds...>& message, wire::GroupMessage& out) {
    std::visit([&](const auto& kind) { this->Put(kind, out); }, message);
  }

  static void Put(const PreVote& pre_vote, wire::GroupMessage& message) {
    message.mutable_pre_vote()->set_attempt(pre_vote.attempt);
    Put(pre_vote.released, *message.mutable_pre_vote()->mutable_released());
  }

  static void Put(const PreVoteReply& reply, wire::GroupMessage& message) {
    wire::PreVoteReply& out = *message.mutable_pre_vote_reply();
    out.set_attempt(reply.attempt);
    out.set_willing(reply.willing);
    Put(reply.promised, *out.mutable_promised());
    Put(reply.chosen, *out.mutable_chosen());
  }

  static void Put(const Prepare& prepare, wire::GroupMessage& message) {
    wire::Prepare& out = *message.mutable_prepare();
    Put(prepare.ballot, *out.mutable_ballot());
    out.set_from(prepare.from);
    out.set_knows_lost_votes(prepare.knows_lost_votes);
  }

  void Put(const Promise& promise, wire::GroupMessage& message) {
    wire::Promise& out = *message.mutable_promise();
    Put(promise.ballot, *out.mutable_ballot());
    out.set_from(promise.from);
    Put(promise.chosen, *out.mutable_chosen());
    for (const Vote& vote : promise.votes) {
      wire::Vote& added = *out.add_votes();
      added.set_instance(vote.instance);
      added.set_lost(vote.lost);
      Put(vote.ballot, *added.mutable_ballot());
      Put(vote.value, *added.mutable_value());
    }
    out.set_more(promise.more);
  }

  void Put(const Accept& accept, wire::GroupMessage& message) {
    wire::Accept& out = *message.mutable_accept();
    Put(accept.ballot, *out.mutable_ballot());
    out.set_instance(accept.instance);
    Put(accept.value, *out.mutable_value());
    Put(accept.chosen, *out.mutable_chosen());
  }

  static void Put(const Accepted& accepted, wire::GroupMessage& message) {
    wire::Accepted& out = *message.mutable_accepted();
    Put(accepted.ballot, *out.mutable_ballot());
    out.set_through(accepted.through);
    out.set_chosen(accepted.chosen);
    out.set_epoch(accepted.epoch.value());
    out.set_ready(accepted.ready);
    out.set_last_vote(accepted.last_vote);
    out.set_missing(accepted.missing);
    if (!accepted.execution) return;
    Put(accepted.execution->position, *out.mutable_execution());
    out.set_failing(accepted.execution->failing);
    out.set_stuck(accepted.execution->stuck);
  }

  static void Put(const Announce& announce, wire::GroupMessage& message) {
    wire::Announce& out = *message.mutable_announce();
    Put(announce.ballot, *out.mutable_ballot());
    Put(announce.chosen, *out.mutable_chosen());
    out.set_proposed(announce.proposed);
    out.set_probe(announce.probe);
    out.set_term(announce.term);
  }

  static void Put(const Reject& reject, wire::GroupMessage& message) {
    wire::Reject& out = *message.mutable_reject();
    Put(reject.ballot, *out.mutable_ballot());
    Put(reject.promised, *out.mutable_promised());
  }

  static void Put(const Fetch& fetch, wire::GroupMessage& message) {
    message.mutable_fetch()->set_from(fetch.from);
    message.mutable_fetch()->set_takes_vote(fetch.takes_vote);
  }

  void Put(const Fetched& page, wire::GroupMessage& message) {
    wire::Fetched& out = *message.mutable_fetched();
    out.set_from(page.from);
    out.set_trimmed(page.trimmed);
    out.set_is_vote(page.is_vote);
    for (const Value& value : page.values) Put(value, *out.add_values());
    Put(page.chosen, *out.mutable_chosen());
  }

  void Put(const Forward& forward, wire::GroupMessage& message) {
    Put(forward.run, *message.mutable_forward());
  }

  void Put(const NoteMessage& note, wire::GroupMessage& message) {
    message.mutable_note()->set_smid(note.smid.value());
    Put(note.value, *message.mutable_note()->mutable_value());
  }

  static void Put(const ReadRequest& request, wire::GroupMessage& message) {
    Put(request.id, *message.mutable_read_request());
  }

  static void Put(const ReadReply& reply, wire::GroupMessage& message) {
    Put(reply.id, *message.mutable_read_reply());
    message.mutable_read_reply()->set_instance(reply.instance);
  }

  static void Put(const HandOverRequest& request, wire::GroupMessage& message) {
    Put(request.ballot, *message.mutable_hand_over_request()->mutable_ballot());
    message.mutable_hand_over_request()->set_to(request.to.value());
  }

  static void Put(const CheckpointRequest& request, wire::GroupMessage& message) {
    message.mutable_checkpoint_request()->set_at_least(request.at_least);
    message.mutable_checkpoint_request()->set_takes_stream(request.takes_stream);
  }

  void Put(const CheckpointOffer& offer, wire::GroupMessage& message) {
    message.mutable_checkpoint_offer()->set_state(offer.state);
    message.mutable_checkpoint_offer()->set_stream(offer.stream);
    message.mutable_checkpoint_offer()->set_block_bytes(offer.block_bytes);
    Put(offer.manifest, *message.mutable_checkpoint_offer()->mutable_manifest());
  }

  static void Put(const BlockRequest& request, wire::GroupMessage& message) {
    message.mutable_block_request()->set_checkpoint(request.checkpoint);
    message.mutable_block_request()->set_block(request.block);
    message.mutable_block_request()->set_stored(request.stored);
  }

  void Put(const BlockReply& reply, wire::GroupMessage& message) {
    wire::Block& out = *message.mutable_block_reply();
    out.set_checkpoint(reply.checkpoint);
    out.set_block(reply.block);
    Put(reply.data, *out.mutable_data());
  }

  void Put(const MembersNotice& notice, wire::GroupMessage& message) {
    wire::MembersNotice& out = *message.mutable_members_notice();
    Put(notice.membership, *out.mutable_membership());
    Put(notice.chosen, *out.mutable_chosen());
    out.set_wants_answer(notice.wants_answer);
    out.set_settled(notice.settled);
  }

  static void Put(const ChangeRequest& request, wire::GroupMessage& message) {
    wire::ChangeRequest& out = *message.mutable_change_request();
    Put(request.ballot, *out.mutable_ballot());
    out.set_call(request.call);
    PutGoal(request.goal, out);
  }

  void Put(const RoutingMessage& routing, wire::GroupMessage& message) {
    Put(routing.header, *message.mutable_routing()->mutable_header());
    Put(routing.body, *message.mutable_routing()->mutable_body());
  }

  static void Put(const ChangeReply& reply, wire::GroupMessage& message) {
    wire::ChangeReply& out = *message.mutable_change_reply();
    out.set_call(reply.call);
    out.set_code(static_cast<std::uint32_t>(reply.status.code()));
    out.set_message(reply.status.message());
  }

  static void Put(const CompareRequest& request, wire::GroupMessage& message) {
    message.mutable_compare_request()->set_after(request.after);
  }

  static void Put(const DigestReport& report, wire::GroupMessage& message) {
    wire::DigestReport& out = *message.mutable_digest_report();
    out.set_instance(report.instance);
    out.set_quarantined(report.quarantined);
    out.set_wants_answer(report.wants_answer);
    for (const auto& [smid, version, hash] : report.digests) {
      wire::DigestReport::Digest& added = *out.add_digests();
      added.set_smid(smid.value());
      added.set_version(version);
      added.set_hash(hash);
    }
  }

  std::vector<const Value*> values_;
};

}  // namespace

std::vector<Bytes> EncodeFrame(const Envelope& envelope) { return FrameEncoder().Encode(envelope); }

}  // namespace synod
