#include <algorithm>
#include <vector>

#include "ascii.h"
#include "coordinator/path.h"
#include "coordinator/processors.h"

namespace coordinator {
namespace {

constexpr std::size_t kUnsentBytesThatPause = std::size_t{1} << 20;
constexpr std::size_t kMaxMultiReadBytes = std::size_t{16} << 20;
constexpr std::int32_t kSyncConnected = 3;

// The watches that checkWatches and removeWatches mean by a type. None if it is unknown.
std::vector<WatchKind> KindsOfType(std::int32_t type) {
  using enum WatchKind;
  switch (type) {
    case 1:
      return {kChildren};
    case 2:
      return {kData};
    case 3:
      return {kChildren, kData, kPersistent, kRecursive};
    case 4:
      return {kPersistent};
    case 5:
      return {kRecursive};
    default:
      return {};
  }
}

void WriteStrings(Writer& out, const std::vector<std::string_view>& strings) {
  out.Int(strings.size());
  for (const std::string_view text : strings) out.String(text);
}

// Schemes and names, without the digests' hashes.
void WriteIdentity(Writer& out, const Identity& who) {
  out.Int(1 + who.digests.size()).String("ip").String(who.address);
  for (const std::string_view id : who.digests) {
    out.String("digest").String(id.substr(0, id.find(':')));
  }
}

void CountReply(Traffic& traffic, Clock::duration latency) {
  traffic.min_latency = traffic.answered == 0 ? latency : std::min(traffic.min_latency, latency);
  traffic.max_latency = std::max(traffic.max_latency, latency);
  traffic.total_latency += latency;
  ++traffic.answered;
  --traffic.outstanding;
}

}  // namespace

bool FinalProcessor::has_room() const {
  return !link_.outbox->ended() && link_.outbox->size() < kUnsentBytesThatPause;
}

void FinalProcessor::Answer(const Call& call) {
  if (call.kind == Call::Kind::kDecided) return Reply(call, call.error, {});
  // The reads ahead of a write are answered in one step, and a list of children has any length.
  if (link_.outbox->size() > link_.host.policy.memory_bytes / 2) {
    link_.host.logger.Log(synod::LogLevel::kWarning,
                          "closing a connection from " + link_.who->address +
                              ": its unread replies take half of synod.clientMemoryMb");
    link_.outbox->Discard();
  }
  if (link_.outbox->ended()) return Reply(call, Error::kConnectionLoss, {});
  std::string body;
  const Error error = Serve(ParseRequest(call.frame).value(), *call.who, body);
  Reply(call, error, body);
}

void FinalProcessor::Reply(const Call& call, Error error, std::string_view body) {
  Send(call.xid, link_.host.state.zxid, error, error == Error::kOk ? body : std::string_view());
  if (call.last) link_.outbox->End();
  link_.pending_bytes -= call.bytes();
  link_.host.pending_bytes -= call.bytes();
  --link_.pending_calls;
  CountReply(link_.host.traffic, link_.host.now - call.arrived);
}

void FinalProcessor::Pong(std::int32_t xid) { Send(xid, link_.host.state.zxid, Error::kOk, {}); }

void FinalProcessor::Notify(EventType type, std::string_view path, const Acl& acl) {
  if (Permits(acl, *link_.who, kMayRead)) SendEvent(type, path);
}

void FinalProcessor::SendEvent(EventType type, std::string_view path) {
  std::string body;
  Writer(body).Int(type).Int(kSyncConnected).String(path);
  Send(kEventXid, -1, Error::kOk, body);
}

Error FinalProcessor::Serve(const Request& request, const Identity& who, std::string& body) {
  const Operation& op = request.op;
  Writer out(body);
  switch (op.code) {
    case OpCode::kSetWatches:
    case OpCode::kSetWatches2:
      Rewatch(request.watches);
      return Error::kOk;
    case OpCode::kAddWatch:
      out.Int(Error::kOk);
      return AddWatch(op);
    case OpCode::kCheckWatches:
    case OpCode::kRemoveWatches:
      return FindWatches(op);
    case OpCode::kMultiRead:
      return ReadAll(request.parts, who, body);
    case OpCode::kGetEphemerals: {
      const std::string_view trimmed = samples::Trim(op.path, " ");
      const std::string_view prefix = trimmed.empty() || trimmed == "/" ? "" : op.path;
      WriteStrings(out, link_.host.state.tree.EphemeralsOf(link_.session, prefix));
      return Error::kOk;
    }
    case OpCode::kWhoAmI:
      WriteIdentity(out, who);
      return Error::kOk;
    default:
      return Read(op, who, out);
  }
}

// The watch is set in the same step as the reply is written, so its event follows that reply.
Error FinalProcessor::Read(const Operation& op, const Identity& who, Writer& out) {
  const NodeTable& nodes = link_.host.state.tree.nodes();
  const Node* node = nodes.Find(op.path);
  if (node == nullptr) {
    if (op.code == OpCode::kExists && op.watch) Watch(WatchKind::kData, op.path);
    return Error::kNoNode;
  }

  if (op.code == OpCode::kGetAcl) {
    if (!Permits(*node->acl, who, kMayRead | kMayAdminister)) return Error::kNoAuth;
    WriteAcl(out,
             Permits(*node->acl, who, kMayAdminister) ? *node->acl : WithoutHashes(*node->acl));
  } else {
    if (!Permits(*node->acl, who, kMayRead)) return Error::kNoAuth;
    const bool of_children = op.code == OpCode::kGetChildren || op.code == OpCode::kGetChildren2;
    if (op.watch) Watch(of_children ? WatchKind::kChildren : WatchKind::kData, op.path);
    if (op.code == OpCode::kGetData) out.Buffer(node->data.get());
    if (of_children) WriteStrings(out, nodes.ChildrenOf(op.path));
    if (op.code == OpCode::kGetAllChildrenNumber) out.Int(nodes.CountDescendants(op.path));
  }
  if (op.code != OpCode::kGetChildren && op.code != OpCode::kGetAllChildrenNumber) {
    WriteStat(out, *node);
  }
  return Error::kOk;
}

// All parts see the same tree, and each succeeds or fails by itself.
Error FinalProcessor::ReadAll(const std::vector<Operation>& ops, const Identity& who,
                              std::string& body) {
  Writer out(body);
  for (const Operation& op : ops) {
    const std::size_t start = body.size();
    out.Int(op.code).Bool(false).Int(Error::kOk);
    const Error error = IsValidPath(op.path) ? Read(op, who, out) : Error::kBadArguments;
    if (error != Error::kOk) {
      body.resize(start);
      out.Int(-1).Bool(false).Int(error).Int(error);
    }
    if (body.size() > kMaxMultiReadBytes) {
      link_.host.logger.Log(synod::LogLevel::kWarning,
                            "refusing a multiRead of " + who.address + ": its reply is above " +
                                std::to_string(kMaxMultiReadBytes >> 20) + " MiB");
      return Error::kBadArguments;
    }
  }
  out.Int(-1).Bool(true).Int(-1);
  return Error::kOk;
}

// It needs neither a node nor a right. Each event is checked instead.
Error FinalProcessor::AddWatch(const Operation& op) {
  if (op.watch_type != 0 && op.watch_type != 1) return Error::kBadArguments;
  Watch(op.watch_type == 0 ? WatchKind::kPersistent : WatchKind::kRecursive, op.path);
  return Error::kOk;
}

// For checkWatches and removeWatches. Only the second removes what it finds.
Error FinalProcessor::FindWatches(const Operation& op) {
  const std::vector<WatchKind> kinds = KindsOfType(op.watch_type);
  if (kinds.empty()) return Error::kBadArguments;
  Watches& watches = link_.host.watches;
  bool found = false;
  for (const WatchKind kind : kinds) {
    found = found || watches.Has(link_.epoch, kind, op.path);
    if (op.code == OpCode::kRemoveWatches) watches.Remove(link_.epoch, kind, op.path);
  }
  return found ? Error::kOk : Error::kNoWatcher;
}

// Reports what the client missed between two connections, and sets the other watches again. The
// client may name any path and zxid, so these events need the right to read too. That a node is
// gone is no secret: any read says so.
void FinalProcessor::Rewatch(const FormerWatches& former) {
  const NodeTable& nodes = link_.host.state.tree.nodes();
  const auto review = [&](std::string_view path, WatchKind kind, Zxid Node::* last_change,
                          EventType changed) {
    if (!IsValidPath(path)) return;
    const Node* node = nodes.Find(path);
    if (node == nullptr) return SendEvent(EventType::kDeleted, path);
    node->*last_change > former.zxid ? Notify(changed, path, *node->acl) : Watch(kind, path);
  };
  for (const std::string_view path : former.data) {
    review(path, WatchKind::kData, &Node::mzxid, EventType::kDataChanged);
  }
  for (const std::string_view path : former.exist) {
    if (!IsValidPath(path)) continue;
    const Node* node = nodes.Find(path);
    node != nullptr ? Notify(EventType::kCreated, path, *node->acl) : Watch(WatchKind::kData, path);
  }
  for (const std::string_view path : former.children) {
    review(path, WatchKind::kChildren, &Node::pzxid, EventType::kChildrenChanged);
  }

  // As in ZooKeeper, what these have missed is not reported.
  for (const std::string_view path : former.persistent) {
    if (IsValidPath(path)) Watch(WatchKind::kPersistent, path);
  }
  for (const std::string_view path : former.recursive) {
    if (IsValidPath(path)) Watch(WatchKind::kRecursive, path);
  }
}

void FinalProcessor::Watch(WatchKind kind, std::string_view path) {
  if (link_.outbox->ended() || link_.host.watches.Add(link_.epoch, kind, path)) return;
  link_.host.logger.Log(synod::LogLevel::kWarning,
                        "closing a connection: its watches take more than " +
                            std::to_string(Watches::kMaxBytesPerConnection >> 20) + " MiB");
  link_.outbox->End();
}

void FinalProcessor::Send(std::int32_t xid, Zxid zxid, Error error, std::string_view body) {
  header_.clear();
  Writer(header_).Int(xid).Long(zxid).Int(error);
  link_.outbox->AddFrame(header_, body);
  ++link_.host.traffic.sent;
}

}  // namespace coordinator
