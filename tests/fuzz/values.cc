// The values that a group chooses: batches of proposals, term records and memberships.
#include <algorithm>

#include "fuzz/fuzz.h"
#include "fuzz/samples.h"
#include "group/format/apply_state.h"
#include "group/format/membership_format.h"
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
  Overwrite(bytes, 0, batch.kind);
  for (Decoder runs(batch.runs); !runs.empty();) {
    const Run run = TakeRun(runs);
    PutRunHeader(bytes, run, run.entries.size());
    bytes += run.entries;
  }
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
  return {{"batch",
           CheckBatch,
           {"", StartBatch(time) + run + run, EncodeTermRecord(time, kBallot),
            EncodeChangeRecord(time, OneOfEachRole())}},
          {"membership",
           CheckMembership,
           {EncodeMembership(OneOfEachRole()), EncodeMembership(Largest())}}};
}

}  // namespace synod::fuzz
