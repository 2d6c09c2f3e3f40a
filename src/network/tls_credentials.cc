#include "network/tls_credentials.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "network/certificate.h"
#include "network/tls_session.h"

namespace synod {
namespace {

constexpr std::time_t kExpiryWarningSeconds = std::time_t{30} * 24 * 60 * 60;
constexpr int kSecurityLevel = 2;         // 112 bits: RSA keys of 2048 bits, and no SHA-1.
constexpr int kMaxChainBytes = 12 << 10;  // A handshake's flight must fit a new socket's buffer.

// One of the three files, for messages about it.
struct TlsFile {
  std::string_view kind;
  const std::string& path;

  std::string Name() const { return Text("the TLS ", kind, " file \"", path, "\""); }
  Status Fault(const auto&... parts) const {
    return Error(StatusCode::kInvalidArgument, Name(), " ", parts...);
  }
  template <typename T>
  Result<T> Blame(Result<T> result) const {
    if (!result.ok()) return Fault(result.status().message());
    return result;
  }
};

Result<std::shared_ptr<SSL_CTX>> NewTlsContext() {
  std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1) {
    return Error(StatusCode::kUnsupported, "OpenSSL offers no TLS 1.3: ", TakeOpenSslError());
  }
  SSL_CTX_set_security_level(context,
                             std::max(SSL_CTX_get_security_level(context), kSecurityLevel));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);

  // A stolen cluster key opens no recorded traffic, as each connection also makes a key exchange.
  SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX);

  // Every connection shows its certificate or key, and a listener sends nothing after its answer.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  return owner;
}

Status TrustAuthorities(SSL_CTX* context, const TlsFile& file) {
  SYNOD_ASSIGN_OR_RETURN(const Certificates authorities, file.Blame(ReadCertificates(file.path)));
  X509_STORE* const store = SSL_CTX_get_cert_store(context);
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // An authority need not be a root.
  X509_STORE_set_get_issuer(store, FindAuthority);
  X509_VERIFY_PARAM_set_auth_level(X509_STORE_get0_param(store),
                                   SSL_CTX_get_security_level(context));
  for (int i = 0; i < sk_X509_num(authorities.get()); ++i) {
    if (X509_STORE_add_cert(store, sk_X509_value(authorities.get(), i)) != 1) {
      return file.Fault("cannot be used: ", TakeOpenSslError());
    }
  }
  return Status::Ok();
}

Status PresentChain(SSL_CTX* context, const Certificates& chain, const TlsFile& file,
                    const TlsFile& key_file) {
  SYNOD_ASSIGN_OR_RETURN(const KeyPtr key, key_file.Blame(ReadKey(key_file.path)));
  X509* const own = sk_X509_value(chain.get(), 0);
  if (X509_check_private_key(own, key.get()) != 1) {
    ERR_clear_error();
    return key_file.Fault("does not match ", file.Name());
  }
  int bytes = 0;
  for (int i = 0; i < sk_X509_num(chain.get()); ++i) {
    bytes += i2d_X509(sk_X509_value(chain.get(), i), nullptr);
  }
  if (bytes > kMaxChainBytes) {
    return file.Fault("has ", bytes, " bytes of certificates, and the limit is ", kMaxChainBytes,
                      ": keep only the node's own and its intermediates");
  }
  bool usable =
      SSL_CTX_use_certificate(context, own) == 1 && SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  for (int i = 1; usable && i < sk_X509_num(chain.get()); ++i) {
    usable = SSL_CTX_add1_chain_cert(context, sk_X509_value(chain.get(), i)) == 1;
  }
  return usable ? Status::Ok() : file.Fault("cannot be used: ", TakeOpenSslError());
}

// A chain can verify although TLS 1.3, or the machine's openssl.cnf, has no use for its key.
Status RehearseHandshake(SSL_CTX* context, const TlsFile& file) {
  constexpr int kMaxFlights = 8;  // Three, or five if the listener asks for another key share.
  using SslPtr = std::unique_ptr<SSL, decltype(&SSL_free)>;
  const SslPtr dialer(SSL_new(context), SSL_free);
  const SslPtr listener(SSL_new(context), SSL_free);
  BIO* dialer_end = nullptr;
  BIO* listener_end = nullptr;
  if (!dialer || !listener || BIO_new_bio_pair(&dialer_end, 0, &listener_end, 0) != 1) {
    return file.Fault("cannot be used: ", TakeOpenSslError());
  }
  SSL_set_bio(dialer.get(), dialer_end, dialer_end);
  SSL_set_bio(listener.get(), listener_end, listener_end);
  ERR_clear_error();
  for (int flight = 0; flight < kMaxFlights && ERR_peek_error() == 0; ++flight) {
    if (flight % 2 == 0) {
      SSL_connect(dialer.get());
    } else if (SSL_accept(listener.get()) == 1) {
      return Status::Ok();
    }
  }
  return file.Fault("fails a TLS 1.3 handshake with itself (", TakeOpenSslError(),
                    "): its key must be RSA, Ed25519, Ed448, P-256, P-384 or P-521, and ",
                    "openssl.cnf must allow both that and TLS 1.3");
}

