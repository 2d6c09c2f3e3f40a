#include "kv/session.h"

#include <string_view>
#include <utility>

#include "kv/syntax.h"

namespace kv {
namespace {

constexpr std::string_view kNotInTransaction = "ERR Command not allowed inside a transaction";
constexpr std::string_view kWrongPassword =
    "WRONGPASS invalid username-password pair or user is disabled.";

std::string NoMemoryReply() {
  return ErrorReply(
      "ERR the command was not executed: it waited too long for memory; see --client_memory");
}

// Nothing if a transaction cannot hold `action`.
std::optional<Step> ToStep(Action action) {
  if (auto* answer = std::get_if<Answer>(&action)) return std::move(*answer);
  if (auto* read = std::get_if<Read>(&action)) return std::move(*read);
  if (auto* write = std::get_if<Write>(&action)) return std::move(*write);
  if (auto* info = std::get_if<Info>(&action)) return std::move(*info);
  // The watches have been judged by the time that it would run.
  if (auto* unwatch = std::get_if<Unwatch>(&action)) return Answer{std::move(unwatch->reply)};
  return std::nullopt;
}

}  // namespace

Action Session::Take(const Request& request) {
  Action action = Interpret(request);
  if (auto* answer = std::get_if<Answer>(&action)) {
    if (answer->then_close) return action;
    if (answer->malformed) return Reject(request, std::move(answer->reply));
  }
  const auto* command = std::get_if<SessionCommand>(&action);
  const auto is = [command](auto... any) {
    return command != nullptr && ((*command == any) || ...);
  };
  using enum SessionCommand;
  if (!authenticated_ && !is(kAuth, kHello)) {
    return Reject(request, ErrorReply("NOAUTH Authentication required."));
  }
  // They would take effect here and now, whether or not the transaction runs.
  if (transaction_ && is(kHello, kClientSetName, kClientSetInfo)) {
    return Reject(request, ErrorReply(kNotInTransaction));
  }
  const bool queued = transaction_ && !is(kMulti, kExec, kDiscard);
  if (command != nullptr) action = Run(*command, request);
  return queued ? Queue(request, std::move(action)) : std::move(action);
}

Action Session::TakeWithoutMemory(const Request& request) {
  const std::string name = Lowered(request[0]);
  if (request.size() == 1 && (!transaction_ || name == "exec" || name == "discard")) {
    return Take(request);
  }
  if (name == "watch" && !transaction_) return Unwatch{NoMemoryReply(), /*watch_failed=*/true};
  return Reject(request, NoMemoryReply());
}

Action Session::Run(SessionCommand command, const Request& request) {
  switch (command) {
    case SessionCommand::kAuth:
      return Authenticate(request);
    case SessionCommand::kHello:
      return Hello(request);
    case SessionCommand::kClientId:
      return identity_.Id();
    case SessionCommand::kClientInfo:
      return identity_.Info();
    case SessionCommand::kClientGetName:
      return identity_.Name();
    case SessionCommand::kClientSetName:
      return identity_.SetName(request[2]);
    case SessionCommand::kClientSetInfo:
      return identity_.SetInfo(request[2], request[3]);
    default:
      return Control(command);
  }
}

Action Session::Reject(const Request& request, std::string error) {
  if (Lowered(request[0]) == "exec") {
    transaction_.reset();
    std::string_view cause = samples::Trim(error, "-\r\n");
    if (cause.starts_with("ERR ")) cause.remove_prefix(4);
    return Unwatch{AbortReply(cause)};
  }
  if (transaction_) transaction_ = Transaction{.failed = true};
  return Answer{std::move(error)};
}

// As in Redis, a failure takes nothing from a client that has authenticated before.
bool Session::LogIn(std::string_view user, std::string_view password) {
  const bool right = (!password_.required() || password_.Matches(password)) && user == "default";
  authenticated_ |= right;
  return right;
}

Answer Session::Authenticate(const Request& request) {
  if (request.size() > 3) return Refuse("syntax error");
  if (request.size() == 2 && !password_.required()) {
    return Refuse(
        "AUTH <password> called without any password configured for the default user. Are you "
        "sure your configuration is correct?");
  }
  const bool right = LogIn(request.size() == 3 ? request[1] : "default", request.back());
  return {right ? std::string(kOkReply) : ErrorReply(kWrongPassword)};
}

// One that fails changes nothing.
Answer Session::Hello(const Request& request) {
  const std::optional<std::int64_t> version =
      request.size() == 1 ? static_cast<int>(protocol()) : ParseInteger(request[1]);
  if (!version) return Refuse("Protocol version is not an integer or out of range");
  if (*version != 2 && *version != 3) return {ErrorReply("NOPROTO unsupported protocol version")};
  std::optional<std::size_t> user;  // The password follows it.
  std::optional<std::string_view> name;
  for (std::size_t i = 2; i < request.size(); ++i) {
    const std::string option = Lowered(request[i]);
    if (option == "auth" && i + 2 < request.size()) {
      user = i + 1;
      i += 2;
    } else if (option == "setname" && i + 1 < request.size()) {
      name = request[++i];
      if (std::optional<Answer> error = Identity::CheckName(*name)) return *std::move(error);
    } else {
      return Refuse("Syntax error in HELLO option " + Quote(request[i]));
    }
  }
  if (user && !LogIn(request[*user], request[*user + 1])) return {ErrorReply(kWrongPassword)};
  if (!authenticated_) {
    return {ErrorReply(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO "
        "AUTH <user> <pass> option can be used to authenticate the client and select the RESP "
        "protocol version at the same time")};
  }
  if (name) identity_.SetName(*name);
  identity_.set_protocol(static_cast<Protocol>(*version));
  return identity_.Hello();
}

Action Session::Control(SessionCommand command) {
  if (command == SessionCommand::kMulti) {
    if (transaction_) return Refuse("MULTI calls can not be nested");
    transaction_ = Transaction{};
    return Answer{std::string(kOkReply)};
  }
  const bool runs = command == SessionCommand::kExec;
  if (!transaction_) return Refuse(runs ? "EXEC without MULTI" : "DISCARD without MULTI");
  Transaction ended = *std::exchange(transaction_, std::nullopt);
  if (!runs) return Unwatch{std::string(kOkReply)};
  if (!ended.failed) return std::move(ended.exec);
  return Unwatch{ErrorReply("EXECABORT Transaction discarded because of previous errors.")};
}

Action Session::Queue(const Request& request, Action action) {
  if (std::holds_alternative<Watch>(action)) return Refuse("WATCH inside MULTI is not allowed");
  const std::size_t bytes = BytesIn(action);
  std::optional<Step> step = ToStep(std::move(action));
  // These two may have been answered at once, and would then pass for steps.
  if (const std::string name = Lowered(request[0]); !step || name == "members" || name == "scan") {
    return Reject(request, ErrorReply(kNotInTransaction));
  }
  if (transaction_->bytes + bytes > kMaxRequestBytes) {
    return Reject(request, ErrorReply("ERR a transaction may have 16 MiB"));
  }
  if (!transaction_->failed) {
    transaction_->exec.steps.push_back(std::move(*step));
    transaction_->bytes += bytes;
  }
  return Answer{"+QUEUED\r\n"};
}

}  // namespace kv
