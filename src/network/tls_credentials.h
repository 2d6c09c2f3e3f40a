#pragma once

#include <ctime>
#include <memory>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "network/cluster_key.h"
#include "synod/transport.h"

struct ssl_ctx_st;

namespace synod {

// One reading of a node's TLS files, of its cluster key file, or of both.
struct TlsCredentials {
  // Whether `options` names any of those files.
  static bool AreWanted(const TransportOptions& options);

  // Fails, naming the file and the cause, unless a peer with the same CA file or key would accept
  // them.
  static Result<TlsCredentials> Load(const TransportOptions& options);

  // Logs nothing while the expiry is far off.
  void ReportExpiry(const Reporter& reporter) const;

  std::shared_ptr<ssl_ctx_st> context;  // For both dialing and listening.
  std::vector<ClusterKey> keys;
  bool keys_only = false;  // The node has no certificate, and trusts none.

  // Of the node's certificate and those above it, the one that expires first.
  std::string first_to_expire;
  std::time_t expiry = 0;
};

}  // namespace synod