// The machine's openssl.cnf may rule out the one cipher suite that cluster keys use.
Status RehearseKeyedHandshake(const TlsCredentials& credentials) {
  SYNOD_ASSIGN_OR_RETURN(auto speaker, TlsSession::New(credentials, TlsSession::Role::kDialer));
  SYNOD_ASSIGN_OR_RETURN(auto hearer, TlsSession::New(credentials, TlsSession::Role::kListener));
  for (std::string flight; !speaker->established(); std::swap(speaker, hearer)) {
    if (const Status status = speaker->Handshake(); !status.ok()) {
      return Error(StatusCode::kInvalidArgument, "the cluster key fails a handshake with itself (",
                   status.message(), "): openssl.cnf must allow TLS 1.3 with ", kKeyCipherSuite);
    }
    speaker->TakeOutput(flight);
    const std::span<char> space = hearer->Space();
    hearer->Commit(flight.copy(space.data(), space.size()));
  }
  return Status::Ok();
}

bool NamesCertificates(const Tls& files) {
  return !files.certificate_file.empty() || !files.key_file.empty() || !files.ca_file.empty();
}

Status LoadCertificates(const Tls& files, NodeId self, TlsCredentials& loaded) {
  const TlsFile own{"certificate", files.certificate_file};
  const TlsFile authorities{"CA", files.ca_file};
  SYNOD_ASSIGN_OR_RETURN(const Certificates chain, own.Blame(ReadCertificates(own.path)));
  SYNOD_ASSIGN_OR_RETURN(const NodeId named, own.Blame(NodeNamedBy(sk_X509_value(chain.get(), 0))));
  if (named != self) return own.Fault("is for node ", named, ", but this is node ", self);

  SYNOD_RETURN_IF_ERROR(PresentChain(loaded.context.get(), chain, own, {"key", files.key_file}));
  SYNOD_RETURN_IF_ERROR(TrustAuthorities(loaded.context.get(), authorities));

  for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
    const Result<Certificates> path =
        VerifyChain(SSL_CTX_get_cert_store(loaded.context.get()), chain, purpose, 0);
    if (!path.ok()) {
      return own.Fault("fails against ", authorities.Name(), ": ", path.status().message());
    }
    for (int i = 0; i < sk_X509_num(path.value().get()); ++i) {
      const X509* const link = sk_X509_value(path.value().get(), i);
      const std::time_t expiry = ToUnixTime(X509_get0_notAfter(link));
      if (loaded.expiry != 0 && expiry >= loaded.expiry) continue;
      loaded.expiry = expiry;
      loaded.first_to_expire =
          i == 0 ? own.Name() : Text("the authority \"", SubjectOf(link), "\"");
    }
  }
  return RehearseHandshake(loaded.context.get(), own);
}

}  // namespace

bool TlsCredentials::AreWanted(const TransportOptions& options) {
  return NamesCertificates(options.tls) || !options.cluster_key_file.empty();
}

Result<TlsCredentials> TlsCredentials::Load(const TransportOptions& options) {
  TlsCredentials loaded;
  SYNOD_ASSIGN_OR_RETURN(loaded.context, NewTlsContext());
  loaded.keys_only = !NamesCertificates(options.tls);
  if (!loaded.keys_only) {
    SYNOD_RETURN_IF_ERROR(LoadCertificates(options.tls, options.node_id, loaded));
  }
  if (!options.cluster_key_file.empty()) {
    SYNOD_ASSIGN_OR_RETURN(loaded.keys, ReadClusterKeys(options.cluster_key_file));
    SYNOD_RETURN_IF_ERROR(RehearseKeyedHandshake(loaded));
  }
  return loaded;
}

void TlsCredentials::ReportExpiry(const Reporter& reporter) const {
  if (keys_only) return;
  const std::time_t left = expiry - std::time(nullptr);
  if (left <= 0) {
    reporter.Error(first_to_expire, " expired on ", FormatTime(expiry),
                   ": peers refuse new connections until it is renewed and reloaded");
  } else if (left < kExpiryWarningSeconds) {
    reporter.Warning(first_to_expire, " expires on ", FormatTime(expiry), ": renew and reload it");
  }
}

}  // namespace synod
