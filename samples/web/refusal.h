#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "synod/status.h"

namespace web {

// Ends a request with an HTTP status and a reason.
class Refusal : public std::runtime_error {
 public:
  explicit Refusal(const std::string& why, unsigned code = 400)
      : std::runtime_error(why), code_(code) {}

  unsigned code() const { return code_; }

 private:
  unsigned code_;
};

// A call that failed for certain gives 503, and one that may have taken effect 500.
template <typename T>
T Must(synod::Result<T> result) {
  if (result.ok()) return std::move(result).value();
  const synod::Status& why = result.status();
  if (why.outcome_unknown()) throw Refusal("it may have taken effect: " + why.message(), 500);
  throw Refusal(why.ToString(), 503);
}

}  // namespace web
