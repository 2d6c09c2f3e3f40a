#include "web/credentials.h"

#include <openssl/crypto.h>

#include <cstddef>

#include "ascii.h"

namespace web {
namespace {

constexpr std::string_view kBearer = "bearer ";

// Empty unless `text` is hexadecimal.
std::string FromHex(const std::string& text) {
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  const int decoded = OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(bytes.data()),
                                            bytes.size(), &size, text.c_str(), '\0');
  bytes.resize(decoded == 1 ? size : 0);
  return bytes;
}

}  // namespace

void Credentials::TakeHeaders(const synod::HttpConnection& connection) {
  Take(connection.Header("accessToken"));
  const std::string_view authorization = connection.Header("Authorization");
  if (samples::Lowercase(authorization.substr(0, kBearer.size())) == kBearer) {
    Take(authorization.substr(kBearer.size()));
  }
  Take(connection.BasicPassword());
}

void Credentials::Take(std::string_view shown) {
  shown = samples::Trim(shown, " \t\r\n");
  if (matched_ || shown.empty()) return;
  shown_ = shown;
  if (!password_.required()) return;
  if (!password_.Matches(shown_)) shown_ = FromHex(shown_);
  matched_ = password_.Matches(shown_);
}

std::string Credentials::AccessToken() const {
  std::string text(2 * shown_.size() + 1, '\0');
  OPENSSL_buf2hexstr_ex(text.data(), text.size(), nullptr,
                        reinterpret_cast<const unsigned char*>(shown_.data()), shown_.size(), '\0');
  text.pop_back();
  return text;
}

}  // namespace web
