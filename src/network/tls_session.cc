#include "network/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "network/certificate.h"

namespace synod {
namespace {

constexpr std::size_t kOpeningBytes = 16;

Status TlsFailure(const auto&... parts) { return Error(StatusCode::kIoError, parts...); }

std::string ExplainAlert(int alert) {
  // A listener without a certificate sends this one too.
  if (alert == SSL_AD_PROTOCOL_VERSION) return "it has no certificate, or does not speak TLS 1.3";
  const char* const name = alert == SSL_AD_CERTIFICATE_REQUIRED  // OpenSSL 3.0 has no name for it.
                               ? "certificate required"
                               : SSL_alert_desc_string_long(alert);
  return Text("it refused this node with the TLS alert \"", name, "\"");
}

std::string WhyTlsFailed(const SSL* ssl) {
  const unsigned long error = ERR_peek_error();
  const int reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
  const std::string text = TakeOpenSslError();
  // With a cluster key no certificate is checked, and the verdict is a new session's, an error.
  const long verdict = SSL_session_reused(ssl) == 1 ? X509_V_OK : SSL_get_verify_result(ssl);
  if (verdict != X509_V_OK) {
    return Text("its certificate is not trusted: ", MeansUnknownAuthority(verdict)
                                                        ? "no authority in the CA file signed it"
                                                        : X509_verify_cert_error_string(verdict));
  }
  if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) return "it showed no certificate";
  if (reason == SSL_R_UNSUPPORTED_PROTOCOL) return "it does not speak TLS 1.3";
  if (reason >= SSL_AD_REASON_OFFSET && reason < SSL_AD_REASON_OFFSET + 256) {
    return ExplainAlert(reason - SSL_AD_REASON_OFFSET);
  }
  return Text("TLS failed: ", text);
}

// OpenSSL takes a pre-shared key as a session to resume, and wants both in the same context.
constexpr std::array<unsigned char, 5> kKeyContext{'s', 'y', 'n', 'o', 'd'};

// Null if OpenSSL fails.
SSL_SESSION* SessionOfKey(SSL* ssl, const ClusterKey& key) {
  constexpr std::array<unsigned char, 2> kSuiteId{0x13, 0x02};  // That of kKeyCipherSuite.
  const SSL_CIPHER* const suite = SSL_CIPHER_find(ssl, kSuiteId.data());
  std::unique_ptr<SSL_SESSION, decltype(&SSL_SESSION_free)> session(SSL_SESSION_new(),
                                                                    SSL_SESSION_free);
  const auto* const secret = reinterpret_cast<const unsigned char*>(key.secret.data());
  const bool made =
      suite != nullptr && session && SSL_SESSION_set_cipher(session.get(), suite) == 1 &&
      SSL_SESSION_set_protocol_version(session.get(), TLS1_3_VERSION) == 1 &&
      SSL_SESSION_set1_id_context(session.get(), kKeyContext.data(), kKeyContext.size()) == 1 &&
      SSL_SESSION_set1_master_key(session.get(), secret, key.secret.size()) == 1;
  return made ? session.release() : nullptr;
}

}  // namespace

// The peer has proved exactly one of these.
struct TlsSession::Peer {
  Certificates chain;  // All that it showed, since another CA file may need another path.
  const ClusterKey* key = nullptr;
};

// OpenSSL's callbacks for pre-shared keys. Returning 0 fails the handshake.
struct TlsSession::KeyCallbacks {
  static TlsSession& Of(const SSL* ssl) { return *static_cast<TlsSession*>(SSL_get_app_data(ssl)); }

  static int Offer(SSL* ssl, const EVP_MD* /*hash*/, const unsigned char** identity,
                   std::size_t* size, SSL_SESSION** session) {
    const ClusterKey& key = *Of(ssl).key_;
    *identity = reinterpret_cast<const unsigned char*>(key.identity.data());
    *size = key.identity.size();
    *session = SessionOfKey(ssl, key);
    return *session != nullptr ? 1 : 0;
  }

