// One server, without its sockets. The sockets' thread and Synod's meet here, under one lock.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "coordinator/clients.h"
#include "coordinator/cluster.h"
#include "coordinator/expiry.h"

namespace coordinator {

// It must outlive the callbacks of its proposals.
class Service {
 public:
  Service(Cluster& cluster, synod::Logger& logger, Timeouts timeouts, milliseconds tick,
          ClientPolicy policy = {});

  // For the sockets, all from one thread. Once `wake` has been called, which must only schedule
  // it, call Exchange. Call it too after each read and write, with `can_send` if none is under way.
  ClientId Open(std::string address, std::function<void()> wake);
  Turn Exchange(ClientId id, std::string_view input, bool can_send);
  void Close(ClientId id);

  // Renews and expires sessions. That thread calls it once a period.
  void Tick();
  milliseconds period() const { return period_; }

  // For the state machine.
  synod::Result<std::string> Execute(std::string_view command, Stamp stamp);
  std::optional<std::int64_t> NextWakeUp();  // In ms since 1970, like a Stamp's time.
  void WakeUp(std::int64_t time_ms);
  synod::Snapshot TakeSnapshot();
  synod::Digest TakeDigest();
  synod::Status Restore(synod::SnapshotReader& in);

  // Begins again with `state`. The commands that follow may be old ones, or may come after a gap,
  // so every connection ends. Its client recovers replies and events by connecting again.
  void Reset(State state = {});

  // For any thread.
  void HangUp();
  void HoldHandshakes(bool held);
  std::uint64_t RecordedCluster();

 private:
  std::unique_lock<std::mutex> Lock();
  void UnlockAndCall(std::unique_lock<std::mutex> lock);
  void OnRefreshed();

  Cluster& cluster_;
  const milliseconds period_;

  std::mutex mutex_;
  Host host_;
  Renewer renewer_{host_};
  Reaper reaper_{host_, 2 * period_};
  Clients clients_;
};

}  // namespace coordinator
