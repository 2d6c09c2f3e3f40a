// The values that a group chooses: batches of proposals, term records and memberships, and what
// those hold.
#include <algorithm>
#include <memory>

#include "fuzz/fuzz.h"
#include "fuzz/samples.h"
#include "group/apply/result_table.h"
#include "group/format/apply_state.h"
#include "group/format/membership_format.h"
#include "group/format/versioned.h"
#include "node/datadir/cluster_roster.h"
#include "support/encode_entry.h"

namespace synod::fuzz {
namespace {

// Varints have longer spellings, so an encoding is compared by size and then with itself.
bool CheckMembership(std::string_view input) {
  const std::optional<Membership> membership = DecodeMembership(input);
  if (!membership) return false;
  const std::vector<NodeId> nodes = membership->Concerned();
  SYNOD_CHECK(std::ranges::adjacent_find(nodes) == nodes.end());
  SYNOD_CHECK(nodes.empty() || nodes.front() != NodeId{});
  SYNOD_CHECK(membership->version != 0 && std::ranges::is_sorted(membership->voters));
  SYNOD_CHECK(membership->seats.size() <= kMaxMembers && membership->former.size() <= kMaxMembers);
  const GroupMembers members = MembersOf(*membership);
  SYNOD_CHECK(members.voters.size() + members.observers.size() == membership->seats.size());

  const std::string encoded = EncodeMembership(*membership);
  const std::optional<Membership> again = DecodeMembership(encoded);
  SYNOD_CHECK(encoded.size() <= input.size() && again && EncodeMembership(*again) == encoded);
  SYNOD_CHECK(MembersOf(*again) == members && again->seats == membership->seats);
  return true;
}

std::string Encode(const Batch& batch) {
  if (batch.kind == BatchKind::kNoOp) return "";
  if (batch.opens_term()) return EncodeTermRecord(batch.time, batch.ballot, batch.least_term);
  std::string bytes = StartBatch(batch.time);
  if (batch.kind != BatchKind::kRunsWithResults) Overwrite(bytes, 0, batch.kind);
  for (Decoder runs(batch.runs); !runs.empty();) {
    const Run run = TakeRun(runs);
    PutRunHeader(bytes, run, run.entries.size());
    bytes += run.entries;
  }
  if (batch.kind == BatchKind::kRunsWithResults) EndBatchWithResults(bytes, batch.result_bytes);
  return bytes.append(batch.membership);
}

// The proposals are those that the runs announce, in order, and each survives a round trip.
void CheckProposals(const Batch& batch, ApplyState::Proposals proposals) {
  for (Decoder runs(batch.runs); !runs.empty();) {
    const Run run = TakeRun(runs);
    std::size_t bytes = 0;
    for (std::uint64_t i = 0; i < run.count; ++i, proposals.Pop()) {
      SYNOD_CHECK(!proposals.empty());
      const ApplyState::Proposal& proposal = proposals.front();
      SYNOD_CHECK(proposal.directory == run.directory && proposal.sequence == run.first + i);
      const std::string encoded = EncodeEntry(proposal.entry);
      Decoder in(encoded);
      const Entry again = TakeEntry(in);
      SYNOD_CHECK(in.finished() && again.smid == proposal.entry.smid &&
                  again.if_term == proposal.entry.if_term && again.value == proposal.entry.value);
      bytes += encoded.size();
    }
    SYNOD_CHECK(bytes <= run.entries.size());
  }
  SYNOD_CHECK(proposals.empty());
}

bool CheckBatch(std::string_view input) {
  const std::optional<Batch> batch = ParseBatch(input);
  const Value value{std::string(input)};
  const auto proposals = ApplyState().Open(value);
  SYNOD_CHECK(batch || !proposals);
  if (!batch) return false;
  const std::string encoded = Encode(*batch);
  const std::optional<Batch> again = ParseBatch(encoded);
  SYNOD_CHECK(encoded.size() <= input.size() && again && Encode(*again) == encoded);
  if (!proposals) return false;
  CheckProposals(*batch, *proposals);
  return batch->kind != BatchKind::kChange || CheckMembership(batch->membership);
}

bool CheckRequest(std::string_view input) {
  const std::optional<ClientRequest> request = ParseRequest(input);
  if (!request) return false;
  const std::string encoded = EncodeRequest(*request);
  const std::optional<ClientRequest> again = ParseRequest(encoded);
  SYNOD_CHECK(again && again->id == request->id && EncodeRequest(*again) == encoded);
  return true;
}

bool CheckVersioned(std::string_view input) {
  const std::optional<VersionedValue> versioned = ParseVersioned(input);
  if (!versioned) return false;
  const std::string encoded = EncodeVersioned(*versioned);
  const std::optional<VersionedValue> again = ParseVersioned(encoded);
  SYNOD_CHECK(again && again->value == versioned->value && EncodeVersioned(*again) == encoded);
  return true;
}

bool CheckResults(std::string_view input) {
  ResultTable table;
  if (!table.Decode(input, 0)) return false;
  const std::string encoded = table.Encode(0);
  SYNOD_CHECK(table.Decode(encoded, 0) && table.Encode(0) == encoded);
  table.Expire(WallTime::max());
  return true;
}

bool CheckRoster(std::string_view input) {
  const std::optional<ClusterRoster> roster = DecodeRoster(input);
  SYNOD_CHECK(!roster || DecodeRoster(EncodeRoster(*roster)) == roster);
  return roster.has_value();
}

std::string SomeResults(const ClientRequest& request, WallTime time) {
  ResultTable table;
  const Outcome outcome{Outcome::Kind::kExecuted, {5, 1}, Term{2}, "result"};
  table.ids().Remember(request, time, outcome);
  table.ids().NotePassedOver({6, 0});
  table.routed().Keep({}, {1, 1}, time, &outcome);
  return table.Encode(0);
}

Membership Largest() {
  Membership membership{.version = 1};
  for (std::uint64_t node = 1; node <= kMaxMembers; ++node) {
    membership.seats[NodeId{node}] = DirectoryId{node};
    membership.former.emplace_back(kMaxMembers + node);
  }
  return membership;
}

}  // namespace

std::vector<Parser> Parsers() {
  const WallTime time(std::chrono::seconds(1));
  const std::string entries =
      EncodeEntry({Smid{9}, {}, "value"}) + EncodeEntry({Smid{1}, Term{4}, ""});
  std::string run;
  PutRunHeader(run, {NodeId{3}, DirectoryId{4}, 2, 10, 11, 2}, entries.size());
  run += entries;
  std::string routed = StartBatch(time);
  PutRunHeader(routed, {NodeId{3}, DirectoryId{4}, 2, 10, 11, 2, {}, StartId{7}}, entries.size());
  EndBatchWithResults(routed += entries, 12);
  const ClientRequest request{Smid{9}, "id", std::chrono::seconds(5), 1000, time, "value"};
  const ClusterRoster roster{.cluster = 1,
                             .version = 2,
                             .replicas = 3,
                             .nodes = {{NodeId{4}, {NodeState::kLeaving, "zone"}}},
                             .retired = {NodeId{5}}};
  Membership placed = OneOfEachRole();
  placed.preferred = placed.voters.front();
  placed.roster = std::make_shared<const std::string>(EncodeRoster(roster));
  return {
      {"batch",
       CheckBatch,
       {"", StartBatch(time) + run + run, routed, EncodeTermRecord(time, kBallot),
        EncodeChangeRecord(time, OneOfEachRole())}},
      {"membership",
       CheckMembership,
       {EncodeMembership(OneOfEachRole()), EncodeMembership(Largest()), EncodeMembership(placed)}},
      {"request", CheckRequest, {EncodeRequest(request)}},
      {"results", CheckResults, {SomeResults(request, time)}},
      {"roster", CheckRoster, {EncodeRoster(roster)}},
      {"versioned", CheckVersioned, {EncodeVersioned({2, Smid{9}, "value"})}}};
}

}  // namespace synod::fuzz
