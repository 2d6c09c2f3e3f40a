// Parses what clients send. The results point into the bytes that they came from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "coordinator/acl.h"
#include "coordinator/wire.h"

namespace coordinator {

// It bounds how long one request can keep every replica busy.
constexpr std::size_t kMaxMultiParts = 10'000;

// ZooKeeper's own limit, which is about 34 years.
constexpr std::int64_t kMaxTtlMs = (std::int64_t{1} << 40) - 1;

enum class Framing : std::uint8_t { kWhole, kPartial, kBadLength };

// If it is whole, moves the first frame of `stream`, without its length, to `frame`.
Framing TakeFrame(std::string_view& stream, std::string_view& frame,
                  std::size_t max_bytes = kMaxFrameBytes);

// A connection's first frame.
struct Handshake {
  Zxid last_zxid_seen = 0;
  std::int32_t timeout_ms = 0;
  SessionId session = 0;  // Zero asks for a new one.
  std::string_view password{};
  bool knows_read_only = false;  // Old clients leave that field out, and expect none back.
};

enum class CreateMode : std::int32_t {
  kPersistent = 0,
  kEphemeral,
  kPersistentSequential,
  kEphemeralSequential,
  kContainer,
  kTtl,
  kTtlSequential,
};

// An operation on one node. Each kind uses some of the fields.
struct Operation {
  OpCode code{};
  std::string_view path{};
  std::optional<std::string_view> data{};
  Acl acl{};
  CreateMode mode = CreateMode::kPersistent;
  std::int64_t ttl_ms = 0;
  std::int32_t version = kAnyVersion;
  bool watch = false;
  std::int32_t watch_type = 0;  // Of addWatch, checkWatches and removeWatches.

  bool creates() const {
    return code == OpCode::kCreate || code == OpCode::kCreate2 ||
           code == OpCode::kCreateContainer || code == OpCode::kCreateTtl;
  }
  // Those that Tree::Apply takes. A check changes nothing, but is ordered like a write.
  bool is_node_write() const {
    return creates() || code == OpCode::kDelete || code == OpCode::kSetData ||
           code == OpCode::kSetAcl || code == OpCode::kCheck;
  }

  bool container() const {
    return code == OpCode::kCreateContainer || mode == CreateMode::kContainer;
  }
  bool has_ttl() const { return mode == CreateMode::kTtl || mode == CreateMode::kTtlSequential; }
  bool creates_expiring() const { return container() || has_ttl() || code == OpCode::kCreateTtl; }
  bool ephemeral() const {
    return !container() &&
           (mode == CreateMode::kEphemeral || mode == CreateMode::kEphemeralSequential);
  }
  bool sequential() const {
    return mode == CreateMode::kPersistentSequential || mode == CreateMode::kEphemeralSequential ||
           mode == CreateMode::kTtlSequential;
  }
};

// The watches that a client held on its last connection, where it had seen `zxid`.
struct FormerWatches {
  Zxid zxid = 0;
  std::vector<std::string_view> data{};
  std::vector<std::string_view> exist{};
  std::vector<std::string_view> children{};
  std::vector<std::string_view> persistent{};
  std::vector<std::string_view> recursive{};
};

struct Request {
  std::int32_t xid = 0;
  Operation op{};
  std::vector<Operation> parts{};  // Of a multi or a multiRead.
  FormerWatches watches{};         // Of setWatches and setWatches2.
  std::string_view scheme{};       // Of auth, whose credentials are `op.data`.
};

// Nothing if the frame is malformed. Bytes after the last field are ignored, as in ZooKeeper, and
// so is the body of a request that is not supported.
std::optional<Handshake> ParseHandshake(std::string_view frame);
std::optional<Request> ParseRequest(std::string_view frame);

// What is wrong with an operation on a node, whatever the tree holds.
Error CheckShape(const Operation& op, const Identity& who);

}  // namespace coordinator
