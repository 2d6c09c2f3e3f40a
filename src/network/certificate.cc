#include "network/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <strings.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <set>
#include <sstream>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "synod/internal/parse_number.h"

namespace synod {
namespace {

constexpr std::uintmax_t kMaxPemBytes = 1 << 20;
constexpr std::string_view kNodeUri = "synod:node:";

using BioPtr = std::unique_ptr<BIO, OpenSslFree>;

Status Unfit(const auto&... parts) { return Error(StatusCode::kInvalidArgument, parts...); }

// Only a regular file will do, since a pipe could block and could not be read again.
Result<BioPtr> OpenPem(const std::string& path) {
  if (path.find('\0') != std::string::npos) return Unfit("has a NUL byte in its name");
  std::error_code error;
  const bool regular = std::filesystem::is_regular_file(path, error);
  if (error) return Unfit("cannot be read: ", error.message());
  if (!regular) return Unfit("is not a regular file");
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (!error && size > kMaxPemBytes) {
    return Unfit("has ", size, " bytes, and the limit is ", kMaxPemBytes);
  }
  std::FILE* const file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return Unfit("cannot be read: ", std::generic_category().message(errno));
  BioPtr bio(BIO_new_fp(file, BIO_CLOSE));
  if (bio) return bio;
  std::fclose(file);
  return Unfit("cannot be read: ", TakeOpenSslError());
}

// Counts those too that OpenSSL skips without a word, such as an indented one. '#' hides one.
int CountCertificates(const std::string& text) {
  int count = 0;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t begin = line.find("-----BEGIN ");
    if (begin < line.find('#') && line.find("CERTIFICATE-----", begin) != std::string::npos)
      ++count;
  }
  return count;
}

// Without this, OpenSSL would ask for a password on the terminal.
int RefusePassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* asked) {
  *static_cast<bool*>(asked) = true;
  return -1;
}

// Zero if `name` is not a node's.
NodeId NodeIn(const GENERAL_NAME& name) {
  if (name.type != GEN_URI) return {};
  const ASN1_STRING* const text = name.d.uniformResourceIdentifier;
  const std::string_view uri(reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
                             ASN1_STRING_length(text));
  if (uri.size() <= kNodeUri.size() ||
      strncasecmp(uri.data(), kNodeUri.data(), kNodeUri.size()) != 0) {
    return {};
  }
  return NodeId{ParseNumber<std::uint64_t>(uri.substr(kNodeUri.size())).value_or(0)};
}

std::string WhyUnverified(const X509_STORE_CTX* context) {
  const int error = X509_STORE_CTX_get_error(context);
  X509* const culprit = X509_STORE_CTX_get_current_cert(context);
  if (culprit == nullptr) return X509_verify_cert_error_string(error);
  const std::string name = Text("the certificate \"", SubjectOf(culprit), "\"");
  if (MeansUnknownAuthority(error))
    return Text(name, " is not signed by an authority in the CA file");
  switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return Text(name, " expired on ", FormatTime(ToUnixTime(X509_get0_notAfter(culprit))));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return Text(name, " is not valid before ",
                  FormatTime(ToUnixTime(X509_get0_notBefore(culprit))));
    case X509_V_ERR_INVALID_PURPOSE:
      if (X509_STORE_CTX_get_error_depth(context) == 0 &&
          (X509_get_key_usage(culprit) & KU_DIGITAL_SIGNATURE) == 0) {
        return Text(name, " must have digitalSignature in its keyUsage");
      }
      return Text(name, " must allow both serverAuth and clientAuth");
    default:
      return Text(name, " is invalid: ", X509_verify_cert_error_string(error));
  }
}

bool HasSigned(X509* authority, ReadOnlyCertificate* certificate) {
  ERR_set_mark();  // An error left here would end a handshake that only lacks input.
  const bool signs = X509_check_issued(authority, certificate) == X509_V_OK &&
                     X509_verify(certificate, X509_get0_pubkey(authority)) == 1;
  ERR_pop_to_mark();
  return signs;
}

}  // namespace

// OpenSSL's own reading of a file takes a failed read, or a line that starts with NUL, for its end.
Result<std::string> ReadTextFile(const std::string& path) {
  SYNOD_ASSIGN_OR_RETURN(const BioPtr file, OpenPem(path));
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() <= kMaxPemBytes) {
    const int size = BIO_read(file.get(), block.data(), block.size());
    if (size == 0) return text;
    if (size < 0) return Unfit("cannot be read: ", TakeOpenSslError());
    text.append(block.data(), size);
  }
  return Unfit("has grown beyond the limit of ", kMaxPemBytes, " bytes");
}

std::string TakeOpenSslError() {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "OpenSSL gave no reason";
}

