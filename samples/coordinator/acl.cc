#include "coordinator/acl.h"

#include <arpa/inet.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "synod/internal/parse_number.h"

namespace coordinator {
namespace {

struct Subnet {
  std::array<unsigned char, 16> bytes{};
  bool v6 = false;
  unsigned bits = 0;
};

// "address" or "address/bits".
std::optional<Subnet> ParseSubnet(std::string_view text) {
  const std::string address(text.substr(0, text.find('/')));
  Subnet subnet{.v6 = address.find(':') != std::string::npos};
  if (address.find('\0') != std::string::npos ||
      inet_pton(subnet.v6 ? AF_INET6 : AF_INET, address.c_str(), subnet.bytes.data()) != 1) {
    return std::nullopt;
  }
  const unsigned width = subnet.v6 ? 128 : 32;
  subnet.bits = width;
  if (address.size() == text.size()) return subnet;
  const auto bits = synod::ParseNumber<unsigned>(text.substr(address.size() + 1));
  if (!bits || *bits > width) return std::nullopt;
  subnet.bits = *bits;
  return subnet;
}

bool InSubnet(const std::optional<Subnet>& host, std::string_view range) {
  const std::optional<Subnet> subnet = ParseSubnet(range);
  if (!host || !subnet || host->v6 != subnet->v6) return false;
  for (unsigned bit = 0; bit < subnet->bits; ++bit) {
    if (((host->bytes[bit / 8] ^ subnet->bytes[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

// "user:password" becomes "user:" and the Base64 of the SHA-1 of all of it.
std::string DigestOf(std::string_view credentials) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> hash{};
  SHA1(reinterpret_cast<const unsigned char*>(credentials.data()), credentials.size(), hash.data());
  std::array<unsigned char, 32> text{};
  const int size = EVP_EncodeBlock(text.data(), hash.data(), SHA_DIGEST_LENGTH);
  return std::string(credentials.substr(0, credentials.find(':'))) + ':' +
         std::string(text.begin(), text.begin() + size);
}

bool IsValidEntry(const AclEntry& entry) {
  if (entry.scheme == "world") return entry.id == "anyone";
  if (entry.scheme == "ip") return ParseSubnet(entry.id).has_value();
  return entry.scheme == "digest" && std::ranges::count(entry.id, ':') == 1 &&
         !entry.id.ends_with(':');
}

template <typename T>
void AddOnce(std::vector<T>& list, T item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(std::move(item));
}

}  // namespace

Acl ReadAcl(Reader& in) {
  Acl acl;
  const std::size_t count = in.Count(12);
  for (std::size_t i = 0; i < count; ++i) {
    AclEntry entry{in.Int(), std::string(in.String()), std::string(in.String())};
    if (count <= kMaxAclEntries) acl.push_back(std::move(entry));
  }
  return acl;
}

void WriteAcl(Writer& out, const Acl& acl) {
  out.Int(acl.size());
  for (const AclEntry& entry : acl)
    out.Int(entry.permissions).String(entry.scheme).String(entry.id);
}

std::optional<Identity> Authenticate(Identity who, std::string_view scheme,
                                     std::string_view credentials) {
  if (scheme == "ip") return who;  // It has its address already.
  if (scheme != "digest" || credentials.size() > kMaxCredentialBytes) return std::nullopt;
  AddOnce(who.digests, DigestOf(credentials));
  if (who.digests.size() > kMaxDigests) return std::nullopt;
  return who;
}

std::optional<Acl> ResolveAcl(const Acl& acl, const Identity& who) {
  Acl resolved;
  std::set<std::int32_t> expanded;
  for (const AclEntry& entry : acl) {
    if (entry.scheme == "auth" && !who.digests.empty()) {
      if (!expanded.insert(entry.permissions).second) continue;
      for (const std::string& id : who.digests) {
        AddOnce(resolved, AclEntry{entry.permissions, "digest", id});
      }
    } else if (IsValidEntry(entry)) {
      AddOnce(resolved, entry);
    } else {
      return std::nullopt;
    }
    if (resolved.size() > kMaxAclEntries) return std::nullopt;
  }
  if (resolved.empty()) return std::nullopt;
  return resolved;
}

bool Permits(const Acl& acl, const Identity& who, std::int32_t permissions) {
  std::optional<Subnet> host;
  return std::ranges::any_of(acl, [&](const AclEntry& entry) {
    if ((entry.permissions & permissions) == 0) return false;
    if (entry.scheme == "world") return true;
    if (entry.scheme == "ip")
      return InSubnet(host ? host : host = ParseSubnet(who.address), entry.id);
    return std::ranges::find(who.digests, entry.id) != who.digests.end();
  });
}

Acl WithoutHashes(Acl acl) {
  for (AclEntry& entry : acl) {
    if (entry.scheme == "digest") entry.id = entry.id.substr(0, entry.id.find(':')) + ":x";
  }
  return acl;
}

}  // namespace coordinator
