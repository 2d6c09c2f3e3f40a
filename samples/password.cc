#include "password.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>

#include "synod/internal/secret.h"

namespace samples {
namespace {

using Sha256 = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

bool Hash(std::string_view text, Sha256& hash) {
  return SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data()) !=
         nullptr;
}

}  // namespace

synod::Result<Password> Password::FromFile(const std::string& path) {
  const auto bad = [&path](const std::string& why) {
    return synod::Status(synod::StatusCode::kInvalidArgument,
                         "the password file '" + path + "' " + why);
  };
  const synod::Result<std::string> secret = synod::ReadSecretFile(path, "password");
  if (!secret.ok()) return bad(secret.status().message());
  const std::string& word = secret.value();
  if (word.size() > 1 && word.front() == word.back() && (word[0] == '"' || word[0] == '\'')) {
    return bad("has quotes around the password; remove them");
  }
  Password password;
  password.secret_ = word;
  return password;
}

bool Password::Matches(std::string_view shown) const {
  Sha256 ours{};
  Sha256 theirs{};
  return required() && Hash(secret_, ours) && Hash(shown, theirs) &&
         CRYPTO_memcmp(ours.data(), theirs.data(), ours.size()) == 0;
}

}  // namespace samples
