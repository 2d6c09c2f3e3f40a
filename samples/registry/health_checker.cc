#include "registry/health_checker.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "registry/processors.h"

namespace registry {
namespace {

using std::chrono::milliseconds;
using web::Clock;

constexpr milliseconds kPeriod{250};
constexpr milliseconds kPause{2000};
constexpr std::size_t kMaxVerdicts = 10'000;  // The rest follow a period later.

class Round {
 public:
  Round(Shard& shard, Clock::time_point now)
      : shard_(shard), now_(now), before_(std::exchange(shard.sightings, {})) {}

  void JudgeInstance(const std::string& service, const std::string& id, const Row& row) {
    const Json& instance = *row.record;
    if (instance.at("ephemeral") == false) return;
    Sighting& sighting = See(BeatKey(service, id), row.stamp);
    const bool beaten = std::exchange(sighting.beaten, false);
    const std::int64_t silence = (now_ - sighting.since) / milliseconds(1);
    const bool healthy = instance.at("healthy");
    if (silence > instance.at("ipDeleteTimeout")) {
      Decide(kInstances, service, id, row.stamp);
    } else if (healthy ? silence > instance.at("instanceHeartBeatTimeOut") : beaten) {
      Decide(kInstances, service, id, row.stamp, {{"healthy", !healthy}});
    }
  }

  void JudgeUnused(synod::Smid smid, const std::string& service, const std::string& id,
                   Revision stamp, milliseconds grace) {
    if (now_ - See('\n' + BeatKey(service, id), stamp).since > grace) {
      Decide(smid, service, id, stamp);
    }
  }

  std::vector<Verdict> verdicts;

 private:
  Sighting& See(const std::string& key, Revision stamp) {
    auto earlier = before_.extract(key);
    const bool same = !earlier.empty() && earlier.mapped().stamp == stamp;
    return shard_.sightings[key] = same ? earlier.mapped() : Sighting{stamp, now_};
  }

  // Without a patch it deletes.
  void Decide(synod::Smid smid, const std::string& service, const std::string& id, Revision stamp,
              const Json& patch = {}) {
    if (verdicts.size() == kMaxVerdicts) return;
    verdicts.push_back({smid,
                        {{"operation", patch.is_null() ? "delete" : "change"},
                         {"service", service},
                         {"id", id},
                         {"ifStamp", stamp},
                         {"patch", patch}}});
  }

  Shard& shard_;
  const Clock::time_point now_;
  std::map<std::string, Sighting> before_;
};

// A verdict that fails is reached again. Waiting for the last keeps them from piling up.
void Enforce(synod::PNode& node, synod::GroupId group, synod::Term term,
             const std::vector<Verdict>& verdicts) {
  for (const Verdict& verdict : verdicts) {
    const std::string value = web::EncodeCommand(verdict.request);
    if (&verdict != &verdicts.back()) {
      node.ProposeAsync(group, verdict.smid, value, nullptr, {.if_term = term});
    } else {
      static_cast<void>(
          node.Propose(group, verdict.smid, value, {.timeout = kPause / 2, .if_term = term}));
    }
  }
}

}  // namespace

std::vector<Verdict> Review(Shard& shard, synod::Term term, Clock::time_point now,
                            milliseconds grace) {
  if (shard.watched_term != term || now - shard.watched_at > kPause) shard.sightings.clear();
  shard.watched_term = term;
  shard.watched_at = now;

  Round round(shard, now);
  for (const auto& [service, revision] : shard.revisions) {
    const Rows& instances = shard.instances.Of(service);
    const Rows& metadata = shard.instance_metadata.Of(service);
    for (const auto& [id, row] : instances) round.JudgeInstance(service, id, row);
    for (const auto& [id, row] : metadata) {
      if (!instances.contains(id))
        round.JudgeUnused(kInstanceMetadata, service, id, row.stamp, grace);
    }
    if (instances.empty() && metadata.empty() && shard.service_metadata.Of(service).empty()) {
      round.JudgeUnused(kServiceMetadata, service, "", revision, grace);
    }
  }
  return std::move(round.verdicts);
}

HealthChecker::HealthChecker(synod::PNode& node, RestoreCheck& restore_check, milliseconds grace)
    : node_(node), restore_check_(restore_check), grace_(grace), thread_([this] {
        for (; !stop_.closed(); stop_.WaitPast(0, Clock::now() + kPeriod)) {
          for (const synod::GroupId group : node_.ListGroups()) Check(group);
        }
      }) {}

HealthChecker::~HealthChecker() {
  stop_.Close();
  thread_.join();
}

void HealthChecker::Check(synod::GroupId group) {
  const std::optional<synod::Term> term = node_.MasterTerm(group);
  if (!term) return;
  try {
    restore_check_.Ensure(group, kPause / 2);
  } catch (const Refusal&) {
    return;  // The next round tries again.
  }
  const auto review = [&](const Processor& processor) {
    return Review(processor.shard(), *term, Clock::now(), grace_);
  };
  const auto verdicts =
      node_.ReadWith<Processor>(group, kInstances, review,
                                {.timeout = kPause / 2, .consistency = synod::Consistency::kLocal});
  if (verdicts.ok()) Enforce(node_, group, *term, verdicts.value());
}

}  // namespace registry
