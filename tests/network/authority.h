// Certificates for tests, in a temporary directory.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>

#include "synod/options.h"

namespace synod::test {

struct CertificateSpec {
  std::string names{};  // The subjectAltName, if it is not the node's own.
  std::string usage = "serverAuth,clientAuth";
  std::chrono::hours from{-48};  // Both are counted from now.
  std::chrono::hours until{24 * 365};
  unsigned rsa_bits = 0;  // Zero for an elliptic curve.
  std::string curve = "P-256";
  std::string key_usage{};  // Empty for no such extension.
};

class Authority {
 public:
  // A root, or an intermediate if it has a `parent`.
  explicit Authority(const std::string& name = "root", const Authority* parent = nullptr,
                     std::chrono::hours until = std::chrono::hours(24 * 3650));
  ~Authority();

  // Three fresh files. The CA file holds this authority alone.
  Tls Issue(NodeId node, const CertificateSpec& spec = {}) const;

  std::string pem() const;
  const std::filesystem::path& directory() const { return directory_; }

 private:
  struct Signer;

  std::filesystem::path directory_;
  std::unique_ptr<Signer> signer_;
};

std::string ReadText(const std::string& path);
void WriteText(const std::string& path, const std::string& text);
void EncryptKeyFile(const std::string& path);

// Puts the certificate and key of `from` into the files of `to`.
void CopyIdentity(const Tls& from, const Tls& to);

}  // namespace synod::test
