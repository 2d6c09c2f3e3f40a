// What the service needs from outside. Tests put a script in its place.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "coordinator/host.h"
#include "coordinator/words.h"
#include "synod/pnode.h"

namespace coordinator {

class Cluster {
 public:
  virtual ~Cluster() = default;

  // As PNode::ProposeAsync. The value comes back through Service::Execute.
  virtual void Propose(std::string_view value, synod::ProposeCallback done,
                       const synod::ProposeOptions& options) = 0;

  // Calls `done` once this server has executed all that any had before, or has given up on that.
  virtual void CatchUp(synod::Function<void()> done) = 0;

  // Nothing unless this server is the master.
  virtual std::optional<synod::Term> LedTerm() const = 0;

  // A member that has reported an earlier Options::application_version, if there is one.
  virtual std::optional<synod::NodeId> MemberBelow(std::uint64_t version) const = 0;

  virtual Mode mode() const = 0;
  virtual Overview overview() const = 0;
  virtual Clock::time_point Now() const = 0;
};

}  // namespace coordinator
