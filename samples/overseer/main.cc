// One elected worker drains a replicated queue into a search cluster's state.

#include <gflags/gflags.h>

#include <optional>
#include <thread>

#include "overseer/api.h"
#include "overseer/worker.h"
#include "setup.h"
#include "web/program.h"

DEFINE_uint32(batch_size, 1000, "The most messages that one commit takes, from 1 to 1000.");
DEFINE_uint32(batch_wait_ms, 5, "How long the overseer waits for more messages once it has one.");

namespace overseer {
namespace {

constexpr const char* kUsage =
    "An elected worker that serves Solr's Collections API.\n\n"
    "  synod-overseer --id=1 --members=1@127.0.0.1:7001,2@127.0.0.1:7002,3@127.0.0.1:7003 \\\n"
    "                 --data_dir=data/1 --listen=127.0.0.1:8981";

class Overseer final : public web::Application {
 public:
  synod::Status Configure(synod::Options& options) override {
    if (FLAGS_batch_size < 1 || FLAGS_batch_size > 1000) {
      return {synod::StatusCode::kInvalidArgument, "--batch_size must be from 1 to 1000"};
    }
    options.RegisterStateMachine(kSmid, [this](synod::GroupId group) {
      return group == kGroup ? std::make_unique<Machine>(arrivals_, outcomes_) : nullptr;
    });
    return samples::RefuseReplicas(options, "the overseer serves only from its node's own");
  }

  void Start(synod::PNode& node, std::chrono::milliseconds timeout) override {
    api_.emplace(node, outcomes_, timeout);
    const WorkerOptions options{FLAGS_batch_size, std::chrono::milliseconds(FLAGS_batch_wait_ms),
                                timeout};
    worker_ = std::thread([this, &node, options] { Worker(node, arrivals_, options).Run(); });
  }

  void Stop() override {
    arrivals_.Close();
    outcomes_.Close();
    worker_.join();
  }

  web::Response Answer(const web::Request& request) override {
    const web::Clock::time_point start = web::Clock::now();
    Json reply = api_->Answer(request);
    reply["responseHeader"] = {
        {"status", 0}, {"QTime", (web::Clock::now() - start) / std::chrono::milliseconds(1)}};
    return {200, std::move(reply)};
  }

  web::Response Explain(const Refusal& refusal) override {
    return {refusal.code(),
            {{"responseHeader", {{"status", refusal.code()}, {"QTime", 0}}},
             {"error", {{"msg", refusal.what()}, {"code", refusal.code()}}}}};
  }

 private:
  web::EventCount arrivals_;
  web::EventCount outcomes_;
  std::optional<Api> api_;
  std::thread worker_;
};

}  // namespace
}  // namespace overseer

int main(int argc, char** argv) {
  overseer::Overseer application;
  return web::RunProgram(argc, argv, overseer::kUsage, "127.0.0.1:8983", application);
}
