#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "synod/transport.h"

namespace synod::test {

// The built-in transport, with a hook before each Send and one in place of ReloadTls. A hook that
// blocks holds up the thread that makes the call.
class HookedTransport final : public Transport {
 public:
  struct Hooks {
    std::function<void()> send = [] {};
    std::function<void()> reload = [] {};
  };

  static TransportFactory Factory(const Hooks& hooks) {
    return [hooks](const TransportOptions& options) -> Result<std::unique_ptr<Transport>> {
      auto inner = NewTcpTransport(options);
      if (!inner.ok()) return inner;
      return std::make_unique<HookedTransport>(std::move(inner).value(), hooks);
    };
  }

  HookedTransport(std::unique_ptr<Transport> inner, Hooks hooks)
      : inner_(std::move(inner)), hooks_(std::move(hooks)) {}

  void Start(Receiver receiver) override { inner_->Start(std::move(receiver)); }
  void SetAddress(NodeId peer, std::string address) override {
    inner_->SetAddress(peer, std::move(address));
  }
  bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) override {
    hooks_.send();
    return inner_->Send(to, lane, std::move(pieces));
  }
  std::size_t Backlog(NodeId to) const override { return inner_->Backlog(to); }
  void Stop() override { inner_->Stop(); }
  bool UsesTls() const override { return true; }
  Status ReloadTls() override {
    hooks_.reload();
    return Status::Ok();
  }

 private:
  const std::unique_ptr<Transport> inner_;
  const Hooks hooks_;
};

}  // namespace synod::test
