#include "network/background_lookup.h"

#include <pthread.h>

#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/text.h"

namespace synod {

struct BackgroundLookup::Shared {
  std::mutex mutex;
  Function<void(Result<IpList>)> done;  // Null once abandoned.
};

BackgroundLookup::BackgroundLookup(HostLookup look_up, std::string host,
                                   Function<void(Result<IpList>)> done)
    : shared_(std::make_shared<Shared>()) {
  shared_->done = std::move(done);
  try {
    std::thread([shared = shared_, look_up = std::move(look_up), host = std::move(host)] {
      pthread_setname_np(pthread_self(), "synod-lookup");
      Result<IpList> ips = look_up(host);
      const std::lock_guard lock(shared->mutex);
      if (shared->done) shared->done(std::move(ips));
    }).detach();
  } catch (const std::system_error& error) {
    shared_->done(Error(StatusCode::kIoError, "cannot start a lookup thread: ", error.what()));
  }
}

BackgroundLookup::~BackgroundLookup() {
  const std::lock_guard lock(shared_->mutex);
  shared_->done = nullptr;
}

}  // namespace synod
