// The state as a snapshot and as a digest. README.md gives the bytes.
#include <algorithm>
#include <utility>

#include "coordinator/path.h"
#include "coordinator/state.h"

namespace coordinator {
namespace {

using synod::Status;

// A later one is written only once the state needs it, so release 1.0 reads all that it can.
constexpr std::int32_t kFirstSnapshotVersion = 1;
constexpr std::int32_t kSnapshotVersionWithCluster = 2;
constexpr std::int32_t kSnapshotVersionWithLifetimes = 3;
constexpr std::uint64_t kDigestVersion = 1;
constexpr std::string_view kSessionsPart = "sessions";
constexpr std::string_view kNodesPart = "nodes";
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;

Status Damaged(const std::string& what) {
  return {synod::StatusCode::kCorruption, "the coordinator's snapshot " + what};
}

std::int32_t SnapshotVersionOf(const State& state) {
  if (state.allows_expiring_nodes) return kSnapshotVersionWithLifetimes;
  return state.cluster != 0 ? kSnapshotVersionWithCluster : kFirstSnapshotVersion;
}

std::string EncodeSessions(const State& state) {
  std::string bytes;
  Writer out(bytes);
  const std::int32_t version = SnapshotVersionOf(state);
  out.Int(version);
  out.Long(state.zxid).Long(state.last_session).Long(state.last_epoch);
  out.Long(static_cast<std::int64_t>(state.tree.nodes().size())).Int(state.sessions.size());
  for (const auto& [id, session] : state.sessions) {
    out.Long(id).Raw(session.password).Int(session.timeout_ms).Long(session.epoch);
    out.Long(session.next_sequence).Long(session.renewals);
  }
  if (version >= kSnapshotVersionWithCluster) out.Long(static_cast<std::int64_t>(state.cluster));
  return bytes;
}

void WriteNode(Writer& out, const Node& node, std::int32_t version) {
  out.Buffer(node.data.get());
  WriteAcl(out, *node.acl);
  out.Long(node.czxid).Long(node.mzxid).Long(node.pzxid).Long(node.ctime).Long(node.mtime);
  out.Long(node.owner).Int(node.version).Int(node.aversion);
  out.Int(node.creates).Int(node.children);
  if (version < kSnapshotVersionWithLifetimes) return;
  out.Byte(static_cast<std::uint8_t>(node.lifetime));
  if (node.lifetime != Lifetime::kUnlimited) out.Long(node.ttl_ms).Long(node.vacated_ms);
}

Status DigestNodes(const NodeTable::Frozen& pages, std::int32_t version,
                   synod::DigestWriter& digest) {
  std::string bytes;
  Writer out(bytes);
  for (const auto& page : pages) {
    for (const NodeTable::Entry& entry : *page) {
      bytes.clear();
      WriteNode(out, entry.node, version);
      if (Status added = digest.Add(entry.Path(), bytes); !added.ok()) return added;
    }
  }
  return Status::Ok();
}

// In blocks, so that neither side holds more than one beside the tree.
Status WriteNodes(const NodeTable::Frozen& pages, std::int32_t version,
                  synod::SnapshotWriter& snapshot) {
  std::string block;
  Writer out(block);
  const auto flush = [&] {
    std::string framed;
    Writer(framed).String(block);
    block.clear();
    return snapshot.Append(kNodesPart, framed);
  };
  for (const auto& page : pages) {
    for (const NodeTable::Entry& entry : *page) {
      if (block.size() >= kBlockBytes) {
        if (Status written = flush(); !written.ok()) return written;
      }
      WriteNode(out.String(entry.Path()), entry.node, version);
    }
  }
  return flush();
}

// It fails `in` unless the node's deadline can be computed.
void ReadLifetime(Reader& in, Node& node) {
  node.lifetime = Lifetime{in.Byte()};
  if (node.lifetime == Lifetime::kUnlimited) return;
  node.ttl_ms = in.Long();
  node.vacated_ms = in.Long();
  if (node.lifetime > Lifetime::kTtl || node.ttl_ms <= 0 || node.ttl_ms > kMaxTtlMs ||
      std::max(node.mtime, node.vacated_ms) > INT64_MAX - kMaxTtlMs) {
    in.Fail();
  }
}

// A parent always comes before its children.
bool LoadNode(Reader& in, std::int32_t version, Tree& tree) {
  const std::string_view path = in.String();
  Node node;
  if (const auto data = in.Buffer()) node.data = std::make_shared<const std::string>(*data);
  Acl acl = ReadAcl(in);
  for (std::int64_t* field :
       {&node.czxid, &node.mzxid, &node.pzxid, &node.ctime, &node.mtime, &node.owner}) {
    *field = in.Long();
  }
  for (std::uint32_t* field : {&node.version, &node.aversion, &node.creates, &node.children}) {
    *field = static_cast<std::uint32_t>(in.Int());
  }
  if (version >= kSnapshotVersionWithLifetimes) ReadLifetime(in, node);
  if (!in.ok() || !IsValidPath(path) || tree.nodes().Find(ParentOf(path)) == nullptr) return false;
  tree.Load(path, std::move(node), std::move(acl));
  return true;
}

Status LoadNodes(synod::SnapshotReader& snapshot, std::int32_t version, Tree& tree) {
  for (std::uint64_t offset = 0;;) {
    const synod::Result<std::string> length = snapshot.Read(kNodesPart, offset, 4);
    if (!length.ok() || length.value().empty()) return length.status();
    const auto size = static_cast<std::uint32_t>(Reader(length.value()).Int());
    const synod::Result<std::string> block = snapshot.Read(kNodesPart, offset + 4, size);
    if (!block.ok()) return block.status();
    if (size == 0 || block.value().size() != size) return Damaged("ends within a block");
    for (Reader in(block.value()); !in.rest().empty();) {
      if (!LoadNode(in, version, tree)) return Damaged("has a malformed node");
    }
    offset += std::uint64_t{4} + size;
  }
}

}  // namespace

synod::Snapshot Freeze(State& state) {
  return synod::Snapshot([version = SnapshotVersionOf(state), sessions = EncodeSessions(state),
                          pages = state.tree.Freeze()](synod::SnapshotWriter& out) {
    const Status written = out.Append(kSessionsPart, sessions);
    return written.ok() ? WriteNodes(pages, version, out) : written;
  });
}

synod::Digest FreezeDigest(State& state) {
  return {kDigestVersion, [version = SnapshotVersionOf(state), sessions = EncodeSessions(state),
                           pages = state.tree.Freeze()](synod::DigestWriter& out) {
            const Status added = out.Add(kSessionsPart, sessions);
            return added.ok() ? DigestNodes(pages, version, out) : added;
          }};
}

synod::Result<State> LoadState(synod::SnapshotReader& in) {
  const synod::Result<std::string> bytes = in.ReadAll(kSessionsPart);
  if (!bytes.ok()) return bytes.status();
  Reader head(bytes.value());
  const std::int32_t version = head.Int();
  if (version < kFirstSnapshotVersion || version > kSnapshotVersionWithLifetimes) {
    return Damaged("has version " + std::to_string(version) + ", which this release cannot read");
  }
  State state{head.Long(), head.Long(), head.Long(), {}, {}};
  const auto nodes = static_cast<std::size_t>(head.Long());
  for (std::size_t left = head.Count(52); left > 0; --left) {
    const SessionId id = head.Long();
    state.sessions[id] = {std::string(head.Take(kPasswordBytes)), head.Int(), head.Long(),
                          head.Long(), head.Long()};
  }
  if (version >= kSnapshotVersionWithCluster) {
    state.cluster = static_cast<std::uint64_t>(head.Long());
  }
  state.allows_expiring_nodes = version >= kSnapshotVersionWithLifetimes;
  if (!head.ok() || !head.rest().empty()) return Damaged("has malformed sessions");
  if (Status loaded = LoadNodes(in, version, state.tree); !loaded.ok()) return loaded;
  if (state.tree.nodes().size() != nodes) return Damaged("has the wrong number of nodes");
  return state;
}

}  // namespace coordinator
