#pragma once

#include <memory>
#include <string>

#include "network/lookup_threads.h"
#include "network/tcp_tuning.h"
#include "synod/function.h"

namespace synod {

// Looks a host name up on another thread. A lookup cannot be interrupted, so destroying this
// object abandons it instead of waiting for it. Asio's resolver would wait, and would let
// one slow name hold up all others.
class BackgroundLookup {
 public:
  // `done` runs at most once, on any thread, and never after the destructor has returned.
  BackgroundLookup(LookupThreads& threads, HostLookup look_up, std::string host,
                   Function<void(Result<IpList>)> done);
  ~BackgroundLookup();

  BackgroundLookup(const BackgroundLookup&) = delete;
  BackgroundLookup& operator=(const BackgroundLookup&) = delete;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace synod
