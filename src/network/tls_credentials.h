#pragma once

#include <ctime>
#include <memory>
#include <string>

#include "base/reporter.h"
#include "synod/options.h"

struct ssl_ctx_st;

namespace synod {

// One reading of a node's TLS files.
struct TlsCredentials {
  // Fails, naming the file and the cause, unless a peer with the same CA file would accept them.
  static Result<TlsCredentials> Load(const Tls& files, NodeId self);

  // Logs nothing while the expiry is far off.
  void ReportExpiry(const Reporter& reporter) const;

  std::shared_ptr<ssl_ctx_st> context;  // For both dialing and listening.

  // Of the node's certificate and those above it, the one that expires first.
  std::string first_to_expire;
  std::time_t expiry = 0;
};

}  // namespace synod
