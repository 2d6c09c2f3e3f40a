// The ways in which HTTP clients show the password.
#pragma once

#include <string>
#include <string_view>

#include "password.h"
#include "synod/internal/http_server.h"

namespace web {

// What one request has shown.
class Credentials {
 public:
  explicit Credentials(const samples::Password& password) : password_(password) {}

  // Basic authentication with any user name, a bearer token, or Nacos's accessToken header.
  void TakeHeaders(const synod::HttpConnection& connection);

  // Nacos's clients send `password` or `accessToken` in the query or in a form.
  static bool IsCredential(std::string_view name) {
    return name == "password" || name == "accessToken";
  }
  void Take(std::string_view shown);

  bool admitted() const { return matched_ || !password_.required(); }

  // The password in hexadecimal, which needs no escaping and which every node takes in its place.
  std::string AccessToken() const;

 private:
  const samples::Password& password_;
  bool matched_ = false;
  std::string shown_;  // The password if it has matched, or else the last attempt.
};

}  // namespace web
