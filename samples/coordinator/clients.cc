#include "coordinator/clients.h"

#include <openssl/rand.h>

#include <algorithm>
#include <utility>

#include "coordinator/words.h"

namespace coordinator {
namespace {

constexpr std::size_t kMaxHandshakeBytes = 1024;
constexpr std::size_t kMaxStrangersFrameBytes = 8192;
constexpr milliseconds kLongestFailover{3000};
constexpr const char* kCutOff = "this server has no master";

// Empty if the system has no randomness.
std::string NewPassword() {
  std::string password(kPasswordBytes, '\0');
  const int made = RAND_bytes(reinterpret_cast<unsigned char*>(password.data()), kPasswordBytes);
  return made == 1 ? password : std::string();
}

}  // namespace

ClientId Clients::Open(std::string address, std::function<void()> wake) {
  Client& client = clients_[++last_id_];
  client.address = std::move(address);
  client.outbox = std::make_shared<Outbox>(std::move(wake), host_.output_bytes);
  client.heard = host_.now;
  return last_id_;
}

Turn Clients::Exchange(ClientId id, std::string_view input, bool can_send) {
  Client& client = clients_.at(id);
  Outbox& outbox = *client.outbox;
  const auto advance = [&] {
    return !outbox.ended() && (client.chain ? Feed(client) : Greet(id, client));
  };
  outbox.Arrive();
  if (!outbox.ended()) {
    client.input += input;
    host_.input_bytes += input.size();
  }
  if (can_send && !client.last_output_taken && outbox.held() > outbox.size()) {
    outbox.OnSent();
    client.stalled_ticks = 0;
  }
  if (!outbox.ended() && AwaitsDroppedSockets()) {
    deferred_.push_back(client.outbox);
    outbox.Leave();
    return {};
  }
  Turn turn{.wants_input = advance()};
  if (can_send || outbox.ended()) {
    turn.output = outbox.Take();
    turn.ended = client.last_output_taken = outbox.ended();
    // The room that this makes lets it go on. What that adds is fetched after the write.
    if (!turn.output.empty()) turn.wants_input = advance();
  }
  if (BufferedBytes(client) == 0) client.stalled_ticks = 0;
  ShedHogs();
  outbox.Leave();
  if (outbox.discarded()) return {.ended = true, .dropped = true};
  return turn;
}

void Clients::Close(ClientId id) {
  Client& client = clients_.at(id);
  client.outbox->OnClosed();
  std::erase(host_.waiting_to_propose, client.outbox);
  SetInput(client, {});
  ReleaseChain(client);
  clients_.erase(id);
  if (AwaitsDroppedSockets()) return;
  for (const auto& outbox : std::exchange(deferred_, {})) outbox->Wake();
}

void Clients::Tick(milliseconds period) {
  // After a delay of its own, the server has yet to read what its clients sent meanwhile.
  const bool late = host_.now - std::exchange(last_tick_, host_.now) > 2 * period;
  const bool cut_off = IsCutOff();
  for (auto& [id, client] : clients_) {
    const milliseconds patience = client.chain ? client.chain->link.timeout : timeouts_.max;
    if (BufferedBytes(client) > 0) ++client.stalled_ticks;
    if (client.outbox->ended()) continue;
    if (!late && host_.now - client.heard > patience) {
      client.outbox->End();
    } else if (!late && cut_off && (client.chain || client.attaching || client.waiting)) {
      Reject(client, kCutOff);
    } else if (client.chain && renewer_.Overdue(client.chain->link.session)) {
      Reject(client, "its session cannot be renewed with a majority");
    }
  }
}

// The next state may use the same epochs for other connections, so the chains go at once.
void Clients::EndAll() {
  for (auto& [id, client] : clients_) {
    client.outbox->End();
    ReleaseChain(client);
  }
}

void Clients::HoldHandshakes(bool held) {
  holds_handshakes_ = held;
  for (auto& [id, client] : clients_) {
    if (std::exchange(client.waiting, false)) client.outbox->Wake();
  }
}

// Watches have a half of their own, so that no flood of requests costs a quiet client its watches.
// Buffers are weighed by how long they have stood still, which spares a client that is keeping up.
void Clients::ShedHogs() {
  const auto drop_heaviest = [&](const char* what, const auto& weigh) {
    const auto weight = [&](const auto& entry) { return weigh(entry.second); };
    Client& hog = std::ranges::max_element(clients_, {}, weight)->second;
    Reject(hog, std::string("all clients' ") + what +
                    " take half of synod.clientMemoryMb, and its own weigh most");
    hog.outbox->Discard();
    SetInput(hog, {});
    ReleaseChain(hog);
  };
  const std::size_t half = host_.policy.memory_bytes / 2;
  while (host_.input_bytes + host_.pending_bytes + host_.output_bytes.held > half) {
    drop_heaviest("requests and replies", [](const Client& client) {
      return BufferedBytes(client) * (1 + client.stalled_ticks);
    });
  }
  while (host_.watches.bytes() > half) {
    drop_heaviest("watches", [&](const Client& client) {
      return client.chain ? host_.watches.BytesOf(client.chain->link.epoch) : 0;
    });
  }
}

bool Clients::Greet(ClientId id, Client& client) {
  if (client.attaching) return client.input.empty();  // So that its leaving is noticed.
  if (StartsWithWord(client.input)) {
    client.outbox->AddText(
        AnswerWord(client.input.substr(0, 4), client.address, host_, clients_.size()));
    client.outbox->End();
    return false;
  }

  std::string_view rest = client.input;
  std::string_view frame;
  const Framing framing = TakeFrame(rest, frame, kMaxHandshakeBytes);
  if (framing == Framing::kPartial) return true;
  const std::optional<Handshake> handshake =
      framing == Framing::kWhole ? ParseHandshake(frame) : std::nullopt;
  if (!handshake) {
    Reject(client, "it does not start with ZooKeeper's handshake");
  } else if (IsCutOff()) {
    Reject(client, kCutOff);
  } else if (holds_handshakes_) {
    client.waiting = true;
    return rest.empty();  // So that its leaving is noticed.
  } else if (handshake->last_zxid_seen > host_.state.zxid) {
    Reject(client, "the client has seen zxid " + std::to_string(handshake->last_zxid_seen) +
                       ", and this server only " + std::to_string(host_.state.zxid));
  } else {
    ProposeAttach(id, client, *handshake);
    SetInput(client, rest);
  }
  return !client.outbox->ended() && client.input.empty();
}

// Passing through the log brings this server up to date, and shuts out the former connection.
void Clients::ProposeAttach(ClientId id, Client& client, const Handshake& handshake) {
  const milliseconds timeout =
      std::clamp(milliseconds(handshake.timeout_ms), timeouts_.min, timeouts_.max);
  const std::string password =
      handshake.session == 0 ? NewPassword() : std::string(handshake.password);
  if (handshake.session == 0 && password.empty()) return Reject(client, "no random password");
  const Attach attach{handshake.session, password, static_cast<std::int32_t>(timeout.count())};

  auto done = [this, id, password, timeout_ms = attach.timeout_ms,
               knows_read_only =
                   handshake.knows_read_only](const synod::Result<synod::Receipt>& receipt) {
    const auto found = clients_.find(id);
    if (found == clients_.end() || found->second.outbox->ended()) return;
    if (!receipt.ok()) return Reject(found->second, receipt.status().ToString());
    OnAttached(found->second, {0, password, timeout_ms}, knows_read_only,
               Reader(receipt.value().result));
  };
  client.attaching = true;
  host_.proposals.push_back({Encode(attach), {.timeout = timeout / 2}, std::move(done)});
}

void Clients::OnAttached(Client& client, const Attach& attach, bool knows_read_only,
                         Reader result) {
  // An empty result reads as zeros, which is how a client is told that its session is gone.
  const SessionId session = result.Long();
  const Epoch epoch = result.Long();
  std::string reply;
  Writer out(reply);
  out.Int(0).Int(session != 0 ? attach.timeout_ms : 0).Long(session);
  out.String(session != 0 ? attach.password : std::string(kPasswordBytes, '\0'));
  if (knows_read_only) out.Bool(false);
  client.outbox->AddFrame(reply);
  if (session == 0) return client.outbox->End();

  client.heard = host_.now;
  renewer_.Forget(session);
  chains_[epoch] = &client.chain.emplace(
      Link{host_, client.outbox, session, epoch, milliseconds(attach.timeout_ms),
           std::make_shared<const Identity>(Identity{.address = client.address})});
}

bool Clients::Feed(Client& client) {
  Chain& chain = *client.chain;
  std::string_view rest = client.input;
  std::string_view frame;
  Framing framing = Framing::kWhole;
  const auto max_bytes = [&] {
    return chain.prepare.admitted() ? kMaxFrameBytes : kMaxStrangersFrameBytes;
  };
  // Answering reads lifts the throttle, so the two take turns until neither can go on.
  do {
    while (framing == Framing::kWhole && !client.outbox->ended() && chain.prepare.TakesRequest()) {
      framing = TakeFrame(rest, frame, max_bytes());
      if (framing == Framing::kWhole) chain.prepare.Process(frame);
    }
    chain.propose.Flush();
  } while (framing == Framing::kWhole && !client.outbox->ended() && chain.prepare.TakesRequest());

  if (rest.size() < client.input.size()) {
    // Without the password, neither the connection nor its session outlasts the timeout.
    if (chain.prepare.admitted()) {
      client.heard = host_.now;
      renewer_.Heard(chain.link.session, chain.link.timeout);
    }
    SetInput(client, rest);
  }
  if (framing == Framing::kBadLength) {
    Reject(client, "a request is longer than " + std::to_string(max_bytes()) + " bytes" +
                       (chain.prepare.admitted() ? "" : ", and the client has shown no password"));
  }
  return framing == Framing::kPartial && !client.outbox->ended();
}

// `rest` may point into the input.
void Clients::SetInput(Client& client, std::string_view rest) {
  host_.input_bytes -= client.input.size() - rest.size();
  std::string(rest).swap(client.input);
}

void Clients::ReleaseChain(Client& client) {
  if (client.chain) chains_.erase(client.chain->link.epoch);
  client.chain.reset();
}

std::size_t Clients::BufferedBytes(const Client& client) {
  return client.input.size() + (client.chain ? client.chain->link.pending_bytes : 0) +
         client.outbox->held();
}

// A dropped socket frees its output only when its turn comes. If the sockets ahead of it went on
// making replies, a burst of them would take any amount.
bool Clients::AwaitsDroppedSockets() const {
  return host_.output_bytes.discarded > host_.policy.memory_bytes / 32;
}

bool Clients::IsCutOff() {
  if (!last_served_ || host_.cluster.mode() != Mode::kNotServing) last_served_ = host_.now;
  return host_.now - *last_served_ > kLongestFailover;
}

void Clients::Reject(Client& client, const std::string& why) {
  host_.logger.Log(synod::LogLevel::kWarning,
                   "closing a connection from " + client.address + ": " + why);
  client.outbox->End();
}

// Null for another server's connection, or one that has ended.
Chain* Clients::ChainOf(Epoch epoch) {
  const auto found = chains_.find(epoch);
  return found != chains_.end() && !found->second->link.outbox->ended() ? found->second : nullptr;
}

void Clients::BeforeWrite(Epoch epoch) {
  if (Chain* chain = ChainOf(epoch)) chain->commit.BeforeWrite();
}

// A watch that stays can make any number of events in one command, so memory is checked after each.
void Clients::OnChange(const Change& change) {
  for (const Watches::Notice& notice : host_.watches.Fire(change)) {
    if (Chain* chain = ChainOf(notice.connection)) {
      chain->final.Notify(notice.type, notice.path, notice.acl);
      ShedHogs();
    }
  }
}

void Clients::AfterWrite(Epoch epoch, Error error, std::string_view reply) {
  if (Chain* chain = ChainOf(epoch)) chain->commit.AfterWrite(error, reply);
}

// A gap has no error code of its own. The client learns of it as a lost connection.
void Clients::OnRefused(Epoch epoch, Error why) {
  if (why != Error::kConnectionLoss) {
    BeforeWrite(epoch);
    AfterWrite(epoch, why, {});
  }
  OnExpired(epoch);
}

void Clients::OnExpired(Epoch epoch) {
  if (Chain* chain = ChainOf(epoch)) chain->link.outbox->End();
}

}  // namespace coordinator
