#include "group/repair/digest_hasher.h"

#include <cstdint>
#include <utility>

#include "group/repair/digests.h"

namespace synod {

void DigestHasher::Hash(Result<std::map<Smid, Digest>> digests, Hashed done) {
  executor_.Post([this, pin = scheduler_.Pin(group_), digests = std::move(digests),
                  done = std::move(done)]() mutable {
    const Time began = services_.clock.Now();
    const bool unsupported = digests.status().code() == StatusCode::kUnsupported;
    std::vector<MachineDigest> hashes;
    if (digests.ok()) hashes = HashEach(digests.value());
    scheduler_.Post(group_, [this, unsupported, hashes = std::move(hashes), done = std::move(done),
                             took = services_.clock.Now() - began]() mutable {
      unsupported_ |= unsupported;
      last_duration_ = took;
      done(std::move(hashes));
    });
  });
}

// Each digest is destroyed as soon as it is hashed, since it may hold much of a state.
std::vector<MachineDigest> DigestHasher::HashEach(std::map<Smid, Digest>& digests) const {
  std::vector<MachineDigest> hashes;
  while (!digests.empty() && !services_.halted) {
    auto next = digests.extract(digests.begin());
    const Result<std::uint64_t> hash = HashDigest(next.mapped(), services_.halted);
    if (hash.ok()) {
      hashes.push_back({next.key(), next.mapped().version(), hash.value()});
    } else if (!services_.halted) {
      services_.reporter.Warning("group ", group_, ": the digest of SMID ", next.key(),
                                 " failed: ", hash.status());
    }
  }
  return hashes;
}

}  // namespace synod
