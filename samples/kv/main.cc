// A replicated, sharded key-value store that speaks the Redis protocol.

#include <synod/synod.h>

#include <memory>
#include <string>

#include "kv/database.h"
#include "kv/rebuilder.h"
#include "kv/server.h"
#include "kv/store.h"
#include "kv/sweeper.h"
#include "setup.h"

namespace {

using synod::Status;

constexpr const char* kUsage =
    "A replicated key-value store that speaks the Redis protocol.\n\n"
    "  synod-kv --id=1 --members=1@127.0.0.1:7001,2@127.0.0.1:7002,3@127.0.0.1:7003 \\\n"
    "           --data_dir=data/1 --groups=16 --listen=127.0.0.1:6381";

synod::Result<std::unique_ptr<synod::PNode>> StartNode(
    synod::Options options, const std::shared_ptr<kv::Database>& database,
    const std::shared_ptr<kv::Agenda>& agenda) {
  options.RegisterStateMachine(
      kv::kStoreSmid, [database, agenda, groups = options.group_count](synod::GroupId group) {
        return std::make_unique<kv::Store>(database, agenda, group, groups);
      });
  auto node = synod::PNode::Start(std::move(options));
  if (!node.ok()) return node;
  // Only now has the node claimed the directory.
  if (Status opened = database->Open(); !opened.ok()) return opened;
  return node;
}

Status Run(synod::Options options) {
  const auto port = samples::ClientPortFromFlags();
  if (!port.ok()) return port.status();

  // The port comes first, so that a mistake in it leaves no data directory behind.
  auto server = kv::Server::Listen(port.value());
  if (!server.ok()) return server.status();

  const std::shared_ptr<synod::Logger> logger = options.logger;
  const auto database = std::make_shared<kv::Database>(options.data_dir + "/kv", nullptr, logger);
  const auto agenda = std::make_shared<kv::Agenda>();
  auto node = StartNode(std::move(options), database, agenda);
  if (!node.ok()) return node.status();
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return admin.status();
  {
    const kv::Sweeper sweeper(*node.value(), agenda);
    const kv::Rebuilder rebuilder(*node.value(), database, logger);
    server.value()->Serve(*node.value());
  }
  return node.value()->Stop();
}

}  // namespace

int main(int argc, char** argv) {
  samples::SetDefaultListen("127.0.0.1:6379");
  auto options = samples::SetUp(argc, argv, kUsage);
  if (!options.ok()) return samples::Fail(options.status());
  const Status status = Run(std::move(options).value());
  return status.ok() ? 0 : samples::Fail(status);
}
