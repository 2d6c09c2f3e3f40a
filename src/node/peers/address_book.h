#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "node/datadir/identity.h"
#include "synod/transport.h"

namespace synod {

// Where the other nodes are. Options::members has the last word on those that it lists. The rest is
// learned from heartbeats and kept in the identity, so that nodes find each other after a restart
// even if all that they list have gone. Loop only.
class AddressBook {
 public:
  AddressBook(const std::vector<Member>& listed, Identity& identity, Transport& transport);

  const std::string& Of(NodeId node) const;  // This node, or one of Peers().
  bool IsListed(NodeId node) const { return listed_.contains(node); }
  std::vector<NodeId> Peers() const;

  // False if the address is refused: it is too long, or there are too many nodes.
  bool Learn(NodeId node, const std::string& address);
  void Forget(NodeId node);

  // Whether the identity has to be stored again.
  bool TakeChange() { return std::exchange(changed_, false); }

 private:
  std::map<NodeId, std::string> listed_;
  Identity& identity_;
  Transport& transport_;
  bool changed_ = false;
};

}  // namespace synod
