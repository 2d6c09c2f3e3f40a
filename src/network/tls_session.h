#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "network/tls_credentials.h"

struct ssl_st;

namespace synod {

// A pre-shared key is bound to one hash function, so a dialer with a key offers only this suite.
inline constexpr const char* kKeyCipherSuite = "TLS_AES_256_GCM_SHA384";

// One end of a TLS connection, in memory. It touches no socket, so it can neither block nor raise
// SIGPIPE. Not thread-safe. Its errors speak of the peer as "it", and end the session.
class TlsSession {
 public:
  enum class Role : std::uint8_t { kDialer, kListener };

  // A listener accepts each of the cluster keys. A dialer can offer just one: the `attempt`th,
  // counting round. Where the two have no key in common, their certificates decide.
  static Result<std::unique_ptr<TlsSession>> New(const TlsCredentials& credentials, Role role,
                                                 std::size_t attempt = 0);
  ~TlsSession();

  // Where the next read from the socket must put its bytes, and how many it has put there.
  std::span<char> Space() { return {input_.get(), kInputBytes}; }
  void Commit(std::size_t size);

  // What must be written to the socket now. After an error, that is the alert for the peer.
  void TakeOutput(std::string& output);

  // Goes as far as the input allows.
  Status Handshake();
  bool established() const { return peer_ != nullptr; }

  // The first few bytes that came from the socket, whatever they were.
  std::string_view opening() const { return opening_; }

  // Gives back input that Handshake has not seen, for a stream that is no TLS. Returns the size.
  std::size_t TakeInput(std::span<char> space);

  // The rest need an established session.

  // Returns the size, which is zero once the input is used up.
  Result<std::size_t> Decrypt(std::span<char> plain);
  Status Encrypt(std::string_view plain);

  // Encrypts with a fresh key from now on. The peer follows without a word.
  Status RenewKey();

  // These two may run beside Encrypt and RenewKey. CheckTrust disregards dates. A cluster key
  // names no node, so whoever has one may be any.
  Status CheckPeerIs(NodeId node) const;
  Status CheckTrust(const TlsCredentials& credentials) const;

 private:
  // Bounds what one connection decrypts before the others get their turn.
  static constexpr std::size_t kInputBytes = std::size_t{64} << 10;
  struct Peer;
  struct KeyCallbacks;

  TlsSession(ssl_st* ssl, Role role, bool keys_only);

  Status UseKeys(const std::vector<ClusterKey>& keys, std::size_t attempt);
  std::string WhyHandshakeFailed(const Status& failure) const;

  // OK if the call that returned `result` only lacks input.
  Status Judge(int result) const;

  ssl_st* const ssl_;
  const Role role_;
  const bool keys_only_;
  std::vector<ClusterKey> keys_;
  const ClusterKey* key_ = nullptr;  // Of `keys_`: the one that the dialer has offered.
  const std::unique_ptr<char[]> input_;
  std::string opening_;
  std::unique_ptr<const Peer> peer_;
};

}  // namespace synod
