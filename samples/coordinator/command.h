// What servers put in the log. README.md gives the bytes. Views point into the encoded command.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "coordinator/acl.h"
#include "coordinator/wire.h"
#include "synod/types.h"

namespace coordinator {

constexpr synod::GroupId kGroup{0};
constexpr synod::Smid kTreeSmid{1};

// Options::application_version, and the least ones that can execute the later commands. Release 1.0
// counts as 0.
constexpr std::uint64_t kVersionWithNewCluster = 1;
constexpr std::uint64_t kVersionWithExpiringNodes = 2;
constexpr std::uint64_t kApplicationVersion = kVersionWithExpiringNodes;

// Names one connection of one session, in the whole cluster and for good.
using Epoch = std::int64_t;

// Starts a session if `session` is zero. Otherwise moves it to a new connection.
struct Attach {
  SessionId session = 0;
  std::string_view password{};
  std::int32_t timeout_ms = 0;
};

// Writes of one connection, as the client sent them. Its batches are numbered from zero.
struct Batch {
  SessionId session = 0;
  Epoch epoch = 0;
  std::int64_t sequence = 0;
  Identity who{};
  std::vector<std::string_view> frames{};

  // How long the containers that it creates may stay empty. With zero it is a command of release
  // 1.0, in which creating a container or a TTL node fails as it did then.
  std::int32_t container_grace_ms = 0;
};

// A server has heard from these sessions.
struct Renew {
  std::vector<SessionId> sessions{};
};

// Ends each session whose count of renewals is still the one given.
struct Expire {
  std::vector<std::pair<SessionId, std::int64_t>> sessions{};
};

// The tree has been restored or recovered into the cluster with this id. Ends every session, and
// moves the zxid and the session ids beyond all that an earlier cluster can have given out.
struct NewCluster {
  std::uint64_t cluster = 0;
};

using LogEntry = std::variant<Attach, Batch, Renew, Expire, NewCluster>;

std::string Encode(const LogEntry& entry);

// Nothing if it is malformed, or of a later version.
std::optional<LogEntry> Decode(std::string_view bytes);

// Whether a later release may have written it.
bool IsOfLaterVersion(std::string_view bytes);

}  // namespace coordinator
