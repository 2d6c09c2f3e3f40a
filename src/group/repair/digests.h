// What a state machine's digest comes to, and what the digests of a group's members say of them.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>

#include "group/format/messages.h"
#include "instance/membership.h"
#include "synod/digest.h"

namespace synod {

// The sum of the items' hashes. Releases must agree on it: docs/protocol.md gives the formula. It
// gives up soon after `halted` is set. No exception gets out.
Result<std::uint64_t> HashDigest(Digest& digest, const std::atomic<bool>& halted);

// A member without a report is unchecked, and never counts for a majority.
Comparison CompareDigests(const Membership& membership, InstanceId instance,
                          const std::map<NodeId, DigestReport>& reports);

// OK unless some replica is diverged or disputed.
Status DescribeDivergence(const Comparison& comparison);

}  // namespace synod
