// Wakes the subscribers of services whose groups this node does not hold.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "registry/shard.h"
#include "synod/pnode.h"
#include "web/event_count.h"

namespace registry {

// On a member, Execute wakes them. For any other group, a thread asks a member ten times a second
// for the revisions of all the services that are waited for, in one query. It compares them with
// what the subscribers know, so no change is missed when a group comes or goes. Thread-safe.
class Lookout {
 private:
  struct Wish {
    std::string service;
    Revision known;
  };

 public:
  // While it lives, the service's count advances whenever its revision is not `known`.
  class Subscription {
   public:
    Subscription(Lookout& lookout, const std::string& service, Revision known);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

   private:
    Lookout& lookout_;
    const synod::GroupId group_;
    std::list<Wish>::iterator wish_;
  };

  // Destroy it only after the node has stopped, since that ends its queries.
  Lookout(synod::PNode& node, ServiceChanges& changes);
  Lookout(const Lookout&) = delete;
  Lookout& operator=(const Lookout&) = delete;
  ~Lookout() { Stop(); }

  // Afterwards it uses the node only for a new Subscription.
  void Stop();

 private:
  std::set<synod::GroupId> GroupsToAsk();
  void Ask(synod::GroupId group);
  void OnAnswer(synod::GroupId group, const std::list<Wish>& asked,
                const synod::Result<std::string>& answer);

  synod::PNode& node_;
  ServiceChanges& changes_;

  std::mutex mutex_;
  std::map<synod::GroupId, std::list<Wish>> wishes_;  // It has no empty entry.
  std::set<synod::GroupId> asking_;

  web::EventCount stop_;
  std::thread thread_;
};

}  // namespace registry
