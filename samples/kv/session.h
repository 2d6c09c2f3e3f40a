// The state that one client's commands build up as they are parsed: AUTH, and the queue of a MULTI.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "kv/commands.h"
#include "password.h"

namespace kv {

class Session {
 public:
  // `password` must outlive it.
  explicit Session(const samples::Password& password)
      : password_(password), authenticated_(!password.required()) {}

  // What the Pipeline must do for the client's next request. It is never a SessionCommand.
  Action Take(const Request& request);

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
  Answer Authenticate(const Request& request);
  Action Control(SessionCommand command);
  Action Queue(const Request& request, Action action);

  const samples::Password& password_;
  bool authenticated_;
  std::optional<Transaction> transaction_;
};

}  // namespace kv
