// The calls of the JSON API. docs/admin.md specifies each.
#pragma once

#include <cstdint>
#include <mutex>

#include "cluster_watch.h"
#include "fields.h"
#include "jobs.h"
#include "json.h"
#include "rate_meter.h"
#include "stall_watch.h"
#include "synod/pnode.h"

namespace synod::admin {

// What the calls share.
struct Api {
  PNode& node;
  const bool read_only;
  Jobs jobs{};
  StallWatch stalls{node};
  ClusterWatch cluster{node};
  RateMeter rates{};

  std::mutex mutex{};  // Held while a change reads what it then writes.
  std::uint32_t priority_before_drain = 0;
};

// `id` is the one in the path. A call waits for other nodes only to read, and only for seconds.
struct Call {
  Api& api;
  Fields fields;
  std::uint64_t id = 0;
};

// reports.cc
Result<Json> GetStatus(Call& call);
Result<Json> GetGroups(Call& call);
Result<Json> GetGroup(Call& call);

// cluster_reports.cc
Result<Json> GetCluster(Call& call);
Result<Json> GetClusterGroups(Call& call);
Result<Json> GetClusterMap(Call& call);
Result<Json> GetLocation(Call& call);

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
Result<Json> Decommission(Call& call);
Result<Json> Recommission(Call& call);
Result<Json> DrainNode(Call& call);
Result<Json> UndrainNode(Call& call);
Result<Json> DropLeftGroups(Call& call);
Result<Json> PausePlacement(Call& call);
Result<Json> ResumePlacement(Call& call);

}  // namespace synod::admin
