// The secret that a sample's clients must show.
#pragma once

#include <string>
#include <string_view>

#include "synod/status.h"

namespace samples {

class Password {
 public:
  // Reads the file with synod::ReadSecretFile, and also refuses a password in quotes.
  static synod::Result<Password> FromFile(const std::string& path);

  // False for the default object, which stands for a port without a password.
  bool required() const { return !secret_.empty(); }

  // Its time tells nothing of the secret, not even the length. False unless required().
  bool Matches(std::string_view shown) const;

 private:
  std::string secret_;
};

}  // namespace samples
