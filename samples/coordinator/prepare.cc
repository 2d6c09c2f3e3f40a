#include <algorithm>
#include <array>
#include <utility>

#include "coordinator/processors.h"

namespace coordinator {
namespace {

constexpr std::size_t kMaxConnectionPendingBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxServerPendingBytes = std::size_t{16} << 20;
constexpr std::size_t kMaxUnsentBytes = std::size_t{4} << 20;

// Shows the password without becoming an identity, which an "auth" ACL would take in.
constexpr std::string_view kAnonymousUser = "synod";

struct Feature {
  OpCode code;
  std::string_view name;
};

constexpr std::array<Feature, 2> kUnsupportedFeatures{{
    {OpCode::kReconfig, "reconfig"},
    {OpCode::kSasl, "SASL"},
}};

std::size_t GuessReplyBytes(const Operation& op, const Tree& tree) {
  constexpr std::size_t kUsualNameBytes = 32;
  if (op.code == OpCode::kGetEphemerals) return tree.ephemeral_count() * kUsualNameBytes;
  const bool of_children = op.code == OpCode::kGetChildren || op.code == OpCode::kGetChildren2;
  if ((!of_children && op.code != OpCode::kGetData) || !op.path.starts_with('/')) return 0;
  const Node* node = tree.nodes().Find(op.path);
  if (node == nullptr) return 0;
  if (of_children) return node->children * kUsualNameBytes;
  return node->data ? node->data->size() : 0;
}

}  // namespace

PrepareProcessor::PrepareProcessor(Link& link, ProposeProcessor& next,
                                   FinalProcessor& final_processor)
    : link_(link),
      next_(next),
      final_(final_processor),
      admitted_(!link.host.policy.password.required()) {}

// A connection that is held up will get a reply, which makes it ask again.
bool PrepareProcessor::TakesRequest() const {
  if (finished_ || link_.outbox->size() >= kMaxUnsentBytes) return false;
  return link_.pending_bytes < kAllowanceBytes ||
         (link_.pending_bytes < kMaxConnectionPendingBytes &&
          link_.host.pending_bytes < kMaxServerPendingBytes);
}

void PrepareProcessor::Process(std::string_view frame) {
  ++link_.host.traffic.received;
  const std::optional<Request> request = ParseRequest(frame);
  if (!request) {
    link_.host.logger.Log(synod::LogLevel::kWarning,
                          "closing a connection from " + link_.who->address +
                              ": malformed request, or a multi of too many parts");
    return link_.outbox->End();
  }
  const Error session = CheckSession();
  if (request->op.code == OpCode::kPing) {
    return session == Error::kOk ? final_.Pong(request->xid) : link_.outbox->End();
  }

  Call call{.xid = request->xid, .error = session, .last = session != Error::kOk};
  if (session == Error::kOk) Classify(*request, call);
  if (call.kind != Call::Kind::kDecided) call.frame = frame;
  if (call.kind == Call::Kind::kRead) {
    const Tree& tree = link_.host.state.tree;
    call.reply_bytes = GuessReplyBytes(request->op, tree);
    for (const Operation& part : request->parts) call.reply_bytes += GuessReplyBytes(part, tree);
  }
  call.creates_expiring = request->op.creates_expiring() ||
                          std::ranges::any_of(request->parts, &Operation::creates_expiring);
  Enqueue(std::move(call));
}

// This server may lag, so a write's session is judged again when it executes.
Error PrepareProcessor::CheckSession() const {
  const auto& sessions = link_.host.state.sessions;
  const auto found = sessions.find(link_.session);
  if (found == sessions.end()) return Error::kSessionExpired;
  return found->second.epoch == link_.epoch ? Error::kOk : Error::kSessionMoved;
}

void PrepareProcessor::Classify(const Request& request, Call& call) {
  const auto check_shape = [&](Call::Kind kind) {
    call.error = CheckShape(request.op, *link_.who);
    if (call.error == Error::kOk) call.kind = kind;
  };
  if (!admitted_ && request.op.code != OpCode::kAuth && request.op.code != OpCode::kCloseSession) {
    return RefuseStranger(call);
  }
  if (request.op.is_node_write()) return check_shape(Call::Kind::kWrite);
  switch (request.op.code) {
    case OpCode::kExists:
    case OpCode::kGetData:
    case OpCode::kGetAcl:
    case OpCode::kGetChildren:
    case OpCode::kGetChildren2:
    case OpCode::kGetAllChildrenNumber:
    case OpCode::kAddWatch:
    case OpCode::kCheckWatches:
    case OpCode::kRemoveWatches:
      return check_shape(Call::Kind::kRead);
    case OpCode::kCloseSession:
      call.last = true;
      [[fallthrough]];
    case OpCode::kMulti:  // Which part fails first depends on the tree.
    case OpCode::kSync:
      call.kind = Call::Kind::kWrite;
      return;
    case OpCode::kSetWatches:
    case OpCode::kSetWatches2:
    case OpCode::kMultiRead:
    case OpCode::kGetEphemerals:
    case OpCode::kWhoAmI:
      call.kind = Call::Kind::kRead;
      return;
    case OpCode::kAuth:
      if (!TakeCredentials(request.scheme, request.op.data.value_or(""))) {
        call.error = Error::kAuthFailed;
        call.last = true;
      }
      return;
    default:
      RefuseUnsupported(request.op.code, call);
  }
}

// False if they are refused.
bool PrepareProcessor::TakeCredentials(std::string_view scheme, std::string_view credentials) {
  const samples::Password& password = link_.host.policy.password;
  const std::size_t colon = credentials.find(':');
  if (password.required() && scheme == "digest" && colon != std::string_view::npos) {
    const bool matches = password.Matches(credentials.substr(colon + 1));
    admitted_ = admitted_ || matches;
    if (credentials.substr(0, colon) == kAnonymousUser) return matches;
  }
  std::optional<Identity> who = Authenticate(*link_.who, scheme, credentials);
  if (who && who->digests != link_.who->digests) {
    link_.who = std::make_shared<const Identity>(*std::move(who));
    return true;
  }
  return who.has_value();
}

// The connection stays, so that a person at a shell can still add the password.
void PrepareProcessor::RefuseStranger(Call& call) {
  call.error = Error::kNoAuth;
  if (std::exchange(reported_stranger_, true)) return;
  link_.host.logger.Log(synod::LogLevel::kWarning,
                        "refusing the requests of " + link_.who->address +
                            " until it sends `addauth digest synod:PASSWORD`");
}

void PrepareProcessor::RefuseUnsupported(OpCode code, Call& call) {
  const auto* feature = std::ranges::find(kUnsupportedFeatures, code, &Feature::code);
  call.error = Error::kUnimplemented;
  call.last = feature == kUnsupportedFeatures.end();
  if (call.last) {
    link_.host.logger.Log(synod::LogLevel::kWarning,
                          "closing a connection from " + link_.who->address + ": unknown opcode " +
                              std::to_string(static_cast<std::int32_t>(code)));
  } else if (link_.host.reported_unsupported.insert(code).second) {
    link_.host.logger.Log(synod::LogLevel::kWarning, link_.who->address + " asked for " +
                                                         std::string(feature->name) +
                                                         ", which is not supported");
  }
}

void PrepareProcessor::Enqueue(Call call) {
  call.who = link_.who;
  call.arrived = link_.host.now;
  if (call.kind == Call::Kind::kRead) call.refresh = link_.host.refresh.started + 1;
  finished_ = call.last;
  link_.pending_bytes += call.bytes();
  link_.host.pending_bytes += call.bytes();
  ++link_.pending_calls;
  ++link_.host.traffic.outstanding;
  next_.Process(std::move(call));
}

}  // namespace coordinator
