// Who may ask for what.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "http.h"
#include "listener.h"
#include "synod/plugins/admin.h"

namespace synod::admin {

class Guard {
 public:
  // Reads the token file. Fails if reads need a token and there is none.
  static Result<Guard> Create(const AdminOptions& options, const Listener& listener);

  bool read_only() const { return token_.empty(); }
  bool reads_need_token() const { return reads_need_token_; }
  bool token_is_short() const { return !read_only() && token_.size() < 16; }

  // Refuses a request that a foreign web page may have made.
  std::optional<Response> CheckSource(const Request& request) const;

  // Refuses a request that does not show the token.
  std::optional<Response> CheckToken(const Request& request) const;

  // The same, unless anybody may read.
  std::optional<Response> CheckReader(const Request& request) const {
    return reads_need_token_ ? CheckToken(request) : std::nullopt;
  }

 private:
  bool GoesBy(std::string_view host) const;

  std::string token_;
  bool reads_need_token_ = true;
  std::set<std::string> hosts_;
};

}  // namespace synod::admin
