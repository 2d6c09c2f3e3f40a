#include "compactor.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "pause.h"

namespace synod::ldb {
namespace {

constexpr std::chrono::seconds kCompactionInterval{1};

// A compaction that fails has the database opened anew, which holds up every group.
constexpr std::chrono::seconds kCompactionRetryPause{30};

// Compactions take no more than one part in so many of the time.
constexpr int kCompactionShare = 10;

}  // namespace

Compactor::Compactor(std::shared_ptr<Database> database)
    : database_(std::move(database)), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Compactor::Run(const std::stop_token& stop) {
  for (std::chrono::nanoseconds pause = kCompactionInterval; Pause(stop, pause);) {
    const auto began = std::chrono::steady_clock::now();
    const bool ok = database_->ReclaimSpace().ok();
    pause = std::max<std::chrono::nanoseconds>(
        ok ? kCompactionInterval : kCompactionRetryPause,
        (kCompactionShare - 1) * (std::chrono::steady_clock::now() - began));
  }
}

}  // namespace synod::ldb
