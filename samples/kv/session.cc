#include "kv/session.h"

#include <string_view>
#include <utility>

#include "kv/syntax.h"

namespace kv {
namespace {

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
  if (command != nullptr && *command == SessionCommand::kAuth) {
    action = Authenticate(request);
  } else if (!authenticated_) {
    return Reject(request, ErrorReply("NOAUTH Authentication required."));
  } else if (command != nullptr) {
    return Control(*command);
  }
  return transaction_ ? Queue(request, std::move(action)) : std::move(action);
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
Answer Session::Authenticate(const Request& request) {
  if (request.size() > 3) return Refuse("syntax error");
  if (request.size() == 2 && !password_.required()) {
    return Refuse(
        "AUTH <password> called without any password configured for the default user. Are you "
        "sure your configuration is correct?");
  }
  const bool right = !password_.required() || password_.Matches(request.back());
  if (!right || (request.size() == 3 && request[1] != "default")) {
    return {ErrorReply("WRONGPASS invalid username-password pair or user is disabled.")};
  }
  authenticated_ = true;
  return {std::string(kOkReply)};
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
  if (!step || Lowered(request[0]) == "members") {
    return Reject(request, ErrorReply("ERR Command not allowed inside a transaction"));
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
