#pragma once

#include <atomic>

#include "base/serial_executor.h"
#include "group/env/budgets.h"
#include "group/env/machine_factory.h"
#include "group/env/notifier.h"
#include "group/env/repair_counter.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "node/runtime.h"
#include "node/status/disk_state.h"
#include "node/status/event_hub.h"
#include "node/status/history.h"
#include "synod/options.h"

namespace synod {

// The parts of a node that are thread-safe, and that exist before its log is open.
struct NodeResources {
  // The references must outlive it.
  NodeResources(const Options& node_options, const Runtime& node_runtime, PNode& node_api)
      : options(node_options),
        runtime(node_runtime),
        api(node_api),
        notifier(runtime.notifier, reporter, Meter(options.metrics.get())),
        events(runtime.events, notifier),
        live(options.limits, options.checkpoints.retain_bytes),
        budgets(options.memory_budget_bytes),
        repairs(reporter, services.meter),
        digests(runtime.snapshots),
        factory(options.state_machines) {}

  const Options& options;
  const Runtime& runtime;
  PNode& api;  // Only to be lent to state machines.
  const Reporter reporter = runtime.reporter.value_or(ReporterFor(options));
  Notifier notifier;
  EventHub events;
  History history{runtime.clock, reporter};
  std::atomic<bool> halted = false;
  const Services services{runtime.clock,
                          runtime.files,
                          runtime.workers,
                          runtime.snapshots,
                          runtime.transfers,
                          notifier,
                          reporter,
                          Meter(options.metrics.get()),
                          halted};

  LiveSettings live;
  Budgets budgets;
  DiskState disk;
  RepairCounter repairs;
  SerialExecutor digests;
  const MachineFactory factory;
};

}  // namespace synod
