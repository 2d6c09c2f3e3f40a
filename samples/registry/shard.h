// One group's services. Its three state machines share it: Synod makes one call at a time on all
// the state machines of a group, and saves and restores them at the same point of its log.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "registry/expiry.h"
#include "web/event_count.h"
#include "web/json_machine.h"

namespace registry {

using web::Json;
using web::Refusal;

constexpr synod::Smid kInstances{1};
constexpr synod::Smid kInstanceMetadata{2};
constexpr synod::Smid kServiceMetadata{3};

// Counts a group's changes. A service's is that of its last change, and zero if it does not exist.
using Revision = std::uint64_t;

struct Row {
  web::SharedJson record;
  Revision stamp = 0;  // The master's verdicts name it, and are void once it has changed.
};
using Rows = std::map<std::string, Row>;  // By instance: "ip:port:cluster".

// By service: "namespace\ngroup@@name". It has no empty entry.
class Table {
 public:
  const std::map<std::string, Rows>& services() const { return services_; }
  const Rows& Of(const std::string& service) const;
  const Row* Find(const std::string& service, const std::string& id) const;

  void Put(const std::string& service, const std::string& id, Row row);
  void Erase(const std::string& service, const std::string& id);
  void EraseService(const std::string& service) { services_.erase(service); }

 private:
  std::map<std::string, Rows> services_;
};

// Counts the changes of each service. Services share counts, so a waiter may wake for another one.
class ServiceChanges {
 public:
  web::EventCount& Of(const std::string& service) {
    return counts_[std::hash<std::string>()(service) % counts_.size()];
  }
  auto& all() { return counts_; }

 private:
  std::array<web::EventCount, 1024> counts_;
};

// Event::kind
constexpr const char* kInstanceKind = "instance";
constexpr const char* kInstanceMetadataKind = "instanceMetadata";
constexpr const char* kServiceMetadataKind = "serviceMetadata";

struct Event {
  Revision revision = 0;
  std::string service;
  const char* kind;
  std::string operation;
  std::string id;
  Revision previous = 0;  // Of the service.
};

// What the master has seen of an instance.
struct Sighting {
  Revision stamp = 0;
  web::Clock::time_point since{};
  bool beaten = false;  // Since the master last looked.
};

struct Shard {
  static constexpr std::size_t kMaxEvents = 4096;

  Revision RevisionOf(const std::string& service) const;

  // Gives the service a new revision, making it if need be, and tells its subscribers.
  Revision Publish(Event event);

  // Gives every service a new revision, of at least `least`.
  void LeapTo(Revision least);

  // Tells all subscribers that the revisions have changed without events.
  void PublishGap();

  // Metadata without its instance, or a service with nothing in it.
  bool IsUnused(const Expiry::Name& name) const;
  std::vector<Expiry::Name> ListUnused() const;

  // After a change to a row, starts or cancels the expiry of its metadata and of its service.
  void ResetExpiry(const std::string& service, const std::string& id, Expiry::Time now);

  // The first time, all that is unused counts from `now`.
  void SetGrace(std::chrono::milliseconds grace, Expiry::Time now);

  ServiceChanges& changes;

  Table instances{};
  Table instance_metadata{};
  Table service_metadata{};  // A service has one row, with an empty id.
  std::map<std::string, Revision> revisions{};
  Revision last_revision = 0;
  Expiry expiry{};

  // The rest is this node's own. No command reads it, and no snapshot holds it.
  std::deque<Event> events{};
  std::map<std::string, Sighting> sightings{};
  synod::Term watched_term{};
  web::Clock::time_point watched_at{};
  bool restore_checked = false;  // RestoreCheck has passed on this replica.
};

// The key of an instance's sighting, which is also the note that a heartbeat sends.
inline std::string BeatKey(const std::string& service, const std::string& id) {
  return service + '\n' + id;
}

}  // namespace registry
