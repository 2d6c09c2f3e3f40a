#include "network/authority.h"

#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <openssl/x509v3.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace synod::test {
namespace {

using SharedKey = std::shared_ptr<EVP_PKEY>;
using SharedCertificate = std::shared_ptr<X509>;

std::atomic<int> last_serial = 0;

void Insist(bool succeeded) {
  if (!succeeded) throw std::runtime_error("cannot make a test certificate");
}

std::string Printed(const auto& print) {
  const std::shared_ptr<BIO> out(BIO_new(BIO_s_mem()), BIO_free);
  Insist(print(out.get()) == 1);
  char* data = nullptr;
  const long size = BIO_get_mem_data(out.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

}  // namespace

struct Authority::Signer {
  // Signs itself if there is no `issuer`. A certificate without `spec.names` is an authority's.
  Signer(const std::string& name, const CertificateSpec& spec, const Signer* issuer)
      : key(spec.rsa_bits == 0 ? EVP_EC_gen(spec.curve.c_str()) : EVP_RSA_gen(spec.rsa_bits),
            EVP_PKEY_free) {
    if (issuer == nullptr) issuer = this;
    X509* const made = certificate.get();
    X509_set_version(made, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made), ++last_serial);
    X509_gmtime_adj(X509_getm_notBefore(made), std::chrono::seconds(spec.from).count());
    X509_gmtime_adj(X509_getm_notAfter(made), std::chrono::seconds(spec.until).count());
    X509_NAME* const subject = X509_NAME_new();
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
    X509_set_subject_name(made, subject);
    X509_NAME_free(subject);
    X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate.get()));
    X509_set_pubkey(made, key.get());
    if (spec.names.empty()) {
      Extend(NID_basic_constraints, "critical,CA:TRUE");
    } else {
      Extend(NID_subject_alt_name, spec.names);
      Extend(NID_ext_key_usage, spec.usage);
      if (!spec.key_usage.empty()) Extend(NID_key_usage, spec.key_usage);
    }
    Insist(X509_sign(made, issuer->key.get(), EVP_sha256()) > 0);
  }

  void Extend(int kind, const std::string& value) const {
    X509_EXTENSION* const extension = X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str());
    Insist(extension != nullptr && X509_add_ext(certificate.get(), extension, -1) == 1);
    X509_EXTENSION_free(extension);
  }

  std::string pem() const {
    return Printed([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
  }

  SharedKey key;
  SharedCertificate certificate{X509_new(), X509_free};
};

Authority::Authority(const std::string& name, const Authority* parent, std::chrono::hours until)
    : signer_(std::make_unique<Signer>(name, CertificateSpec{.until = until},
                                       parent != nullptr ? parent->signer_.get() : nullptr)) {
  std::string pattern = std::filesystem::temp_directory_path() / "synod-tls-XXXXXX";
  Insist(mkdtemp(pattern.data()) != nullptr);
  directory_ = pattern;
}

Authority::~Authority() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

Tls Authority::Issue(NodeId node, const CertificateSpec& spec) const {
  const std::string id = std::to_string(node.value());
  CertificateSpec full = spec;
  if (full.names.empty()) full.names = "URI:synod:node:" + id;
  const Signer issued("node " + id, full, signer_.get());
  const std::string stem = directory_ / std::to_string(++last_serial);
  Tls files{stem + ".pem", stem + ".key", stem + "-ca.pem"};
  WriteText(files.certificate_file, issued.pem());
  WriteText(files.key_file, Printed([&](BIO* out) {
              return PEM_write_bio_PrivateKey(out, issued.key.get(), nullptr, nullptr, 0, nullptr,
                                              nullptr);
            }));
  WriteText(files.ca_file, pem());
  return files;
}

std::string Authority::pem() const { return signer_->pem(); }

std::string ReadText(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void WriteText(const std::string& path, const std::string& text) { std::ofstream(path) << text; }

void EncryptKeyFile(const std::string& path) {
  const std::shared_ptr<BIO> in(BIO_new_file(path.c_str(), "r"), BIO_free);
  const SharedKey key(PEM_read_bio_PrivateKey(in.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  WriteText(path, Printed([&](BIO* out) {
              return PEM_write_bio_PKCS8PrivateKey(out, key.get(), EVP_aes_128_cbc(), "secret", 6,
                                                   nullptr, nullptr);
            }));
}

void CopyIdentity(const Tls& from, const Tls& to) {
  WriteText(to.certificate_file, ReadText(from.certificate_file));
  WriteText(to.key_file, ReadText(from.key_file));
}

}  // namespace synod::test
