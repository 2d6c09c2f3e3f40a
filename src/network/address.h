// Members' addresses, and the IP addresses behind them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "synod/status.h"

namespace synod {

struct Address {
  std::string host;  // In lower case if it is a name, and without brackets.
  std::uint16_t port = 0;
  bool is_name = false;  // Otherwise `host` is an IP address.

  std::string ToString() const;
};

// Takes "host:port", "1.2.3.4:port" or "[::1]:port", with any spaces around the parts.
Result<Address> ParseAddress(std::string_view text);

// IP addresses as text, best first.
using IpList = std::vector<std::string>;

// Asks the system's resolver, which may block for many seconds.
Result<IpList> LookUpHost(const std::string& host);

}  // namespace synod
