// A replicated, sharded key-value store that speaks the Redis protocol.

#include <malloc.h>
#include <synod/synod.h>

#include <memory>
#include <optional>
#include <string>
#include <system_error>

#include "kv/database.h"
#include "kv/disk.h"
#include "kv/rebuilder.h"
#include "kv/record.h"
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

// glibc would soon keep freed blocks of up to 32 MiB in each thread's arena. With large values that
// doubles the resident memory, which the budgets could then not bound.
void ReturnLargeBlocksToTheSystem() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 4 << 20);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  mallopt(M_TRIM_THRESHOLD, 8 << 20);  // NOLINT(concurrency-mt-unsafe)
#endif
}

// `start` constructs something that starts a thread.
template <typename Start>
Status StartThread(const std::string& name, Start start) {
  try {
    start();
    return Status::Ok();
  } catch (const std::system_error& error) {
    return {synod::StatusCode::kIoError,
            "cannot start the " + name + " thread: " + error.what() +
                "; raise the limit on threads (`ulimit -u`, or the cgroup's pids.max)"};
  }
}

synod::Result<std::unique_ptr<synod::PNode>> StartNode(
    synod::Options options, const std::shared_ptr<kv::Database>& database,
    const std::shared_ptr<kv::Agenda>& agenda) {
  options.application_version = kv::kApplicationVersion;
  options.RegisterStateMachine(kv::kStoreSmid, [database, agenda](synod::GroupId group) {
    return std::make_unique<kv::Store>(database, agenda, group);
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
  auto server = kv::Server::Listen({port.value(), options.insecure_network});
  if (!server.ok()) return server.status();
  Status started = StartThread("compaction", kv::StartCompactionThread);
  if (!started.ok()) return started;

  const std::shared_ptr<synod::Logger> logger = options.logger;
  const auto database = std::make_shared<kv::Database>(options.data_dir + "/kv", nullptr, logger);
  const auto agenda = std::make_shared<kv::Agenda>();
  auto node = StartNode(std::move(options), database, agenda);
  if (!node.ok()) return node.status();
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return admin.status();
  {
    std::optional<kv::Sweeper> sweeper;
    started = StartThread("sweeper", [&] { sweeper.emplace(*node.value(), agenda); });
    if (!started.ok()) return started;
    std::optional<kv::Rebuilder> rebuilder;
    started = StartThread("rebuilder", [&] { rebuilder.emplace(*node.value(), database, logger); });
    if (!started.ok()) return started;
    server.value()->Serve(*node.value());
  }
  return node.value()->Stop();
}

}  // namespace

int main(int argc, char** argv) {
  ReturnLargeBlocksToTheSystem();
  samples::SetDefaultListen("127.0.0.1:6379");
  auto options = samples::SetUp(argc, argv, kUsage);
  if (!options.ok()) return samples::Fail(options.status());
  const Status status = Run(std::move(options).value());
  return status.ok() ? 0 : samples::Fail(status);
}
