#include "network/background_lookup.h"

#include <mutex>
#include <utility>

namespace synod {

struct BackgroundLookup::Shared {
  std::mutex mutex;
  Function<void(Result<IpList>)> done;  // Null once abandoned.
};

BackgroundLookup::BackgroundLookup(LookupThreads& threads, HostLookup look_up, std::string host,
                                   Function<void(Result<IpList>)> done)
    : shared_(std::make_shared<Shared>()) {
  shared_->done = std::move(done);
  threads.Run([shared = shared_, look_up = std::move(look_up), host = std::move(host)] {
    Result<IpList> ips = look_up(host);
    const std::lock_guard lock(shared->mutex);
    if (shared->done) shared->done(std::move(ips));
  });
}

BackgroundLookup::~BackgroundLookup() {
  const std::lock_guard lock(shared_->mutex);
  shared_->done = nullptr;
}

}  // namespace synod
