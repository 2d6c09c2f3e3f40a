// Each node dials one connection per peer and lane, and only sends on it. So no two nodes ever
// have to agree on which of two crossing connections to keep.
#include <pthread.h>

#include <future>
#include <map>
#include <system_error>
#include <thread>
#include <utility>

#include <asio/executor_work_guard.hpp>

#include "base/check.h"
#include "base/mutex.h"
#include "base/text.h"
#include "network/handshake.h"
#include "network/listener.h"
#include "network/peer_table.h"
#include "network/tcp_tuning.h"

namespace synod {
namespace {

using Addresses = std::map<NodeId, Address>;

Result<Addresses> ParseMembers(const TransportOptions& options) {
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  Addresses addresses;
  std::map<std::string, NodeId> owners;
  for (const Member& member : options.members) {
    const Result<Address> address = ParseAddress(member.address);
    if (!address.ok()) return Error(kInvalid, "node ", member.id, ": ", address.status().message());
    if (!addresses.emplace(member.id, address.value()).second) {
      return Error(kInvalid, "node ", member.id, " is in the member list twice");
    }
    const auto [owner, is_new] = owners.emplace(address.value().ToString(), member.id);
    if (!is_new) {
      return Error(kInvalid, "nodes ", owner->second, " and ", member.id, " both have the address ",
                   owner->first);
    }
  }
  if (!addresses.contains(options.node_id)) {
    return Error(kInvalid, "node ", options.node_id, " is not in its own member list");
  }
  if (!options.listen_address.empty()) {
    const Result<Address> address = ParseAddress(options.listen_address);
    if (!address.ok()) return Error(kInvalid, "listen_address: ", address.status().message());
    addresses.at(options.node_id) = address.value();
  }
  return addresses;
}

class TcpTransport final : public Transport {
 public:
  TcpTransport(const TransportOptions& options, TcpTuning tuning)
      : context_{options, std::move(tuning)},
        listener_(context_),
        peers_(context_),
        expiry_timer_(context_.io) {}
  ~TcpTransport() override { Stop(); }

  // The thread starts here and idles until Start, which has no way to report a failure.
  Status Open(const Addresses& addresses) {
    if (UsesTls()) {
      SYNOD_ASSIGN_OR_RETURN(TlsCredentials loaded, TlsCredentials::Load(context_.options));
      SetCredentials(std::move(loaded));
    }
    SYNOD_RETURN_IF_ERROR(listener_.Bind(addresses.at(context_.options.node_id)));
    for (const auto& [peer, address] : addresses) peers_.SetAddress(peer, address.ToString());
    const MutexLock lock(stop_mutex_);
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "synod-network");
      const auto keep_running = asio::make_work_guard(context_.io);
      context_.io.run();
    });
    return Status::Ok();
  }

  void Start(Receiver receiver) override {
    asio::post(context_.io, [this, receiver = std::move(receiver)]() mutable {
      listener_.Start(std::move(receiver), [this](NodeId peer) { peers_.Hurry(peer); });
      peers_.Start();
    });
  }

  void SetAddress(NodeId peer, std::string address) override { peers_.SetAddress(peer, address); }

  bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) override {
    const std::shared_ptr<Dialer> dialer = peers_.Find(to, lane);
    return dialer && dialer->Send(std::move(pieces));
  }

  std::size_t Backlog(NodeId to) const override { return peers_.Backlog(to); }

  void Stop() override {
    const MutexLock lock(stop_mutex_);
    if (!thread_.joinable()) return;
    context_.io.stop();
    thread_.join();
    listener_.Stop();
    peers_.Stop();
  }

  bool UsesTls() const override { return TlsCredentials::AreWanted(context_.options); }
  std::optional<NetworkSecurity> Security() const override { return context_.security.Get(); }

  Status ConnectionError(NodeId peer) const override {
    const std::shared_ptr<Dialer> dialer = peers_.Find(peer, Lane::kControl);
    return dialer ? dialer->error() : Status::Ok();
  }

  Status ReloadTls() override {
    if (!UsesTls()) return Transport::ReloadTls();
    if (context_.io.get_executor().running_in_this_thread()) {
      return {StatusCode::kWouldDeadlock, "ReloadTls was called on the network's own thread"};
    }
    const MutexLock in_order(reload_mutex_);
    Result<TlsCredentials> loaded = TlsCredentials::Load(context_.options);
    if (!loaded.ok()) {
      context_.reporter.Warning("keeping the old TLS files: ", loaded.status().message());
      return loaded.status();
    }
    const MutexLock lock(stop_mutex_);
    if (!thread_.joinable()) return {StatusCode::kStopped, "the node has stopped"};
    std::promise<void> done;
    const std::future<void> in_force = done.get_future();
    asio::post(context_.io, [this, &loaded, done = std::move(done)]() mutable {
      UseCredentials(std::move(loaded).value());
      done.set_value();
    });
    in_force.wait();
    return Status::Ok();
  }

 private:
  void SetCredentials(TlsCredentials credentials) {
    const TlsCredentials& now = context_.tls.emplace(std::move(credentials));
    NetworkSecurity policy{.certificates = !now.keys_only,
                           .accepts_plaintext = context_.AcceptsPlaintext()};
    for (const ClusterKey& key : now.keys) policy.keys.push_back(key.fingerprint);
    if (!policy.keys.empty()) context_.reporter.Info("cluster keys: ", Join(policy.keys));
    context_.security.SetPolicy(std::move(policy));
    WatchExpiry();
  }

  void UseCredentials(TlsCredentials credentials) {
    context_.reporter.Info("reloaded the TLS files");
    SetCredentials(std::move(credentials));
    listener_.CheckTrust();
    peers_.CheckTrust();
  }

  void WatchExpiry() {
    context_.tls->ReportExpiry(context_.reporter);
    expiry_timer_.expires_after(context_.tuning.expiry_interval);
    expiry_timer_.async_wait([this](std::error_code cancelled) {
      if (!cancelled) WatchExpiry();
    });
  }

  NetworkContext context_;
  Listener listener_;
  PeerTable peers_;
  asio::steady_timer expiry_timer_;
  Mutex reload_mutex_;  // Makes reloads take effect in the order in which they read the files.
  Mutex stop_mutex_;    // Taken after `reload_mutex_`.
  std::thread thread_ SYNOD_GUARDED_BY(stop_mutex_);
};

}  // namespace

Result<std::unique_ptr<Transport>> NewTcpTransport(const TransportOptions& options,
                                                   TcpTuning tuning) {
  if (options.cluster_name.size() > kMaxClusterNameBytes) {
    return Error(StatusCode::kInvalidArgument, "the cluster name has ", options.cluster_name.size(),
                 " bytes, and the limit is ", kMaxClusterNameBytes);
  }
  SYNOD_ASSIGN_OR_RETURN(const Addresses addresses, ParseMembers(options));
  try {
    auto transport = std::make_unique<TcpTransport>(options, std::move(tuning));
    SYNOD_RETURN_IF_ERROR(transport->Open(addresses));
    return transport;
  } catch (const std::system_error& error) {  // Out of descriptors or threads.
    return Error(StatusCode::kIoError,
                 "the system refused a thread or descriptor for the network: ", error.what());
  }
}

Result<std::unique_ptr<Transport>> NewTcpTransport(const TransportOptions& options) {
  return NewTcpTransport(options, TcpTuning());
}

}  // namespace synod
