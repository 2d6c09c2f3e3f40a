// How sessions stay alive and end. Every server reports whom it has heard from, through the log,
// and the master ends the sessions that nobody has reported for their timeout.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "coordinator/host.h"

namespace coordinator {

class Renewer {
 public:
  explicit Renewer(Host& host) : host_(host) {}

  void Heard(SessionId session, milliseconds timeout);
  void Forget(SessionId session);

  // Whether a report has failed to be chosen for half the session's timeout. Clients ping after a
  // third of it, so hanging up now tells this one of the danger before its session can expire.
  bool Overdue(SessionId session) const;

  void Tick();

 private:
  using Deadlines = std::map<SessionId, Clock::time_point>;

  Host& host_;
  Deadlines unsent_;
  Deadlines sent_;
  bool proposing_ = false;
};

class Reaper {
 public:
  // `grace` covers the time that a report takes to arrive.
  Reaper(Host& host, milliseconds grace) : host_(host), grace_(grace) {}

  // `term` is set while this server is the master. A new master starts every timer afresh.
  void Tick(std::optional<synod::Term> term);

 private:
  struct Sighting {
    std::int64_t renewals = 0;
    Clock::time_point since{};
  };

  Host& host_;
  const milliseconds grace_;
  std::optional<synod::Term> term_;
  std::map<SessionId, Sighting> sightings_;
  bool proposing_ = false;
};

}  // namespace coordinator
