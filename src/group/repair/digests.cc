#include "group/repair/digests.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/check.h"
#include "base/exception.h"
#include "base/text.h"
#include "group/format/apply_state.h"

namespace synod {
namespace {

class SummingWriter final : public DigestWriter {
 public:
  explicit SummingWriter(const std::atomic<bool>& halted) : halted_(halted) {}

  Status Add(std::string_view key, std::string_view value) override {
    sum_ += Hash(value, Hash(key));
    return halted_ ? Status(StatusCode::kStopped, "the node has stopped") : Status::Ok();
  }

  std::uint64_t sum() const { return sum_; }

 private:
  const std::atomic<bool>& halted_;
  std::uint64_t sum_ = 0;
};

// Of a member, the gravest among its digests counts.
enum class Finding : std::uint8_t { kMatching, kUnchecked, kDisputed, kDiverged };

Finding Weigh(const MachineDigest& digest, const Membership& membership,
              const std::map<NodeId, DigestReport>& reports) {
  std::map<std::uint64_t, std::size_t> votes;  // By hash. An observer's has none.
  for (const auto& [node, report] : reports) {
    const auto other = std::ranges::find(report.digests, digest.smid, &MachineDigest::smid);
    if (!membership.seats.contains(node) || other == report.digests.end() ||
        other->version != digest.version) {
      continue;
    }
    votes[other->hash] += membership.IsVoter(node) ? 1 : 0;
  }
  for (const auto& [hash, count] : votes) {
    if (count < membership.majority()) continue;
    return hash == digest.hash ? Finding::kMatching : Finding::kDiverged;
  }
  return votes.size() > 1 ? Finding::kDisputed : Finding::kUnchecked;
}

Finding Examine(NodeId node, const Membership& membership,
                const std::map<NodeId, DigestReport>& reports) {
  const auto found = reports.find(node);
  if (found == reports.end()) return Finding::kUnchecked;
  const DigestReport& report = found->second;
  if (report.quarantined) return Finding::kDiverged;
  Finding finding = report.digests.empty() ? Finding::kUnchecked : Finding::kMatching;
  for (const MachineDigest& digest : report.digests) {
    finding = std::max(finding, Weigh(digest, membership, reports));
  }
  return finding;
}

}  // namespace

Result<std::uint64_t> HashDigest(Digest& digest, const std::atomic<bool>& halted) {
  SummingWriter writer(halted);
  try {
    SYNOD_RETURN_IF_ERROR(digest.WriteTo(writer));
  } catch (...) {
    return Error(StatusCode::kStateMachineError, "it threw: ", DescribeException());
  }
  // A function that ignored the writer's failure may have stopped short.
  if (halted) return Status(StatusCode::kStopped, "the node has stopped");
  return writer.sum();
}

Comparison CompareDigests(const Membership& membership, InstanceId instance,
                          const std::map<NodeId, DigestReport>& reports) {
  Comparison comparison{EndOf(instance)};
  const std::map<Finding, std::vector<NodeId>*> lists{{Finding::kMatching, &comparison.matching},
                                                      {Finding::kUnchecked, &comparison.unchecked},
                                                      {Finding::kDisputed, &comparison.disputed},
                                                      {Finding::kDiverged, &comparison.diverged}};
  for (const auto& [node, directory] : membership.seats) {
    lists.at(Examine(node, membership, reports))->push_back(node);
  }
  return comparison;
}

Status DescribeDivergence(const Comparison& comparison) {
  if (comparison.diverged.empty() && comparison.disputed.empty()) return Status::Ok();
  std::string text = Text("at instance ", comparison.position.instance);
  if (!comparison.diverged.empty()) {
    text += Text(", the state of node ", Join(comparison.diverged),
                 " differs from the majority's, and must be rebuilt");
  }
  if (!comparison.disputed.empty()) {
    text += Text(", the states of nodes ", Join(comparison.disputed),
                 " differ, and no majority says which is right");
  }
  return {StatusCode::kCorruption, text};
}

}  // namespace synod
