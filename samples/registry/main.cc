// A service registry that Nacos's naming clients can use.

#include <gflags/gflags.h>

#include <chrono>
#include <optional>

#include "registry/api.h"
#include "registry/health_checker.h"
#include "web/program.h"

DEFINE_uint32(grace_ms, 60000,
              "How long metadata outlives its instance, and a service everything that it held.");
DEFINE_uint32(cache_ms, 10000, "How often clients that do not long-poll are told to ask again.");

namespace registry {
namespace {

constexpr const char* kUsage =
    "A service registry that serves Nacos's naming routes.\n\n"
    "  synod-registry --id=1 --members=1@127.0.0.1:7001,2@127.0.0.1:7002,3@127.0.0.1:7003 \\\n"
    "                 --data_dir=data/1 --groups=16 --listen=127.0.0.1:8841";

class Registry final : public web::Application {
 public:
  synod::Status Configure(synod::Options& options) override {
    if (FLAGS_cache_ms == 0)
      return {synod::StatusCode::kInvalidArgument, "--cache_ms must not be 0"};
    options.application_version = kApplicationVersion;
    RegisterProcessors(options, changes_);
    return synod::Status::Ok();
  }

  void Start(synod::PNode& node, std::chrono::milliseconds timeout) override {
    node_ = &node;
    timeout_ = timeout;
    reader_.emplace(node, changes_);
    restore_check_.emplace(node, *reader_);
    lookout_.emplace(node, changes_);
    health_checker_.emplace(node, *restore_check_, std::chrono::milliseconds(FLAGS_grace_ms));
  }

  void Stop() override {
    for (web::EventCount& events : changes_.all()) events.Close();
    health_checker_.reset();
    lookout_->Stop();
  }

  web::Response Answer(const web::Request& request) override {
    return {200, Route({*node_, changes_, *reader_, *restore_check_, *lookout_, timeout_,
                        std::chrono::milliseconds(FLAGS_cache_ms), request})};
  }

  bool TakesCredentialsAsParameters() const override { return true; }

  web::Response Explain(const Refusal& refusal) override {
    return {refusal.code(), std::string(refusal.what()) + '\n'};
  }

 private:
  ServiceChanges changes_;
  std::optional<ShardReader> reader_;
  std::optional<RestoreCheck> restore_check_;
  std::optional<Lookout> lookout_;
  synod::PNode* node_ = nullptr;
  std::chrono::milliseconds timeout_{};
  std::optional<HealthChecker> health_checker_;
};

}  // namespace
}  // namespace registry

int main(int argc, char** argv) {
  registry::Registry application;
  return web::RunProgram(argc, argv, registry::kUsage, "127.0.0.1:8848", application);
}
