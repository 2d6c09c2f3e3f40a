// The calls of the JSON API. docs/admin.md specifies each.
#pragma once

#include <cstdint>
#include <mutex>

#include "fields.h"
#include "jobs.h"
#include "json.h"
#include "stall_watch.h"
#include "synod/pnode.h"

namespace synod::admin {

// What the calls share.
struct Api {
  PNode& node;
  const bool read_only;
  Jobs jobs{};
  StallWatch stalls{node};

  std::mutex mutex{};  // Held while a change reads what it then writes.
  std::uint32_t priority_before_drain = 0;
};

// None of these waits for the cluster. `id` is the one in the path.
struct Call {
  Api& api;
  Fields fields;
  std::uint64_t id = 0;
};

// reports.cc
Result<Json> GetStatus(Call& call);
Result<Json> GetGroups(Call& call);
Result<Json> GetGroup(Call& call);

// controls.cc
Result<Json> GetSettings(Call& call);
Result<Json> PatchSettings(Call& call);
Result<Json> Drain(Call& call);
Result<Json> Undrain(Call& call);
Result<Json> ReloadTls(Call& call);
Result<Json> PauseTrimming(Call& call);
Result<Json> ResumeTrimming(Call& call);
Result<Json> Trust(Call& call);

// changes.cc
Result<Json> GetJobs(Call& call);
Result<Json> GetJob(Call& call);
Result<Json> Transfer(Call& call);
Result<Json> Resign(Call& call);
Result<Json> CheckpointGroup(Call& call);
Result<Json> CheckpointAll(Call& call);
Result<Json> Rebuild(Call& call);
Result<Json> Skip(Call& call);
Result<Json> Compare(Call& call);
Result<Json> ChangeGroupMembers(Call& call);
Result<Json> ChangeAllMembers(Call& call);
Result<Json> Backup(Call& call);

}  // namespace synod::admin
