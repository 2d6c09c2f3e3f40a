#include "node/peers/address_book.h"

#include <cstddef>

namespace synod {
namespace {

constexpr std::size_t kMaxAddressBytes = 300;  // Above any host name with a port.

}  // namespace

AddressBook::AddressBook(const std::vector<Member>& listed, Identity& identity,
                         Transport& transport)
    : identity_(identity), transport_(transport) {
  for (const Member& member : listed) listed_[member.id] = member.address;
  for (const auto& [node, address] : identity.addresses) {
    if (!IsListed(node)) transport.SetAddress(node, address);
  }
}

const std::string& AddressBook::Of(NodeId node) const {
  const auto learned = identity_.addresses.find(node);
  return learned != identity_.addresses.end() ? learned->second : listed_.at(node);
}

std::vector<NodeId> AddressBook::Peers() const {
  std::vector<NodeId> peers;
  for (const auto& [node, address] : listed_) {
    if (node != identity_.node) peers.push_back(node);
  }
  for (const auto& [node, address] : identity_.addresses) {
    if (!IsListed(node)) peers.push_back(node);
  }
  return peers;
}

// A listed node's address is stored too, in case a later start lists it no more.
bool AddressBook::Learn(NodeId node, const std::string& address) {
  std::map<NodeId, std::string>& learned = identity_.addresses;
  if (address.empty() || address.size() > kMaxAddressBytes ||
      (!learned.contains(node) && learned.size() + 1 >= kMaxNodes)) {
    return false;
  }
  if (learned[node] == address) return true;
  learned[node] = address;
  changed_ = true;
  if (!IsListed(node)) transport_.SetAddress(node, address);
  return true;
}

void AddressBook::Forget(NodeId node) {
  changed_ |= identity_.addresses.erase(node) != 0;
  transport_.SetAddress(node, "");
}

}  // namespace synod