  // OpenSSL asks about each identity until one is known and fits the cipher suite's hash. So if it
  // takes any, that is the last one found here.
  static int Find(SSL* ssl, const unsigned char* identity, std::size_t size,
                  SSL_SESSION** session) {
    TlsSession& self = Of(ssl);
    const std::string_view name(reinterpret_cast<const char*>(identity), size);
    const auto key = std::ranges::find(self.keys_, name, &ClusterKey::identity);
    *session = nullptr;
    if (key == self.keys_.end()) return 1;
    self.key_ = &*key;
    *session = SessionOfKey(ssl, *key);
    return *session != nullptr ? 1 : 0;
  }
};

Result<std::unique_ptr<TlsSession>> TlsSession::New(const TlsCredentials& credentials, Role role,
                                                    std::size_t attempt) {
  std::unique_ptr<BIO, OpenSslFree> in(BIO_new(BIO_s_mem()));
  std::unique_ptr<BIO, OpenSslFree> out(BIO_new(BIO_s_mem()));
  SSL* const ssl = in && out ? SSL_new(credentials.context.get()) : nullptr;
  if (ssl == nullptr) return TlsFailure("TLS cannot start: ", TakeOpenSslError());
  SSL_set_bio(ssl, in.release(), out.release());
  (role == Role::kDialer ? SSL_set_connect_state : SSL_set_accept_state)(ssl);
  std::unique_ptr<TlsSession> session(new TlsSession(ssl, role, credentials.keys_only));
  if (!credentials.keys.empty()) SYNOD_RETURN_IF_ERROR(session->UseKeys(credentials.keys, attempt));
  return session;
}

TlsSession::TlsSession(SSL* ssl, Role role, bool keys_only)
    : ssl_(ssl),
      role_(role),
      keys_only_(keys_only),
      input_(std::make_unique_for_overwrite<char[]>(kInputBytes)) {}

Status TlsSession::UseKeys(const std::vector<ClusterKey>& keys, std::size_t attempt) {
  keys_ = keys;
  bool usable = SSL_set_app_data(ssl_, this) == 1 &&
                SSL_set_session_id_context(ssl_, kKeyContext.data(), kKeyContext.size()) == 1;
  if (role_ == Role::kListener) {
    SSL_set_psk_find_session_callback(ssl_, KeyCallbacks::Find);
  } else {
    key_ = &keys_[attempt % keys_.size()];
    SSL_set_psk_use_session_callback(ssl_, KeyCallbacks::Offer);
    usable = usable && SSL_set_ciphersuites(ssl_, kKeyCipherSuite) == 1;
  }
  return usable ? Status::Ok() : TlsFailure("TLS cannot start: ", TakeOpenSslError());
}

TlsSession::~TlsSession() { SSL_free(ssl_); }

// If memory runs out here, the next record fails its check.
void TlsSession::Commit(std::size_t size) {
  opening_.append(input_.get(), std::min(size, kOpeningBytes - opening_.size()));
  BIO_write(SSL_get_rbio(ssl_), input_.get(), static_cast<int>(size));
}

void TlsSession::TakeOutput(std::string& output) {
  BIO* const out = SSL_get_wbio(ssl_);
  output.resize(BIO_ctrl_pending(out));
  if (!output.empty()) BIO_read(out, output.data(), static_cast<int>(output.size()));
}

std::size_t TlsSession::TakeInput(std::span<char> space) {
  std::size_t size = 0;
  BIO_read_ex(SSL_get_rbio(ssl_), space.data(), space.size(), &size);
  return size;
}

std::string TlsSession::WhyHandshakeFailed(const Status& failure) const {
  if (keys_.empty() || SSL_session_reused(ssl_) == 1) return failure.message();
  const std::string cause = role_ == Role::kDialer
                                ? Text("it did not take the cluster key ", key_->fingerprint)
                                : "it proved none of this node's cluster keys";
  return Text(cause, " (", failure.message(), ")");
}

