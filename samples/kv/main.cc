// A replicated, sharded key-value store that speaks the Redis protocol.

#include <gflags/gflags.h>
#include <malloc.h>
#include <synod/synod.h>

#include <chrono>
#include <utility>

#include "kv/record.h"
#include "kv/server.h"
#include "kv/store.h"
#include "setup.h"

DEFINE_bool(order_per_group, false,
            "A connection's commands keep their order only within each group, as in Redis Cluster. "
            "A pipeline then batches its writes to many groups.");

namespace {

using synod::Status;

constexpr const char* kUsage =
    "A replicated key-value store that speaks the Redis protocol.\n\n"
    "  synod-kv --id=1 --members=1@127.0.0.1:7001,2@127.0.0.1:7002,3@127.0.0.1:7003 \\\n"
    "           --data_dir=data/1 --groups=16 --listen=127.0.0.1:6381";

// By default redis-py gives up after 5 s without a reply, and sends its commands again.
constexpr std::chrono::seconds kDefaultTimeout{4};

// glibc would soon keep freed blocks of up to 32 MiB in each thread's arena. With large values that
// doubles the resident memory, which the budgets could then not bound.
void ReturnLargeBlocksToTheSystem() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 4 << 20);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  mallopt(M_TRIM_THRESHOLD, 8 << 20);  // NOLINT(concurrency-mt-unsafe)
#endif
}

Status Run(synod::Options options) {
  const auto port = samples::ClientPortFromFlags();
  if (!port.ok()) return port.status();

  // The port comes first, so that a mistake in it leaves no data directory behind.
  const kv::Order order = FLAGS_order_per_group ? kv::Order::kGroup : kv::Order::kConnection;
  auto server = kv::Server::Listen({port.value(), options.insecure_network, order});
  if (!server.ok()) return server.status();

  options.application_version = kv::kApplicationVersion;
  kv::RegisterStore(options);
  auto node = synod::PNode::Start(std::move(options));
  if (!node.ok()) return node.status();
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return admin.status();
  server.value()->Serve(*node.value());
  return node.value()->Stop();
}

}  // namespace

int main(int argc, char** argv) {
  ReturnLargeBlocksToTheSystem();
  samples::SetDefaultListen("127.0.0.1:6379");
  samples::SetDefaultTimeout(kDefaultTimeout);
  auto options = samples::SetUp(argc, argv, kUsage);
  if (!options.ok()) return samples::Fail(options.status());
  const Status status = Run(std::move(options).value());
  return status.ok() ? 0 : samples::Fail(status);
}
