#include "network/background_lookup.h"

#include <utility>

#include "base/mutex.h"

namespace synod {

struct BackgroundLookup::Shared {
  explicit Shared(Function<void(Result<IpList>)> callback) : done(std::move(callback)) {}

  Mutex mutex;
  Function<void(Result<IpList>)> done SYNOD_GUARDED_BY(mutex);  // Null once abandoned.
};

BackgroundLookup::BackgroundLookup(LookupThreads& threads, HostLookup look_up, std::string host,
                                   Function<void(Result<IpList>)> done)
    : shared_(std::make_shared<Shared>(std::move(done))) {
  threads.Run([shared = shared_, look_up = std::move(look_up), host = std::move(host)] {
    Result<IpList> ips = look_up(host);
    const MutexLock lock(shared->mutex);
    if (shared->done) shared->done(std::move(ips));
  });
}

BackgroundLookup::~BackgroundLookup() {
  const MutexLock lock(shared_->mutex);
  shared_->done = nullptr;
}

}  // namespace synod
