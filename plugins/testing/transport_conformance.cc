#include "synod/testing/transport_conformance.h"

#include <algorithm>
#include <exception>
#include <future>
#include <optional>
#include <set>
#include <thread>

#include "transport_checks.h"

namespace synod::testing {
namespace {

using transport_suite::TransportCheck;
using transport_suite::TransportChecks;

Status CheckConformanceArguments(const TransportFactory& factory,
                                 const TransportConformanceOptions& options) {
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  if (!factory) return {kInvalid, "the factory is null"};
  const std::set<std::string> addresses(options.addresses.begin(), options.addresses.end());
  if (options.addresses.size() != 3 || addresses.size() != 3 || addresses.contains("")) {
    return {kInvalid, "addresses must hold three different addresses"};
  }
  if (options.timeout.count() <= 0 || options.timeout > std::chrono::hours(24)) {
    return {kInvalid, "timeout must be from 1 ms to 24 hours"};
  }
  if (options.watch.count() < 0 || options.watch >= options.timeout) {
    return {kInvalid, "watch must be from zero to less than timeout"};
  }
  const std::vector<std::string> names = ListTransportChecks();
  for (const std::string& name : options.only) {
    if (std::ranges::count(names, name) == 0) {
      return {kInvalid, "there is no check \"" + name + '"'};
    }
  }
  return Status::Ok();
}

// Returns what went wrong: empty if nothing did, and null if the check hangs.
std::optional<std::string> RunTransportCheck(const TransportCheck& check,
                                             const TransportFactory& factory,
                                             const TransportConformanceOptions& options) {
  std::packaged_task<std::string()> task([check, factory, options]() -> std::string {
    try {
      transport_suite::TransportRig rig(factory, options);
      check.run(rig);
      rig.Verify();
      return "";
    } catch (const std::exception& error) {
      return *error.what() != '\0' ? error.what() : "an exception was thrown";
    } catch (...) {
      return "an unknown exception was thrown";
    }
  });
  std::future<std::string> failure = task.get_future();
  std::thread thread(std::move(task));
  if (failure.wait_for(2 * options.timeout) != std::future_status::ready) {
    thread.detach();
    return std::nullopt;
  }
  thread.join();
  return failure.get();
}

}  // namespace

std::vector<std::string> ListTransportChecks() {
  std::vector<std::string> names;
  names.reserve(TransportChecks().size());
  for (const TransportCheck& check : TransportChecks()) names.emplace_back(check.name);
  return names;
}

Status CheckTransport(const TransportFactory& factory, const TransportConformanceOptions& options) {
  if (Status refusal = CheckConformanceArguments(factory, options); !refusal.ok()) return refusal;
  std::string report;
  for (const TransportCheck& check : TransportChecks()) {
    if (!options.only.empty() && std::ranges::count(options.only, check.name) == 0) continue;
    const std::optional<std::string> failure = RunTransportCheck(check, factory, options);
    if (failure == "") continue;
    report.append(report.empty() ? "" : "\n").append(check.name).append(": ");
    report += failure.value_or("a call of the transport blocks, so no further check was run");
    if (!failure.has_value()) break;
  }
  return report.empty() ? Status::Ok() : Status(StatusCode::kUnsupported, report);
}

}  // namespace synod::testing