Result<Certificates> ReadCertificates(const std::string& path) {
  ERR_clear_error();
  SYNOD_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  const BioPtr file(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  Certificates list(sk_X509_new_null());
  if (!file || !list) return Unfit("cannot be read: ", TakeOpenSslError());
  bool asked = false;
  while (X509* const next = PEM_read_bio_X509(file.get(), nullptr, RefusePassword, &asked)) {
    if (sk_X509_push(list.get(), next) > 0) continue;
    X509_free(next);
    break;
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  const std::string why = TakeOpenSslError();
  const int count = sk_X509_num(list.get());
  if (!at_end) return Unfit("is damaged at certificate ", count + 1, ": ", why);
  if (count <= 0) return Unfit("is not PEM: no line starts with -----BEGIN CERTIFICATE-----");
  if (const int meant = CountCertificates(text); meant > count) {
    return Unfit("has ", meant, " certificates, and only ", count, " can be read: the first line ",
                 "of each must be just -----BEGIN CERTIFICATE-----");
  }
  return list;
}

Result<KeyPtr> ReadKey(const std::string& path) {
  SYNOD_ASSIGN_OR_RETURN(const BioPtr file, OpenPem(path));
  bool asked = false;
  KeyPtr key(PEM_read_bio_PrivateKey(file.get(), nullptr, RefusePassword, &asked));
  ERR_clear_error();
  if (key) return key;
  return Unfit(asked ? "is encrypted; `openssl pkey` writes a copy without the password"
                     : "holds no private key in PEM form");
}

Result<NodeId> NodeNamedBy(const X509* certificate) {
  auto* const names = static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr));
  ERR_clear_error();  // A malformed extension names no node.
  std::set<NodeId> nodes;
  for (int i = 0; i < sk_GENERAL_NAME_num(names); ++i) {
    nodes.insert(NodeIn(*sk_GENERAL_NAME_value(names, i)));
  }
  GENERAL_NAMES_free(names);
  nodes.erase(NodeId{});
  if (nodes.size() == 1) return *nodes.begin();
  if (!nodes.empty()) return Unfit("names several nodes (", Join(nodes), "), and must name one");
  return Unfit("names no node: it needs the subjectAltName URI:", kNodeUri, "<id>");
}

int FindAuthority(X509** authority, X509_STORE_CTX* context, ReadOnlyCertificate* certificate) {
  const int found = X509_STORE_CTX_get1_issuer(authority, context, certificate);
  if (found != 1) return found;
  const Certificates namesakes(
      X509_STORE_CTX_get1_certs(context, X509_get_issuer_name(certificate)));
  if (sk_X509_num(namesakes.get()) < 2 || HasSigned(*authority, certificate)) return 1;
  const auto expiry = [](const X509* any) { return ToUnixTime(X509_get0_notAfter(any)); };
  X509* signer = nullptr;
  for (int i = 0; i < sk_X509_num(namesakes.get()); ++i) {
    X509* const next = sk_X509_value(namesakes.get(), i);
    if ((signer == nullptr || expiry(next) > expiry(signer)) && HasSigned(next, certificate)) {
      signer = next;
    }
  }
  if (signer != nullptr && X509_up_ref(signer) == 1) X509_free(std::exchange(*authority, signer));
  return 1;
}

bool MeansUnknownAuthority(long verdict) {
  return verdict == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
         verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
         verdict == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN;
}

Result<Certificates> VerifyChain(X509_STORE* trusted, const Certificates& offered, int purpose,
                                 unsigned long flags) {
  const std::unique_ptr<X509_STORE_CTX, OpenSslFree> context(X509_STORE_CTX_new());
  X509* const first = sk_X509_value(offered.get(), 0);
  if (!context || X509_STORE_CTX_init(context.get(), trusted, first, offered.get()) != 1 ||
      X509_STORE_CTX_set_purpose(context.get(), purpose) != 1) {
    return Unfit(TakeOpenSslError());
  }
  X509_STORE_CTX_set_flags(context.get(), flags);
  const bool verified = X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  if (!verified) return Unfit(WhyUnverified(context.get()));
  Certificates chain(X509_STORE_CTX_get1_chain(context.get()));
  if (!chain) return Unfit(TakeOpenSslError());
  return chain;
}

std::string SubjectOf(const X509* certificate) {
  std::array<char, 200> text{};
  X509_NAME_oneline(X509_get_subject_name(certificate), text.data(), text.size());
  return text.data();
}

std::time_t ToUnixTime(const ASN1_TIME* time) {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? timegm(&parts) : 0;
}

std::string FormatTime(std::time_t time) {
  std::tm parts{};
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%F %T UTC", gmtime_r(&time, &parts));
  return text.data();
}

}  // namespace synod
