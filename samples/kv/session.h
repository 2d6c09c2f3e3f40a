// The state that one client's commands build up as they are parsed: AUTH, its identity, and the
// queue of a MULTI.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "kv/commands.h"
#include "kv/identity.h"
#include "password.h"

namespace kv {

class Session {
 public:
  // `password` must outlive it.
  Session(const samples::Password& password, Identity::Socket socket)
      : password_(password), authenticated_(!password.required()), identity_(std::move(socket)) {}

  // What the Pipeline must do for the client's next request. It is never a SessionCommand.
  Action Take(const Request& request);

  // The same for a request that there was no memory for, after RequestParser::DropArguments. It is
  // refused, unless it is whole and needs none.
  Action TakeWithoutMemory(const Request& request);

  // Of the reply to the last request.
  Protocol protocol() const { return identity_.protocol(); }

  bool authenticated() const { return authenticated_; }
  bool in_transaction() const { return transaction_.has_value(); }

  // The memory of the queued commands.
  std::size_t bytes() const { return transaction_ ? transaction_->bytes : 0; }

 private:
  struct Transaction {
    Exec exec{};
    std::size_t bytes = 0;
    bool failed = false;  // A command was rejected, so EXEC runs none.
  };

  Action Reject(const Request& request, std::string error);
  Action Run(SessionCommand command, const Request& request);
  bool LogIn(std::string_view user, std::string_view password);
  Answer Authenticate(const Request& request);
  Answer Hello(const Request& request);
  Action Control(SessionCommand command);
  Action Queue(const Request& request, Action action);

  const samples::Password& password_;
  bool authenticated_;
  Identity identity_;
  std::optional<Transaction> transaction_;
};

}  // namespace kv
