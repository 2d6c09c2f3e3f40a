#include "network/cluster_key.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "network/certificate.h"

namespace synod {
namespace {

// Whoever has seen a handshake can try keys offline. In hexadecimal, this is 128 bits.
constexpr std::size_t kMinKeyCharacters = 32;
constexpr std::size_t kMaxClusterKeys = 8;
constexpr std::size_t kIdentityDigestBytes = 16;
constexpr std::size_t kFingerprintDigits = 8;

Result<ClusterKey> DeriveClusterKey(std::string_view text) {
  constexpr std::string_view kLabel = "synod cluster key";
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  std::array<unsigned char, SHA384_DIGEST_LENGTH> secret{};
  if (EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1 ||
      HMAC(EVP_sha384(), text.data(), static_cast<int>(text.size()),
           reinterpret_cast<const unsigned char*>(kLabel.data()), kLabel.size(), secret.data(),
           nullptr) == nullptr) {
    return Error(StatusCode::kUnsupported, "cannot derive the cluster key: ", TakeOpenSslError());
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (std::size_t i = 0; i < kIdentityDigestBytes; ++i) {
    hex += {kDigits[digest[i] >> 4], kDigits[digest[i] & 15]};
  }
  return ClusterKey{
      hex.substr(0, kFingerprintDigits), "synod:key:" + hex, {secret.begin(), secret.end()}};
}

// Without the white space around it, or the byte order mark of a file that was appended.
std::string_view BareLine(std::string_view line) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSpace = " \t";
  if (line.starts_with(kMark)) line.remove_prefix(kMark.size());
  line.remove_prefix(std::min(line.find_first_not_of(kSpace), line.size()));
  return line.substr(0, line.find_last_not_of(kSpace) + 1);
}

// Empty if `key` is fit.
std::string FaultOfKey(std::string_view key) {
  if (key.starts_with("-----BEGIN")) return "begins a PEM block, which is no cluster key";
  if (key.find_first_of(" \t") != std::string_view::npos) return "has several words";
  if (!std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) {
    return "has more than printable ASCII";
  }
  // A script that has kept them would give its node another key than the others have.
  if (key.find_first_of("\"'") != std::string_view::npos) return "has a quotation mark";
  if (key.size() >= kMinKeyCharacters) return "";
  return Text("has ", key.size(), " characters, and a key needs at least ", kMinKeyCharacters);
}

}  // namespace

Result<std::vector<ClusterKey>> ReadClusterKeys(const std::string& path) {
  const auto unfit = [&path](const auto&... parts) {
    return Error(StatusCode::kInvalidArgument, "the cluster key file \"", path, "\" ", parts...);
  };
  constexpr std::string_view kAdvice = "; make a key with `openssl rand -hex 32`";
  Result<std::string> text = ReadTextFile(path);
  if (!text.ok()) return unfit(text.status().message());
  if (text.value().find('\0') != std::string::npos) {
    return unfit("is binary or UTF-16, and must be ASCII or UTF-8 text", kAdvice);
  }
  const char line_end = text.value().find('\n') == std::string::npos ? '\r' : '\n';
  std::istringstream lines(std::move(text).value());
  std::vector<ClusterKey> keys;
  int number = 0;
  for (std::string line; std::getline(lines, line, line_end);) {
    ++number;
    while (line.ends_with('\r')) line.pop_back();
    const std::string_view bare = BareLine(line);
    if (bare.empty() || bare.starts_with('#')) continue;
    if (const std::string fault = FaultOfKey(bare); !fault.empty()) {
      return unfit("is unfit: line ", number, " ", fault, kAdvice);
    }
    SYNOD_ASSIGN_OR_RETURN(ClusterKey key, DeriveClusterKey(bare));
    if (std::ranges::count(keys, key.identity, &ClusterKey::identity) != 0) continue;
    if (keys.size() == kMaxClusterKeys) return unfit("has more than ", kMaxClusterKeys, " keys");
    keys.push_back(std::move(key));
  }
  if (keys.empty()) return unfit("holds no key", kAdvice);
  return keys;
}

}  // namespace synod
