#pragma once

#include <memory>
#include <string>

#include "node/control/node_resources.h"
#include "node/peers/roster_book.h"
#include "storage/log.h"

namespace synod {

// Stores each later roster that this node hears of, and has the node do what that says. Loop only.
class RosterKeeper {
 public:
  // The references must outlive it.
  RosterKeeper(NodeResources& node, RosterBook& book, Log& log);

  // `roster` is that of kRosterGroup's membership on this node. It may be null.
  void Offer(const std::shared_ptr<const std::string>& roster);

  // In each round. True if LiveSettings::drops_left_groups has changed.
  bool Advance();

 private:
  bool Heed();

  NodeResources& node_;
  RosterBook& book_;
  Log& log_;
  std::shared_ptr<const std::string> offered_;
};

}  // namespace synod
