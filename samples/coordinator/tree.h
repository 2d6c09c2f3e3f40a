// The tree and the rules for changing it. Deterministic, and not thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "coordinator/node_table.h"
#include "coordinator/request.h"

namespace coordinator {

// A change to one node, for its watchers and those of its parent.
struct Change {
  EventType type;
  std::string path;

  // As of the change. A watcher hears of it only if the list lets it read.
  std::shared_ptr<const Acl> acl;
  std::shared_ptr<const Acl> parent_acl{};  // Null if only the data has changed.
};

// One request's work on the tree. All of it has one zxid.
struct Transaction {
  const Identity& who;
  SessionId session = 0;
  Zxid zxid = 0;
  std::int64_t time_ms = 0;
  std::int32_t container_grace_ms = 0;  // See Batch.

  std::string reply{};  // The body.
  std::vector<Change> changes{};
  bool wrote = false;
  std::size_t acl_bytes = 0;  // With "auth" expanded.
};

class Tree {
 public:
  // With /zookeeper and its two children.
  Tree();

  const NodeTable& nodes() const { return nodes_; }
  std::size_t ephemeral_count() const { return ephemerals_.size(); }
  std::size_t data_bytes() const { return data_bytes_; }  // Of paths and data.

  // The session's ephemeral nodes whose paths begin with `prefix`.
  std::vector<std::string_view> EphemeralsOf(SessionId session, std::string_view prefix) const;

  // The earliest time at which a container or a TTL node is to be removed.
  std::optional<std::int64_t> NextDeadline() const;

  // A create, delete, setData, setACL or check. After an error nothing has changed.
  Error Apply(const Operation& op, Transaction& txn);

  // Applies all of them or none. The reply says which.
  void ApplyAll(const std::vector<Operation>& ops, Transaction& txn);

  void DeleteEphemerals(Transaction& txn);

  // Removes the node with the earliest deadline, if that has come.
  void DeleteOneExpired(Transaction& txn);

  // For snapshots.
  NodeTable::Frozen Freeze() { return nodes_.Freeze(); }
  void Load(std::string_view path, Node node, Acl acl);

 private:
  Error Create(const Operation& op, Transaction& txn);
  Error Delete(const Operation& op, Transaction& txn);
  Error Update(const Operation& op, Transaction& txn);
  void Unlink(const std::string& path, Transaction& txn);

  // Every change goes through here. Nothing removes the node.
  void Set(std::string_view path, std::optional<Node> node);
  std::shared_ptr<const Acl> Share(Acl acl);

  NodeTable nodes_;
  std::set<std::pair<SessionId, std::string>> ephemerals_;
  std::set<std::pair<std::int64_t, std::string>> deadlines_;
  std::size_t data_bytes_ = 0;
  std::vector<std::shared_ptr<const Acl>> recent_acls_;

  // What Set has replaced, while a multi runs.
  std::optional<std::vector<std::pair<std::string, std::optional<Node>>>> undo_;
};

}  // namespace coordinator
