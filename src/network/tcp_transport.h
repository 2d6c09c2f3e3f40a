#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "network/transport.h"
#include "synod/options.h"

namespace synod {

struct TcpOptions {
  NodeId self;
  std::string cluster_name;

  // The first addresses. With `self`, whose address is the one to listen on.
  std::vector<Member> members;

  // A connection's queue takes one more frame while it holds less than this.
  std::size_t max_queue_bytes = std::size_t{32} << 20;

  std::string listen_address{};  // If not empty, it takes the place of this node's own address.
};

// Binds the port at once, so that a malformed address (InvalidArgument) or one that cannot be used
// (AddressUnavailable) is reported before anything else is done.
Result<std::unique_ptr<Transport>> NewTcpTransport(TcpOptions options, Reporter reporter);

}  // namespace synod
