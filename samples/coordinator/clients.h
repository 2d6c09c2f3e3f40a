// This server's connections, from their first byte to their chain of processors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/cluster.h"
#include "coordinator/expiry.h"
#include "coordinator/processors.h"

namespace coordinator {

using ClientId = std::uint64_t;

// The bounds of a session's timeout.
struct Timeouts {
  milliseconds min{};
  milliseconds max{};
};

// What a socket should do next.
struct Turn {
  std::string output{};
  bool wants_input = false;
  bool ended = false;    // Close it after this output.
  bool dropped = false;  // Close it now, and free the output that it holds.
};

class Clients final : public Audience {
 public:
  Clients(Host& host, Renewer& renewer, Timeouts timeouts)
      : host_(host), renewer_(renewer), timeouts_(timeouts) {}

  // See Service.
  ClientId Open(std::string address, std::function<void()> wake);
  Turn Exchange(ClientId id, std::string_view input, bool can_send);
  void Close(ClientId id);

  // Hangs up on the silent, and on those whose sessions cannot be kept alive from here.
  void Tick(milliseconds period);
  void EndAll();

  // While they are held, handshakes wait.
  void HoldHandshakes(bool held);

  // Drops connections until the others fit in the policy's memory. No chain may be running.
  void ShedHogs();

  void BeforeWrite(Epoch epoch) override;
  void OnChange(const Change& change) override;
  void AfterWrite(Epoch epoch, Error error, std::string_view reply) override;
  void OnRefused(Epoch epoch, Error why) override;
  void OnExpired(Epoch epoch) override;

 private:
  struct Client {
    std::string address;
    std::shared_ptr<Outbox> outbox;
    Clock::time_point heard;
    std::string input{};
    bool waiting = false;  // Its handshake is held.
    bool attaching = false;
    bool last_output_taken = false;
    std::size_t stalled_ticks = 0;  // Since it last held nothing, or a write to it ended.
    std::optional<Chain> chain{};   // Once it has a session.
  };

  // These return whether more input would help.
  bool Greet(ClientId id, Client& client);
  bool Feed(Client& client);

  void ProposeAttach(ClientId id, Client& client, const Handshake& handshake);
  void OnAttached(Client& client, const Attach& attach, bool knows_read_only, Reader result);
  void SetInput(Client& client, std::string_view rest);
  void ReleaseChain(Client& client);
  static std::size_t BufferedBytes(const Client& client);
  bool AwaitsDroppedSockets() const;
  bool IsCutOff();
  void Reject(Client& client, const std::string& why);
  Chain* ChainOf(Epoch epoch);

  Host& host_;
  Renewer& renewer_;
  const Timeouts timeouts_;

  std::vector<std::shared_ptr<Outbox>> deferred_;  // Until dropped sockets have closed.
  bool holds_handshakes_ = false;
  Clock::time_point last_tick_{};
  std::optional<Clock::time_point> last_served_;
  ClientId last_id_ = 0;
  std::map<ClientId, Client> clients_;
  std::map<Epoch, Chain*> chains_;
};

}  // namespace coordinator
