#include "network/peer_table.h"

#include <utility>

namespace synod {

PeerTable::PeerTable(NetworkContext& context)
    : context_(context), malformed_(context.reporter, context.tuning.log_interval) {}

void PeerTable::SetAddress(NodeId id, std::string_view text) {
  if (id == context_.options.node_id || id.value() == 0) return;
  const WriterLock lock(mutex_);
  if (stopped_) return;
  if (text.empty()) return Replace(id, nullptr);
  const Result<Address> address = ParseAddress(text);
  if (address.ok()) return Replace(id, &address.value());
  asio::post(context_.io, [this, id, why = address.status()] {
    malformed_.Warning("ignored an address for node ", id, ": ", why.message());
  });
}

void PeerTable::Replace(NodeId id, const Address* address) {
  std::string spelled = address != nullptr ? address->ToString() : "";
  const auto old = peers_.find(id);
  if (old == peers_.end() ? spelled.empty() : spelled == old->second.address) return;
  if (old != peers_.end()) {
    retired_.insert(retired_.end(), {old->second.control, old->second.data});
    peers_.erase(old);
  }
  if (address != nullptr) {
    const auto dialer = [&](Lane lane) {
      return std::make_shared<Dialer>(context_, id, lane, *address);
    };
    peers_.emplace(id, Peer{std::move(spelled), dialer(Lane::kControl), dialer(Lane::kData)});
  }
  if (!std::exchange(update_posted_, true)) {
    asio::post(context_.io, [this] { StartAndStopDialers(); });
  }
}

std::shared_ptr<Dialer> PeerTable::Find(NodeId id, Lane lane) const {
  const ReaderLock lock(mutex_);
  const auto found = peers_.find(id);
  if (found == peers_.end()) return nullptr;
  return lane == Lane::kControl ? found->second.control : found->second.data;
}

std::size_t PeerTable::Backlog(NodeId id) const {
  const ReaderLock lock(mutex_);
  const auto found = peers_.find(id);
  return found == peers_.end() ? 0 : found->second.data->backlog();
}

void PeerTable::Start() {
  started_ = true;
  StartAndStopDialers();
}

void PeerTable::Hurry(NodeId id) const {
  for (const Lane lane : {Lane::kControl, Lane::kData}) {
    if (const std::shared_ptr<Dialer> dialer = Find(id, lane)) dialer->Hurry();
  }
}

void PeerTable::CheckTrust() {
  for (const auto& dialer : StartAndStopDialers()) dialer->CheckTrust();
}

void PeerTable::Stop() {
  {
    const WriterLock lock(mutex_);
    stopped_ = true;
    update_posted_ = true;  // No thread is left to run an update.
    while (!peers_.empty()) Replace(peers_.begin()->first, nullptr);
  }
  StartAndStopDialers();
}

PeerTable::Dialers PeerTable::StartAndStopDialers() {
  Dialers retired;
  Dialers present;
  {
    const WriterLock lock(mutex_);
    update_posted_ = false;
    retired.swap(retired_);
    for (const auto& [id, peer] : peers_) present.insert(present.end(), {peer.control, peer.data});
  }
  for (const auto& dialer : retired) dialer->Stop();
  if (!started_) return present;
  for (const auto& dialer : present) dialer->Start();
  return present;
}

}  // namespace synod
