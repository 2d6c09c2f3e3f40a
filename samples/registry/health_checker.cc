#include "registry/health_checker.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "registry/processors.h"
#include "registry/timers.h"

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
    const Row* overlay = shard_.instance_metadata.Find(service, id);
    if (silence > kDeleteTimeout.Of(instance, overlay)) {
      Decide(service, id, row.stamp);
    } else if (healthy ? silence > kBeatTimeout.Of(instance, overlay) : beaten) {
      Decide(service, id, row.stamp, {{"healthy", !healthy}});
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
  void Decide(const std::string& service, const std::string& id, Revision stamp,
              const Json& patch = {}) {
    if (verdicts.size() == kMaxVerdicts) return;
    verdicts.push_back({{"operation", patch.is_null() ? "delete" : "change"},
                        {"service", service},
                        {"id", id},
                        {"ifStamp", stamp},
                        {"patch", patch}});
  }

  Shard& shard_;
  const Clock::time_point now_;
  std::map<std::string, Sighting> before_;
};

// A verdict that fails is reached again. Waiting for the last keeps them from piling up.
void Enforce(synod::PNode& node, synod::GroupId group, synod::Term term,
             const std::vector<Verdict>& verdicts) {
  for (const Verdict& verdict : verdicts) {
    const std::string value = web::EncodeCommand(verdict);
    if (&verdict != &verdicts.back()) {
      node.ProposeAsync(group, kInstances, value, nullptr, {.if_term = term});
    } else {
      static_cast<void>(
          node.Propose(group, kInstances, value, {.timeout = kPause / 2, .if_term = term}));
    }
  }
}

}  // namespace

std::vector<Verdict> Review(Shard& shard, synod::Term term, Clock::time_point now) {
  if (shard.watched_term != term || now - shard.watched_at > kPause) shard.sightings.clear();
  shard.watched_term = term;
  shard.watched_at = now;

  Round round(shard, now);
  for (const auto& [service, instances] : shard.instances.services()) {
    for (const auto& [id, row] : instances) round.JudgeInstance(service, id, row);
  }
  return std::move(round.verdicts);
}

bool NeedsGrace(const Shard& shard, milliseconds grace) {
  return shard.expiry.grace() ? *shard.expiry.grace() != grace : !shard.ListUnused().empty();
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
    Shard& shard = processor.shard();
    return std::pair(Review(shard, *term, Clock::now()), NeedsGrace(shard, grace_));
  };
  const auto findings =
      node_.ReadWith<Processor>(group, kInstances, review,
                                {.timeout = kPause / 2, .consistency = synod::Consistency::kLocal});
  if (!findings.ok()) return;
  const auto& [verdicts, needs_grace] = findings.value();
  Enforce(node_, group, *term, verdicts);
  if (!needs_grace) return;
  static_cast<void>(  // After a failure, the next round tries again.
      node_.Propose(group, kServiceMetadata, EncodeGrace(grace_),
                    {.timeout = kPause / 2,
                     .if_term = term,
                     .min_application_version = kApplicationVersion}));
}

}  // namespace registry
