#include "coordinator/transports.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "synod/transport.h"

namespace coordinator {
namespace {

using MadeTransport = synod::Result<std::unique_ptr<synod::Transport>>;

// A standalone server has no peers, and no port for them.
class NoPeers final : public synod::Transport {
 public:
  void Start(Receiver) override {}
  void SetAddress(synod::NodeId, std::string) override {}
  bool Send(synod::NodeId, synod::Lane, std::vector<synod::Bytes>) override { return false; }
  std::size_t Backlog(synod::NodeId) const override { return 0; }
  void Stop() override {}
};

// Observers are no founders, so the others hear their addresses from the observers themselves. One
// whose own line says 0.0.0.0, as is usual in containers, is dialled where this server's line says.
class ObserversByLine final : public synod::Transport {
 public:
  ObserversByLine(std::unique_ptr<Transport> inner, std::vector<ServerLine> servers)
      : inner_(std::move(inner)), servers_(std::move(servers)) {}

  void SetAddress(synod::NodeId peer, std::string address) override {
    const auto line = std::ranges::find(servers_, peer, &ServerLine::node_id);
    const bool says_nothing = address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
    if (says_nothing && line != servers_.end()) address = line->peer.ToString();
    inner_->SetAddress(peer, std::move(address));
  }

  void Start(Receiver receiver) override { inner_->Start(std::move(receiver)); }
  bool Send(synod::NodeId to, synod::Lane lane, std::vector<synod::Bytes> pieces) override {
    return inner_->Send(to, lane, std::move(pieces));
  }
  std::size_t Backlog(synod::NodeId to) const override { return inner_->Backlog(to); }
  void Stop() override { inner_->Stop(); }
  bool UsesTls() const override { return inner_->UsesTls(); }
  synod::Status ReloadTls() override { return inner_->ReloadTls(); }
  std::optional<synod::NetworkSecurity> Security() const override { return inner_->Security(); }
  synod::Status ConnectionError(synod::NodeId peer) const override {
    return inner_->ConnectionError(peer);
  }

 private:
  const std::unique_ptr<Transport> inner_;
  const std::vector<ServerLine> servers_;
};

}  // namespace

synod::TransportFactory TransportFor(const std::vector<ServerLine>& servers) {
  if (servers.empty()) {
    return [](const synod::TransportOptions&) { return std::make_unique<NoPeers>(); };
  }
  if (std::ranges::none_of(servers, &ServerLine::observer)) return {};
  return [servers](const synod::TransportOptions& options) -> MadeTransport {
    MadeTransport inner = synod::NewTcpTransport(options);
    if (!inner.ok()) return inner;
    return std::make_unique<ObserversByLine>(std::move(inner).value(), servers);
  };
}

}  // namespace coordinator
