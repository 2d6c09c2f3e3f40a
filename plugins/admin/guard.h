// Who may ask for what.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "http.h"
#include "synod/plugins/admin.h"

namespace synod::admin {

class Guard {
 public:
  // Reads the token file. `listen_host` is a name of the server, like those in the options.
  static Result<Guard> Create(const AdminOptions& options, const std::string& listen_host);

  bool read_only() const { return token_.empty(); }
  bool token_is_short() const { return !read_only() && token_.size() < 16; }

  // Refuses a request that a foreign web page may have made.
  std::optional<Response> CheckSource(const Request& request) const;

  // Refuses a request that does not show the token.
  std::optional<Response> CheckToken(const Request& request) const;

 private:
  bool GoesBy(std::string_view host) const;

  std::string token_;
  std::set<std::string> hosts_;
};

}  // namespace synod::admin