Status TlsSession::Handshake() {
  ERR_clear_error();
  if (const int result = SSL_do_handshake(ssl_); result != 1) {
    const Status verdict = Judge(result);
    return verdict.ok() ? verdict : TlsFailure(WhyHandshakeFailed(verdict));
  }
  // No tickets are issued, so only a cluster key resumes a session.
  if (SSL_session_reused(ssl_) == 1 && key_ != nullptr) {
    peer_ = std::make_unique<const Peer>(Peer{nullptr, key_});
    return Status::Ok();
  }
  if (keys_only_) return TlsFailure("it proved no cluster key");
  X509* const own = sk_X509_value(SSL_get0_verified_chain(ssl_), 0);
  if (own == nullptr) return TlsFailure("it showed no certificate");
  // OpenSSL's list has the peer's own certificate only on the side that dialled.
  Certificates chain(X509_chain_up_ref(SSL_get_peer_cert_chain(ssl_)));
  if (!chain ||
      (role_ == Role::kListener &&
       X509_add_cert(chain.get(), own, X509_ADD_FLAG_UP_REF | X509_ADD_FLAG_PREPEND) != 1)) {
    return TlsFailure("TLS failed: ", TakeOpenSslError());
  }
  peer_ = std::make_unique<const Peer>(Peer{std::move(chain)});
  return Status::Ok();
}

Result<std::size_t> TlsSession::Decrypt(std::span<char> plain) {
  std::size_t size = 0;
  ERR_clear_error();
  if (SSL_read_ex(ssl_, plain.data(), plain.size(), &size) == 1) return size;
  if (Status failure = Judge(0); !failure.ok()) return failure;
  return 0;
}

Status TlsSession::Encrypt(std::string_view plain) {
  std::size_t size = 0;
  if (SSL_write_ex(ssl_, plain.data(), plain.size(), &size) == 1) return Status::Ok();
  return TlsFailure(WhyTlsFailed(ssl_));
}

Status TlsSession::RenewKey() {
  if (SSL_key_update(ssl_, SSL_KEY_UPDATE_NOT_REQUESTED) == 1) return Status::Ok();
  return TlsFailure(WhyTlsFailed(ssl_));
}

// Worded to read well in the logs of both nodes.
Status TlsSession::CheckPeerIs(NodeId node) const {
  if (peer_->key != nullptr) return Status::Ok();
  const Result<NodeId> named = NodeNamedBy(sk_X509_value(peer_->chain.get(), 0));
  if (named.ok() && named.value() == node) return Status::Ok();
  return TlsFailure(
      "the certificate shown for node ", node, " ",
      named.ok() ? Text("is that of node ", named.value()) : named.status().message());
}

Status TlsSession::CheckTrust(const TlsCredentials& credentials) const {
  if (const ClusterKey* const key = peer_->key) {
    if (std::ranges::count(credentials.keys, key->identity, &ClusterKey::identity) != 0) {
      return Status::Ok();
    }
    return TlsFailure("the cluster key ", key->fingerprint, " has left the key file");
  }
  const Result<Certificates> path =
      VerifyChain(SSL_CTX_get_cert_store(credentials.context.get()), peer_->chain,
                  role_ == Role::kDialer ? X509_PURPOSE_SSL_SERVER : X509_PURPOSE_SSL_CLIENT,
                  X509_V_FLAG_NO_CHECK_TIME);
  if (path.ok()) return Status::Ok();
  return TlsFailure("it is no longer trusted: ", path.status().message());
}

Status TlsSession::Judge(int result) const {
  const int kind = SSL_get_error(ssl_, result);
  if (kind == SSL_ERROR_WANT_READ) return Status::Ok();
  if (kind == SSL_ERROR_ZERO_RETURN) return TlsFailure("it closed the TLS session");
  return TlsFailure(WhyTlsFailed(ssl_));
}

}  // namespace synod
