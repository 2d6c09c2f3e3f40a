#include "coordinator/request.h"

#include "coordinator/path.h"

namespace coordinator {
namespace {

// False, with nothing read, if it is no operation that a multi may hold.
bool ReadWrite(Reader& in, Operation& op) {
  switch (op.code) {
    case OpCode::kCreate:
    case OpCode::kCreate2:
    case OpCode::kCreateContainer:
    case OpCode::kCreateTtl:
      op.path = in.String();
      op.data = in.Buffer();
      op.acl = ReadAcl(in);
      op.mode = CreateMode{in.Int()};
      if (op.code == OpCode::kCreateTtl) op.ttl_ms = in.Long();
      return true;
    case OpCode::kSetData:
    case OpCode::kDelete:
    case OpCode::kCheck:
      op.path = in.String();
      if (op.code == OpCode::kSetData) op.data = in.Buffer();
      op.version = in.Int();
      return true;
    default:
      return false;
  }
}

// The same for a multiRead. As in ZooKeeper, its parts set no watches.
bool ReadLookup(Reader& in, Operation& op) {
  if (op.code != OpCode::kGetData && op.code != OpCode::kGetChildren) return false;
  op.path = in.String();
  in.Bool();
  return true;
}

std::vector<Operation> ReadParts(Reader& in, bool (*read_part)(Reader&, Operation&)) {
  std::vector<Operation> parts;
  while (in.ok()) {
    const OpCode code{in.Int()};
    const bool done = in.Bool();
    in.Int();  // An error code, which only replies use.
    if (done) break;
    parts.push_back({.code = code});
    if (parts.size() > kMaxMultiParts || !read_part(in, parts.back())) in.Fail();
  }
  return parts;
}

std::vector<std::string_view> ReadPaths(Reader& in) {
  std::vector<std::string_view> paths(in.Count(4));
  for (std::string_view& path : paths) path = in.String();
  return paths;
}

}  // namespace

Framing TakeFrame(std::string_view& stream, std::string_view& frame, std::size_t max_bytes) {
  Reader in(stream);
  const auto size = static_cast<std::uint32_t>(in.Int());
  if (size > max_bytes) return Framing::kBadLength;
  frame = in.Take(size);
  if (!in.ok()) return Framing::kPartial;
  stream = in.rest();
  return Framing::kWhole;
}

std::optional<Handshake> ParseHandshake(std::string_view frame) {
  Reader in(frame);
  const std::int32_t version = in.Int();
  const Handshake handshake{in.Long(), in.Int(), in.Long(), in.String(), !in.rest().empty()};
  if (!in.ok() || version != 0) return std::nullopt;
  return handshake;
}

std::optional<Request> ParseRequest(std::string_view frame) {
  Reader in(frame);
  Request request{.xid = in.Int(), .op = {.code = OpCode{in.Int()}}};
  Operation& op = request.op;
  switch (op.code) {
    case OpCode::kExists:
    case OpCode::kGetData:
    case OpCode::kGetChildren:
    case OpCode::kGetChildren2:
      op.path = in.String();
      op.watch = in.Bool();
      break;
    case OpCode::kGetAcl:
    case OpCode::kSync:
    case OpCode::kGetEphemerals:
    case OpCode::kGetAllChildrenNumber:
      op.path = in.String();
      break;
    case OpCode::kAddWatch:
    case OpCode::kCheckWatches:
    case OpCode::kRemoveWatches:
      op.path = in.String();
      op.watch_type = in.Int();
      break;
    case OpCode::kSetAcl:
      op.path = in.String();
      op.acl = ReadAcl(in);
      op.version = in.Int();
      break;
    case OpCode::kMulti:
      request.parts = ReadParts(in, ReadWrite);
      break;
    case OpCode::kMultiRead:
      request.parts = ReadParts(in, ReadLookup);
      break;
    case OpCode::kAuth:
      in.Int();  // A type, which is always zero.
      request.scheme = in.String();
      op.data = in.String();
      break;
    case OpCode::kSetWatches:
    case OpCode::kSetWatches2:
      request.watches = {in.Long(), ReadPaths(in), ReadPaths(in), ReadPaths(in)};
      if (op.code == OpCode::kSetWatches) break;
      request.watches.persistent = ReadPaths(in);
      request.watches.recursive = ReadPaths(in);
      break;
    default:
      ReadWrite(in, op);
  }
  if (!in.ok()) return std::nullopt;
  return request;
}

Error CheckShape(const Operation& op, const Identity& who) {
  if (op.mode < CreateMode::kPersistent || op.mode > CreateMode::kTtlSequential ||
      op.has_ttl() != (op.code == OpCode::kCreateTtl) ||
      (op.has_ttl() && (op.ttl_ms <= 0 || op.ttl_ms > kMaxTtlMs))) {
    return Error::kBadArguments;
  }
  if (!IsValidPath(op.path, op.sequential())) return Error::kBadArguments;
  const bool has_acl = op.creates() || op.code == OpCode::kSetAcl;
  return has_acl && !ResolveAcl(op.acl, who) ? Error::kInvalidAcl : Error::kOk;
}

}  // namespace coordinator
