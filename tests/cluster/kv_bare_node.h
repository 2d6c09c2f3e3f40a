// A node of a KvCluster inside the test's process, with no server and no wake-ups.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "cluster/kv_cluster.h"
#include "kv/commands.h"
#include "kv/placement.h"
#include "kv/store.h"
#include "leveldb/replica.h"
#include "synod/pnode.h"

namespace synod::test {

struct SleepingStore final : kv::Store {
  std::optional<std::chrono::system_clock::time_point> NextWakeUp() const override { return {}; }
};

// Its application version is 0, as that of release 1.0.
struct BareNode {
  BareNode(const KvCluster& cluster, int id) {
    Options options;
    options.node_id = NodeId(id);
    for (int member = 1; member <= cluster.size(); ++member) {
      options.members.push_back(
          {NodeId(member), "127.0.0.1:" + std::to_string(cluster.peer_port(member))});
    }
    options.data_dir = cluster.directory() / std::to_string(id);
    options.group_count = cluster.groups();
    options.segment_bytes = 4 << 20;
    options.disk_reserve_bytes = 1 << 20;
    database = std::make_shared<ldb::Database>(kv::DatabaseOptions(options.data_dir + "/kv"));
    options.RegisterStateMachine(kv::kStoreSmid, [this](GroupId group) {
      auto store = std::make_unique<SleepingStore>();
      ldb::Replica::Bind(*store, database, group);
      return store;
    });
    node = PNode::Start(std::move(options)).value();
  }
  BareNode(const BareNode&) = delete;
  BareNode& operator=(const BareNode&) = delete;

  Status Write(const kv::Request& request) const {
    const std::string record = std::get<kv::Write>(kv::Interpret(request)).record;
    return node
        ->Propose(kv::GroupOfTag(request[1], node->group_count()), kv::kStoreSmid, record,
                  {.timeout = std::chrono::minutes(1)})
        .status();
  }

  std::shared_ptr<ldb::Database> database;
  std::unique_ptr<PNode> node;
};

}  // namespace synod::test
