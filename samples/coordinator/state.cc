#include "coordinator/state.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <utility>
#include <variant>

namespace coordinator {
namespace {

// It bounds how long one wake-up can keep every replica busy.
constexpr int kMaxDeletesPerWakeUp = 1000;

class Applier {
 public:
  Applier(State& state, Stamp stamp, Audience& audience)
      : state_(state), time_ms_(stamp.time_ms), instance_(stamp.instance), audience_(audience) {}

  std::string operator()(const Attach& attach) {
    if (attach.password.size() != kPasswordBytes || attach.timeout_ms <= 0) return {};
    const SessionId id = attach.session != 0 ? attach.session : Open(attach.password);
    Session* session = Find(id);
    if (session == nullptr ||
        CRYPTO_memcmp(session->password.data(), attach.password.data(), kPasswordBytes) != 0) {
      return {};
    }
    session->timeout_ms = attach.timeout_ms;
    session->epoch = ++state_.last_epoch;
    session->next_sequence = 0;
    ++session->renewals;
    std::string result;
    Writer(result).Long(id).Long(session->epoch);
    return result;
  }

  // A batch that was lost leaves a gap in the numbers, so no later one of its connection applies.
  std::string operator()(const Batch& batch) {
    Session* session = Find(batch.session);
    if (session == nullptr) return Refuse(batch, Error::kSessionExpired);
    if (session->epoch != batch.epoch) return Refuse(batch, Error::kSessionMoved);
    if (session->next_sequence != batch.sequence) return Refuse(batch, Error::kConnectionLoss);
    ++session->renewals;
    if (batch.container_grace_ms != 0) state_.allows_expiring_nodes = true;
    for (const std::string_view frame : batch.frames) {
      const std::optional<Request> request = ParseRequest(frame);
      if (!request) {
        session->next_sequence = -1;
        return Refuse(batch, Error::kConnectionLoss);
      }
      Write(batch, *request);
      if (request->op.code == OpCode::kCloseSession) return {};
    }
    ++session->next_sequence;
    return {};
  }

  std::string operator()(const Renew& renew) {
    for (const SessionId id : renew.sessions) {
      if (Session* session = Find(id)) ++session->renewals;
    }
    return {};
  }

  std::string operator()(const Expire& expire) {
    for (const auto& [id, renewals] : expire.sessions) {
      const Session* session = Find(id);
      if (session != nullptr && session->renewals == renewals) End(id);
    }
    return {};
  }

  // The instance has leapt to the microseconds since 1970, and no cluster makes a zxid in each
  // microsecond. No session may stay: one that waits for a lock would get it with an old czxid.
  std::string operator()(const NewCluster& fresh) {
    if (std::exchange(state_.cluster, fresh.cluster) == fresh.cluster) return {};
    const auto micros = static_cast<std::int64_t>(instance_);
    state_.zxid = std::max(state_.zxid, micros);
    state_.last_session = std::max(state_.last_session, SessionIdAt(micros / 1000));
    while (!state_.sessions.empty()) End(state_.sessions.begin()->first);
    return {};
  }

  void DeleteExpiredNodes() {
    const Identity nobody;
    for (int count = 0; count < kMaxDeletesPerWakeUp; ++count) {
      Transaction txn{nobody, 0, state_.zxid + 1, time_ms_};
      state_.tree.DeleteOneExpired(txn);
      if (!txn.wrote) return;
      Publish(txn);
    }
  }

 private:
  Session* Find(SessionId id) {
    const auto found = state_.sessions.find(id);
    return found != state_.sessions.end() ? &found->second : nullptr;
  }

  // Ids follow the clock, so that a cluster made from a backup does not hand out old ones.
  static SessionId SessionIdAt(std::int64_t time_ms) { return time_ms << 16; }

  SessionId Open(std::string_view password) {
    state_.last_session = std::max(state_.last_session + 1, SessionIdAt(time_ms_));
    state_.sessions[state_.last_session].password = password;
    ++state_.zxid;
    return state_.last_session;
  }

  void End(SessionId id) {
    audience_.OnExpired(state_.sessions.at(id).epoch);
    const Identity nobody;
    Transaction txn{nobody, id, state_.zxid + 1, time_ms_};
    Close(txn);
    Publish(txn);
  }

  void Close(Transaction& txn) {
    state_.tree.DeleteEphemerals(txn);
    state_.sessions.erase(txn.session);
    txn.wrote = true;
  }

  std::string Refuse(const Batch& batch, Error why) {
    audience_.OnRefused(batch.epoch, why);
    return {};
  }

  void Write(const Batch& batch, const Request& request) {
    audience_.BeforeWrite(batch.epoch);
    Transaction txn{batch.who, batch.session, state_.zxid + 1, time_ms_, batch.container_grace_ms};
    Error error = Error::kOk;
    switch (request.op.code) {
      case OpCode::kMulti:
        state_.tree.ApplyAll(request.parts, txn);
        break;
      case OpCode::kSync:  // Having passed through the log is all that it needs.
        Writer(txn.reply).String(request.op.path);
        break;
      case OpCode::kCloseSession:
        Close(txn);
        break;
      default:
        error =
            request.op.is_node_write() ? state_.tree.Apply(request.op, txn) : Error::kUnimplemented;
    }
    Publish(txn);
    audience_.AfterWrite(batch.epoch, error, txn.reply);
  }

  void Publish(const Transaction& txn) {
    if (txn.wrote) state_.zxid = txn.zxid;
    for (const Change& change : txn.changes) audience_.OnChange(change);
  }

  State& state_;
  const std::int64_t time_ms_;
  const std::uint64_t instance_;
  Audience& audience_;
};

}  // namespace

std::string Apply(State& state, std::string_view command, Stamp stamp, Audience& audience) {
  const std::optional<LogEntry> entry = Decode(command);
  return entry ? std::visit(Applier(state, stamp, audience), *entry) : std::string();
}

void DeleteExpiredNodes(State& state, std::int64_t time_ms, Audience& audience) {
  Applier(state, {.time_ms = time_ms}, audience).DeleteExpiredNodes();
}

}  // namespace coordinator
