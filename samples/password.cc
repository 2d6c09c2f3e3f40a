#include "password.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "ascii.h"

namespace samples {
namespace {

constexpr std::size_t kMaxPasswordFileBytes = 4096;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBlanks = " \t\r\n\v\f";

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
  std::string bytes(kMaxPasswordFileBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(bytes.data(), std::ssize(bytes));
  if (file.good()) return bad("is over " + std::to_string(kMaxPasswordFileBytes) + " bytes");
  if (!file.eof()) return bad("cannot be read: " + std::generic_category().message(errno));
  bytes.resize(file.gcount());

  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  const std::string_view word = Trim(bytes, kBlanks);
  if (word.empty()) return bad("is empty");
  if (word.find('\0') != std::string_view::npos) return bad("is not UTF-8 text");
  if (word.find_first_of(kBlanks) != std::string_view::npos) {
    return bad("has several lines or words; it must hold the password and nothing else");
  }
  if (!std::ranges::all_of(word, [](char c) { return c > ' ' && c <= '~'; })) {
    return bad("holds more than printable ASCII; try `openssl rand -hex 32`");
  }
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
