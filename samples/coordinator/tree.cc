#include "coordinator/tree.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "coordinator/path.h"

namespace coordinator {
namespace {

constexpr std::array<std::string_view, 4> kBuiltInPaths{"/", "/zookeeper", "/zookeeper/config",
                                                        "/zookeeper/quota"};
constexpr std::size_t kRecentAcls = 8;

std::shared_ptr<const std::string> DataOf(const Operation& op) {
  return op.data ? std::make_shared<const std::string>(*op.data) : nullptr;
}

bool VersionMatches(const Operation& op, std::uint32_t version) {
  return op.version == kAnyVersion || static_cast<std::uint32_t>(op.version) == version;
}

std::string SequenceSuffix(std::uint32_t number) {
  std::array<char, 16> digits{};
  std::snprintf(digits.data(), digits.size(), "%010d", static_cast<std::int32_t>(number));
  return digits.data();
}

std::size_t BytesOf(std::string_view path, const Node& node) {
  return path.size() + (node.data ? node.data->size() : 0);
}

// Nothing once the request's lists have outgrown what a request could spell out.
std::optional<Acl> AclToStore(const Operation& op, Transaction& txn) {
  Acl acl = ResolveAcl(op.acl, txn.who).value();
  for (const AclEntry& entry : acl) txn.acl_bytes += 12 + entry.scheme.size() + entry.id.size();
  return txn.acl_bytes <= kMaxFrameBytes ? std::optional(std::move(acl)) : std::nullopt;
}

}  // namespace

Tree::Tree() {
  const auto empty = std::make_shared<const std::string>();
  const auto add = [&](std::string_view path, std::int32_t permissions, std::uint32_t children) {
    Load(path, {.data = empty, .creates = 0, .children = children},
         {{permissions, "world", "anyone"}});
  };
  add(kBuiltInPaths[0], kMayDoAll, 1);
  add(kBuiltInPaths[1], kMayDoAll, 2);
  add(kBuiltInPaths[2], kMayRead, 0);
  add(kBuiltInPaths[3], kMayDoAll, 0);
}

std::vector<std::string_view> Tree::EphemeralsOf(SessionId session, std::string_view prefix) const {
  std::vector<std::string_view> paths;
  for (auto next = ephemerals_.lower_bound({session, std::string(prefix)});
       next != ephemerals_.end() && next->first == session && next->second.starts_with(prefix);
       ++next) {
    paths.emplace_back(next->second);
  }
  return paths;
}

std::optional<std::int64_t> Tree::NextDeadline() const {
  return deadlines_.empty() ? std::nullopt : std::optional(deadlines_.begin()->first);
}

Error Tree::Apply(const Operation& op, Transaction& txn) {
  if (op.creates_expiring() && txn.container_grace_ms == 0) return Error::kUnimplemented;
  // The proposing server has checked this too, but a replica trusts no command.
  Error error = CheckShape(op, txn.who);
  if (error != Error::kOk) return error;
  if (op.creates()) {
    error = Create(op, txn);
  } else {
    error = op.code == OpCode::kDelete ? Delete(op, txn) : Update(op, txn);
  }
  txn.wrote = txn.wrote || (error == Error::kOk && op.code != OpCode::kCheck);
  return error;
}

void Tree::ApplyAll(const std::vector<Operation>& ops, Transaction& txn) {
  Writer out(txn.reply);
  undo_.emplace();
  Error error = Error::kOk;
  std::size_t done = 0;
  for (; done < ops.size(); ++done) {
    // Clients know the reply to a container's or a TTL node's creation only by create2's number.
    const bool as_create2 = ops[done].creates() && ops[done].code != OpCode::kCreate;
    out.Int(as_create2 ? OpCode::kCreate2 : ops[done].code).Bool(false).Int(Error::kOk);
    error = Apply(ops[done], txn);
    if (error != Error::kOk) break;
  }
  auto undo = *std::exchange(undo_, std::nullopt);
  if (error != Error::kOk) {
    for (; !undo.empty(); undo.pop_back()) Set(undo.back().first, std::move(undo.back().second));
    txn.reply.clear();
    txn.changes.clear();
    txn.wrote = false;
    for (std::size_t i = 0; i < ops.size(); ++i) {
      const Error own = i < done ? Error::kOk : i == done ? error : Error::kNotTried;
      out.Int(-1).Bool(false).Int(own).Int(own);
    }
  }
  out.Int(-1).Bool(true).Int(-1);
}

void Tree::DeleteEphemerals(Transaction& txn) {
  while (true) {
    const auto next = ephemerals_.lower_bound({txn.session, ""});
    if (next == ephemerals_.end() || next->first != txn.session) return;
    const std::string path = next->second;  // Unlink erases the original.
    Unlink(path, txn);
  }
}

void Tree::DeleteOneExpired(Transaction& txn) {
  if (deadlines_.empty() || deadlines_.begin()->first > txn.time_ms) return;
  const std::string path = deadlines_.begin()->second;  // Unlink erases the original.
  Unlink(path, txn);
  txn.wrote = true;
}

void Tree::Load(std::string_view path, Node node, Acl acl) {
  node.acl = Share(std::move(acl));
  Set(path, std::move(node));
}

Error Tree::Create(const Operation& op, Transaction& txn) {
  const std::string_view parent_path = ParentOf(op.path);
  const Node* found = nodes_.Find(parent_path);
  if (found == nullptr) return Error::kNoNode;
  if (!Permits(*found->acl, txn.who, kMayCreate)) return Error::kNoAuth;
  std::string path(op.path);
  if (op.sequential()) path += SequenceSuffix(found->creates);
  if (nodes_.Find(path) != nullptr) return Error::kNodeExists;
  if (found->owner != 0) return Error::kEphemeralParent;
  std::optional<Acl> acl = AclToStore(op, txn);
  if (!acl) return Error::kInvalidAcl;

  Node parent = *found;
  std::shared_ptr<const Acl> parent_acl = parent.acl;
  ++parent.creates;
  ++parent.children;
  parent.pzxid = txn.zxid;
  Set(parent_path, std::move(parent));

  Node node{.data = DataOf(op), .acl = Share(*std::move(acl))};
  node.czxid = node.mzxid = node.pzxid = txn.zxid;
  node.ctime = node.mtime = txn.time_ms;
  if (op.ephemeral()) node.owner = txn.session;
  if (op.creates_expiring()) {
    node.lifetime = op.container() ? Lifetime::kContainer : Lifetime::kTtl;
    node.ttl_ms = op.container() ? txn.container_grace_ms : op.ttl_ms;
  }
  Writer out(txn.reply);
  out.String(path);
  if (op.code != OpCode::kCreate) WriteStat(out, node);
  txn.changes.push_back({EventType::kCreated, path, node.acl, std::move(parent_acl)});
  Set(path, std::move(node));
  return Error::kOk;
}

Error Tree::Delete(const Operation& op, Transaction& txn) {
  if (std::ranges::count(kBuiltInPaths, op.path) != 0) return Error::kBadArguments;
  const Node* parent = nodes_.Find(ParentOf(op.path));
  if (parent == nullptr) return Error::kNoNode;
  if (!Permits(*parent->acl, txn.who, kMayDelete)) return Error::kNoAuth;
  const Node* node = nodes_.Find(op.path);
  if (node == nullptr) return Error::kNoNode;
  if (!VersionMatches(op, node->version)) return Error::kBadVersion;
  if (node->children != 0) return Error::kNotEmpty;
  Unlink(std::string(op.path), txn);
  return Error::kOk;
}

Error Tree::Update(const Operation& op, Transaction& txn) {
  const bool of_acl = op.code == OpCode::kSetAcl;
  const bool checks = op.code == OpCode::kCheck;
  const Node* found = nodes_.Find(op.path);
  if (found == nullptr) return Error::kNoNode;
  const std::int32_t needed = of_acl ? kMayAdminister : checks ? kMayRead : kMayWrite;
  if (!Permits(*found->acl, txn.who, needed)) return Error::kNoAuth;
  if (!VersionMatches(op, of_acl ? found->aversion : found->version)) return Error::kBadVersion;
  if (checks) return Error::kOk;

  Node node = *found;
  if (of_acl) {
    node.acl = Share(*ResolveAcl(op.acl, txn.who));
    ++node.aversion;
  } else {
    node.data = DataOf(op);
    ++node.version;
    node.mzxid = txn.zxid;
    node.mtime = txn.time_ms;
    txn.changes.push_back({EventType::kDataChanged, std::string(op.path), node.acl});
  }
  Writer out(txn.reply);
  WriteStat(out, node);
  Set(op.path, std::move(node));
  return Error::kOk;
}

void Tree::Unlink(const std::string& path, Transaction& txn) {
  Node parent = *nodes_.Find(ParentOf(path));
  txn.changes.push_back({EventType::kDeleted, path, nodes_.Find(path)->acl, parent.acl});
  --parent.children;
  if (parent.lifetime == Lifetime::kContainer) parent.vacated_ms = txn.time_ms;
  parent.pzxid = txn.zxid;
  Set(ParentOf(path), std::move(parent));
  Set(path, std::nullopt);
}

void Tree::Set(std::string_view path, std::optional<Node> node) {
  const Node* old = nodes_.Find(path);
  if (undo_) undo_->emplace_back(path, old != nullptr ? std::optional(*old) : std::nullopt);
  if (old != nullptr) {
    data_bytes_ -= BytesOf(path, *old);
    if (old->owner != 0) ephemerals_.erase({old->owner, std::string(path)});
    if (const auto deadline = old->Deadline()) deadlines_.erase({*deadline, std::string(path)});
  }
  if (!node) return nodes_.Erase(path);
  data_bytes_ += BytesOf(path, *node);
  if (node->owner != 0) ephemerals_.emplace(node->owner, path);
  if (const auto deadline = node->Deadline()) deadlines_.emplace(*deadline, path);
  nodes_.Put(path, std::move(*node));
}

// Most trees have very few distinct lists.
std::shared_ptr<const Acl> Tree::Share(Acl acl) {
  for (const std::shared_ptr<const Acl>& recent : recent_acls_) {
    if (*recent == acl) return recent;
  }
  if (recent_acls_.size() == kRecentAcls) recent_acls_.erase(recent_acls_.begin());
  return recent_acls_.emplace_back(std::make_shared<const Acl>(std::move(acl)));
}

}  // namespace coordinator
