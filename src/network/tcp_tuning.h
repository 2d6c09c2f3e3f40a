// The TCP transport's settings that only tests change.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "network/address.h"
#include "synod/transport.h"

namespace synod {

using HostLookup = std::function<Result<IpList>(const std::string& host)>;

struct TcpTuning {
  // For connecting to one IP address and exchanging hellos, TLS included, on either side.
  std::chrono::milliseconds handshake_timeout{3000};

  // Beyond this many connections that have not said hello, the oldest is dropped.
  std::size_t max_strangers = 128;

  std::chrono::milliseconds min_backoff{10};
  std::chrono::milliseconds max_backoff{250};

  // A recurring complaint is logged once in this time.
  std::chrono::milliseconds log_interval{10000};

  // Each has up to four records, and AES-GCM is good for 2^24 records under one key.
  std::size_t tls_batches_per_key = std::size_t{1} << 20;

  // A certificate that is close to its expiry is reported this often.
  std::chrono::milliseconds expiry_interval = std::chrono::hours(24);

  // Called from several threads, and possibly still running after the transport has gone.
  HostLookup look_up = LookUpHost;
};

Result<std::unique_ptr<Transport>> NewTcpTransport(const TransportOptions& options,
                                                   TcpTuning tuning);

}  // namespace synod
