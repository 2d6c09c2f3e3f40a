// The secrets in Options::cluster_key_file.
#pragma once

#include <string>
#include <vector>

#include "synod/status.h"

namespace synod {

// One line of the file, as a pre-shared key of TLS 1.3. docs/tls.md specifies the derivation.
struct ClusterKey {
  std::string fingerprint;  // For people.
  std::string identity;     // Names the key in a handshake, in the clear.
  std::string secret;
};

// Never empty, and in the file's order. An error names the file, and quotes nothing of it.
Result<std::vector<ClusterKey>> ReadClusterKeys(const std::string& path);

}  // namespace synod
