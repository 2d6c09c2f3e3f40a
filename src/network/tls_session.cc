#include "network/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <utility>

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
  if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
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

}  // namespace

struct TlsSession::Peer {
  Certificates chain;  // All that it showed, since another CA file may need another path.
};

Result<std::unique_ptr<TlsSession>> TlsSession::New(const TlsCredentials& credentials, Role role) {
  std::unique_ptr<BIO, OpenSslFree> in(BIO_new(BIO_s_mem()));
  std::unique_ptr<BIO, OpenSslFree> out(BIO_new(BIO_s_mem()));
  SSL* const ssl = in && out ? SSL_new(credentials.context.get()) : nullptr;
  if (ssl == nullptr) return TlsFailure("TLS cannot start: ", TakeOpenSslError());
  SSL_set_bio(ssl, in.release(), out.release());
  (role == Role::kDialer ? SSL_set_connect_state : SSL_set_accept_state)(ssl);
  return std::unique_ptr<TlsSession>(new TlsSession(ssl, role));
}

TlsSession::TlsSession(SSL* ssl, Role role)
    : ssl_(ssl), role_(role), input_(std::make_unique_for_overwrite<char[]>(kInputBytes)) {}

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

Status TlsSession::Handshake() {
  ERR_clear_error();
  if (const int result = SSL_do_handshake(ssl_); result != 1) return Judge(result);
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
  const Result<NodeId> named = NodeNamedBy(sk_X509_value(peer_->chain.get(), 0));
  if (named.ok() && named.value() == node) return Status::Ok();
  return TlsFailure(
      "the certificate shown for node ", node, " ",
      named.ok() ? Text("is that of node ", named.value()) : named.status().message());
}

Status TlsSession::CheckTrust(const TlsCredentials& credentials) const {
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
