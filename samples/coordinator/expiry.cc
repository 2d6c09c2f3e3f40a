#include "coordinator/expiry.h"

#include <cstddef>
#include <utility>

namespace coordinator {
namespace {

constexpr std::size_t kMaxExpiriesPerCommand = 100'000;

}  // namespace

void Renewer::Heard(SessionId session, milliseconds timeout) {
  unsent_.try_emplace(session, host_.now + timeout / 2);
}

void Renewer::Forget(SessionId session) {
  unsent_.erase(session);
  sent_.erase(session);
}

bool Renewer::Overdue(SessionId session) const {
  const auto overdue = [&](const Deadlines& deadlines) {
    const auto found = deadlines.find(session);
    return found != deadlines.end() && found->second < host_.now;
  };
  return overdue(sent_) || overdue(unsent_);
}

void Renewer::Tick() {
  // Their connections are closed by now, and stale news would prolong the life of the dead.
  std::erase_if(unsent_, [&](const auto& report) { return report.second < host_.now; });
  if (proposing_ || unsent_.empty()) return;

  proposing_ = true;
  sent_ = std::exchange(unsent_, {});
  Renew renew;
  for (const auto& [session, deadline] : sent_) renew.sessions.push_back(session);
  auto done = [this](const synod::Result<synod::Receipt>& receipt) {
    if (!receipt.ok()) {
      for (const auto& [session, deadline] : sent_) unsent_[session] = deadline;
    }
    sent_.clear();
    proposing_ = false;
  };
  host_.proposals.push_back({Encode(std::move(renew)), {}, done});
}

void Reaper::Tick(std::optional<synod::Term> term) {
  if (std::exchange(term_, term) != term) sightings_.clear();
  if (!term) return;

  const auto& sessions = host_.state.sessions;
  std::erase_if(sightings_, [&](const auto& entry) { return !sessions.contains(entry.first); });
  Expire expire;
  for (const auto& [id, session] : sessions) {
    Sighting& sighting = sightings_[id];
    if (sighting.renewals != session.renewals) sighting = {session.renewals, host_.now};
    if (host_.now - sighting.since >= milliseconds(session.timeout_ms) + grace_ &&
        expire.sessions.size() < kMaxExpiriesPerCommand) {
      expire.sessions.emplace_back(id, session.renewals);
    }
  }
  if (expire.sessions.empty() || std::exchange(proposing_, true)) return;

  // The term stops a former master's verdict, and the counts one that a renewal has overtaken.
  host_.proposals.push_back({Encode(std::move(expire)),
                             {.if_term = term},
                             [this](const synod::Result<synod::Receipt>&) { proposing_ = false; }});
}

}  // namespace coordinator
