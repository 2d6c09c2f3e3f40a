// What the TLS code needs of X.509 and of OpenSSL's errors. No other code includes this.
#pragma once

#include <openssl/x509.h>

#include <ctime>
#include <memory>
#include <string>
#include <type_traits>

#include "synod/status.h"
#include "synod/types.h"

namespace synod {

struct OpenSslFree {
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(STACK_OF(X509) * list) const { sk_X509_pop_free(list, X509_free); }
  void operator()(X509_STORE_CTX* context) const { X509_STORE_CTX_free(context); }
};
using KeyPtr = std::unique_ptr<EVP_PKEY, OpenSslFree>;

// Never empty. In a chain, a node's own certificate comes first.
using Certificates = std::unique_ptr<STACK_OF(X509), OpenSslFree>;

// Says why the last call on this thread failed, and empties the thread's queue of errors.
std::string TakeOpenSslError();

// The error messages of the functions below continue a sentence that begins with the name of the
// file or certificate.
Result<std::string> ReadTextFile(const std::string& path);
Result<Certificates> ReadCertificates(const std::string& path);
Result<KeyPtr> ReadKey(const std::string& path);
Result<NodeId> NodeNamedBy(const X509* certificate);

// How OpenSSL passes a certificate that is only read.
using ReadOnlyCertificate = std::conditional_t<OPENSSL_VERSION_MAJOR >= 4, const X509, X509>;

// For X509_STORE_set_get_issuer. Without key identifiers, OpenSSL tries only the first authority of
// the right name. This picks the one that signed. It looks only among the trusted.
int FindAuthority(X509** authority, X509_STORE_CTX* context, ReadOnlyCertificate* certificate);

// `verdict` is one of OpenSSL's X509_V_*.
bool MeansUnknownAuthority(long verdict);

// Returns the chain from the first of `offered` to an authority in `trusted`. `purpose` and `flags`
// are OpenSSL's X509_PURPOSE_* and X509_V_FLAG_*.
Result<Certificates> VerifyChain(X509_STORE* trusted, const Certificates& offered, int purpose,
                                 unsigned long flags);

std::string SubjectOf(const X509* certificate);
std::time_t ToUnixTime(const ASN1_TIME* time);
std::string FormatTime(std::time_t time);

}  // namespace synod
