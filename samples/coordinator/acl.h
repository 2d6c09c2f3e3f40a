// Who a client is, and what a node's list lets it do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/wire.h"

namespace coordinator {

constexpr std::int32_t kMayRead = 1;
constexpr std::int32_t kMayWrite = 2;
constexpr std::int32_t kMayCreate = 4;
constexpr std::int32_t kMayDelete = 8;
constexpr std::int32_t kMayAdminister = 16;
constexpr std::int32_t kMayDoAll = 31;

constexpr std::size_t kMaxAclEntries = 256;
constexpr std::size_t kMaxDigests = 16;
constexpr std::size_t kMaxCredentialBytes = 256;

struct AclEntry {
  std::int32_t permissions = 0;
  std::string scheme;
  std::string id;

  friend bool operator==(const AclEntry&, const AclEntry&) = default;
};
using Acl = std::vector<AclEntry>;

// It belongs to a connection, and travels with that connection's writes.
struct Identity {
  std::string address{};               // The client's, as text.
  std::vector<std::string> digests{};  // Each is "user:hash".
};

// A list that is too long comes back empty, which makes it invalid.
Acl ReadAcl(Reader& in);
void WriteAcl(Writer& out, const Acl& acl);

// `who` with the credentials added, or nothing if they are refused.
std::optional<Identity> Authenticate(Identity who, std::string_view scheme,
                                     std::string_view credentials);

// The list to store: without repeats, and with the caller's digests in place of "auth". Nothing if
// it is invalid.
std::optional<Acl> ResolveAcl(const Acl& acl, const Identity& who);

// Whether `who` has at least one of `permissions`.
bool Permits(const Acl& acl, const Identity& who, std::int32_t permissions);

// The list as shown to those who may not administer it.
Acl WithoutHashes(Acl acl);

}  // namespace coordinator
