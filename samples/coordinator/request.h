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

// An operation on one node. Each kind uses some of the fields.
struct Operation {
  OpCode code{};
  std::string_view path{};
  std::optional<std::string_view> data{};
  Acl acl{};
  std::int32_t flags = 0;
  std::int32_t version = kAnyVersion;
  bool watch = false;

  bool creates() const { return code == OpCode::kCreate || code == OpCode::kCreate2; }
  // Those that Tree::Apply takes. A check changes nothing, but is ordered like a write.
  bool is_node_write() const {
    return creates() || code == OpCode::kDelete || code == OpCode::kSetData ||
           code == OpCode::kSetAcl || code == OpCode::kCheck;
  }
  bool ephemeral() const { return (flags & 1) != 0; }
  bool sequential() const { return (flags & 2) != 0; }
};

// The watches that a client held on its last connection, where it had seen `zxid`.
struct FormerWatches {
  Zxid zxid = 0;
  std::vector<std::string_view> data{};
  std::vector<std::string_view> exist{};
  std::vector<std::string_view> children{};
};

struct Request {
  std::int32_t xid = 0;
  Operation op{};
  std::vector<Operation> parts{};  // Of a multi.
  FormerWatches watches{};         // Of setWatches.
  std::string_view scheme{};       // Of auth, whose credentials are `op.data`.
};

// Nothing if the frame is malformed. Bytes after the last field are ignored, as in ZooKeeper, and
// so is the body of a request that is not supported.
std::optional<Handshake> ParseHandshake(std::string_view frame);
std::optional<Request> ParseRequest(std::string_view frame);

// What is wrong with an operation on a node, whatever the tree holds.
Error CheckShape(const Operation& op, const Identity& who);

}  // namespace coordinator
