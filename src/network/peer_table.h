#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/shared_mutex.h"
#include "network/dialer.h"
#include "network/socket.h"
#include "network/throttled_log.h"

namespace synod {

// The peers that have an address, and their dialers. A peer that moves gets new dialers. The table
// changes at once, and the network thread then starts and stops the dialers to match.
class PeerTable {
 public:
  explicit PeerTable(NetworkContext& context);

  // These three are thread-safe. SetAddress ignores this node's own id and the id 0.
  void SetAddress(NodeId id, std::string_view text);
  std::shared_ptr<Dialer> Find(NodeId id, Lane lane) const;  // Null without an address.
  std::size_t Backlog(NodeId id) const;

  // On the network thread. Nothing is dialled before Start.
  void Start();
  void Hurry(NodeId id) const;
  void CheckTrust();

  // Only once the network thread has ended. Later addresses are ignored.
  void Stop();

 private:
  using Dialers = std::vector<std::shared_ptr<Dialer>>;

  struct Peer {
    std::string address;  // As Address::ToString spells it.
    std::shared_ptr<Dialer> control;
    std::shared_ptr<Dialer> data;
  };

  // Gives `id` this address, or none if `address` is null.
  void Replace(NodeId id, const Address* address) SYNOD_REQUIRES(mutex_);

  // Returns the dialers that remain.
  Dialers StartAndStopDialers();

  NetworkContext& context_;

  // Never held across a send or a call of the logger.
  mutable SharedMutex mutex_;
  std::map<NodeId, Peer> peers_ SYNOD_GUARDED_BY(mutex_);
  Dialers retired_ SYNOD_GUARDED_BY(mutex_);  // Out of the table, and not stopped yet.
  bool update_posted_ SYNOD_GUARDED_BY(mutex_) = false;
  bool stopped_ SYNOD_GUARDED_BY(mutex_) = false;

  // These belong to the network thread.
  bool started_ = false;
  ThrottledLog malformed_;
};

}  // namespace synod
