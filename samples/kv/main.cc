// A replicated, sharded key-value store that speaks the Redis protocol.

#include <gflags/gflags.h>
#include <synod/synod.h>
#include <sys/resource.h>

#include <memory>
#include <string>

#include "kv/database.h"
#include "kv/server.h"
#include "kv/store.h"
#include "kv/sweeper.h"
#include "setup.h"

DEFINE_string(listen, "127.0.0.1:6379", "Where clients connect. They need no password.");
DEFINE_uint32(max_clients, 700, "Further clients are refused.");
DEFINE_uint32(timeout_ms, 10000, "How long a command may take once its turn has come.");

namespace {

using synod::Status;
using synod::StatusCode;

constexpr const char* kUsage =
    "A replicated key-value store that speaks the Redis protocol.\n\n"
    "  synod-kv --id=1 --members=1@127.0.0.1:7001,2@127.0.0.1:7002,3@127.0.0.1:7003 \\\n"
    "           --data_dir=data/1 --groups=16 --listen=127.0.0.1:6381";

// Clients must not take the file descriptors that the log, the database and the peers need.
Status ReserveFiles() {
  constexpr rlim_t kForTheNode = 300;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &files) != 0) getrlimit(RLIMIT_NOFILE, &files);
  if (FLAGS_max_clients + kForTheNode <= files.rlim_cur) return Status::Ok();
  return {StatusCode::kInvalidArgument,
          "--max_clients plus " + std::to_string(kForTheNode) + " exceeds the limit of " +
              std::to_string(files.rlim_cur) + " open files; lower it or raise `ulimit -n`"};
}

synod::Result<std::unique_ptr<synod::PNode>> StartNode(synod::Options options,
                                                       const std::shared_ptr<kv::Agenda>& agenda) {
  const auto database = std::make_shared<kv::Database>(options.data_dir + "/kv");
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
  if (FLAGS_timeout_ms == 0) return {StatusCode::kInvalidArgument, "--timeout_ms must not be 0"};
  if (FLAGS_max_clients == 0) return {StatusCode::kInvalidArgument, "--max_clients must not be 0"};
  if (Status reserved = ReserveFiles(); !reserved.ok()) return reserved;

  // The port comes first, so that a mistake in it leaves no data directory behind.
  auto server = kv::Server::Listen({.address = FLAGS_listen,
                                    .max_clients = FLAGS_max_clients,
                                    .timeout = std::chrono::milliseconds(FLAGS_timeout_ms)});
  if (!server.ok()) return server.status();

  const auto agenda = std::make_shared<kv::Agenda>();
  auto node = StartNode(std::move(options), agenda);
  if (!node.ok()) return node.status();
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return admin.status();
  {
    const kv::Sweeper sweeper(*node.value(), agenda);
    server.value()->Serve(*node.value());
  }
  return node.value()->Stop();
}

}  // namespace

int main(int argc, char** argv) {
  auto options = samples::SetUp(argc, argv, kUsage);
  if (!options.ok()) return samples::Fail(options.status());
  const Status status = Run(std::move(options).value());
  return status.ok() ? 0 : samples::Fail(status);
}
