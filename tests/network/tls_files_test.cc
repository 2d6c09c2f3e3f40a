// What a node makes of its own TLS files, and of having none.
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <openssl/err.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "network/authority.h"
#include "network/harness.h"

// While it is set, whatever address this thread asks for, it gets the same port on loopback.
static thread_local bool confined_to_loopback = false;
// NOLINTBEGIN(readability-identifier-naming)
extern "C" decltype(bind) __real_bind;
extern "C" int __wrap_bind(int descriptor, const sockaddr* address, socklen_t size) {
  if (!confined_to_loopback) return __real_bind(descriptor, address, size);
  if (address->sa_family == AF_INET6) {
    sockaddr_in6 local = *reinterpret_cast<const sockaddr_in6*>(address);
    local.sin6_addr = in6addr_loopback;
    return __real_bind(descriptor, reinterpret_cast<const sockaddr*>(&local), sizeof local);
  }
  sockaddr_in local = *reinterpret_cast<const sockaddr_in*>(address);
  local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return __real_bind(descriptor, reinterpret_cast<const sockaddr*>(&local), sizeof local);
}
// NOLINTEND(readability-identifier-naming)

namespace synod::test {
namespace {

using namespace std::chrono_literals;

class TlsFilesTest : public testing::Test {
 protected:
  TransportOptions With(const Tls& files) const {
    TransportOptions options = cluster_.OptionsOf(kOne);
    options.tls = files;
    return options;
  }

  Status Open(const Tls& files) const { return NewTcpTransport(With(files)).status(); }

  void ExpectRefusal(const Tls& files, const std::string& file, const std::string& cause) const {
    const Status status = Open(files);
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument) << cause;
    EXPECT_THAT(status.message(), testing::HasSubstr('"' + file + '"'));
    EXPECT_THAT(status.message(), testing::HasSubstr(cause));
    EXPECT_EQ(ERR_peek_error(), 0) << "an error was left for the application to find";
  }

  // Whether a node that believes itself to be listening on `host` is refused for it. If so, it must
  // start with insecure_network, and warn.
  bool IsRefusedOn(const std::string& host, const Tls& files = {},
                   const std::string& key = "") const {
    TransportOptions options = With(files);
    options.cluster_key_file = key;
    options.listen_address = Text(host, ":", cluster_.PortOf(kOne));
    const auto look_up = [](const std::string& name) {
      return IpList{name == "inside.test" ? "127.0.0.1" : "192.0.2.1"};
    };
    confined_to_loopback = true;
    const Status refusal = NewTcpTransport(options, {.look_up = look_up}).status();
    options.insecure_network = !refusal.ok();
    const Node one(options, {.look_up = look_up});
    confined_to_loopback = false;
    EXPECT_EQ(one.log().Count("without TLS: whoever can reach"), refusal.ok() ? 0 : 1);
    for (const char* way : {"(cluster_key_file", "(tls)", "(insecure_network)"}) {
      EXPECT_TRUE(refusal.ok() || refusal.message().find(way) != std::string::npos) << way;
    }
    return !refusal.ok();
  }

  const Cluster cluster_{1};
  const Authority authority_;
};

TEST_F(TlsFilesTest, AnUnfitCertificateIsRefusedWithItsCause) {
  for (const auto& [spec, cause] : std::vector<std::pair<CertificateSpec, std::string>>{
           {{.names = "URI:synod:node:2"}, "is for node 2, but this is node 1"},
           {{.names = "URI:synod:node:11"}, "is for node 11"},
           {{.names = "DNS:synod:node:1"}, "needs the subjectAltName URI:synod:node:<id>"},
           {{.names = "URI:synod:node:1x"}, "names no node"},
           {{.names = "URI:synod:node:18446744073709551617"}, "names no node"},
           {{.names = "DER:05:00"}, "names no node"},
           {{.names = "URI:synod:node:1,URI:synod:node:2"}, "names several nodes (1, 2)"},
           {{.usage = "serverAuth"}, "must allow both serverAuth and clientAuth"},
           {{.usage = "clientAuth"}, "must allow both serverAuth and clientAuth"},
           {{.key_usage = "keyEncipherment"}, "must have digitalSignature in its keyUsage"},
           {{.curve = "secp256k1"}, "fails a TLS 1.3 handshake"},
           {{.curve = "P-224"}, "fails a TLS 1.3 handshake"},
           {{.until = -1h}, "expired on 2"},
           {{.from = 1h}, "is not valid before 2"},
           {{.rsa_bits = 1024}, "key too small"}}) {
    const Tls files = authority_.Issue(kOne, spec);
    ExpectRefusal(files, files.certificate_file, cause);
  }
}

TEST_F(TlsFilesTest, FilesThatDoNotBelongTogetherAreRefused) {
  Tls files = authority_.Issue(kOne);
  WriteText(files.ca_file, Authority("other").pem());
  ExpectRefusal(files, files.ca_file, "is not signed by an authority in the CA file");
  files.key_file = authority_.Issue(kOne).key_file;
  ExpectRefusal(files, files.key_file, "does not match the TLS certificate file");
  EncryptKeyFile(files.key_file);
  ExpectRefusal(files, files.key_file, "is encrypted");

  const Authority expired("old", nullptr, -1h);
  files = expired.Issue(kOne);
  ExpectRefusal(files, files.ca_file, "\"/CN=old\" expired on");
}

TEST_F(TlsFilesTest, AChainTooLongToSendIsRefused) {
  const Tls files = authority_.Issue(kOne);
  std::string bundle = ReadText(files.certificate_file);
  for (int i = 0; i < 100; ++i) bundle += authority_.pem();
  WriteText(files.certificate_file, bundle);
  ExpectRefusal(files, files.certificate_file, "keep only the node's own");
}

TEST_F(TlsFilesTest, EachUnreadableFileIsNamed) {
  const std::string odd = authority_.directory() / "odd";
  for (std::string Tls::* const field : {&Tls::certificate_file, &Tls::key_file, &Tls::ca_file}) {
    Tls files = authority_.Issue(kOne);
    std::string text = ReadText(files.*field);
    files.*field = odd;
    ExpectRefusal(files, odd, "cannot be read: No such file");
    ASSERT_EQ(mkfifo(odd.c_str(), 0600), 0);
    ExpectRefusal(files, odd, "is not a regular file");
    std::filesystem::remove(odd);
    WriteText(odd, "");
    ExpectRefusal(files, odd, "PEM");
    WriteText(odd, text.substr(0, text.size() / 2));
    ExpectRefusal(files, odd, field == &Tls::key_file ? "no private key" : "damaged");
    std::filesystem::resize_file(odd, std::uintmax_t{1} << 30);
    ExpectRefusal(files, odd, "the limit is 1048576");
    std::filesystem::remove(odd);
  }
}

TEST_F(TlsFilesTest, NoCertificateIsPassedOverInSilence) {
  const std::string other = Authority("other").pem();
  std::string relabelled = other;
  for (const std::string_view edge : {"-----BEGIN ", "-----END "}) {
    relabelled.insert(relabelled.find(edge) + edge.size(), "TRUSTED ");
  }
  const Tls files = authority_.Issue(kOne);
  for (const std::string& hidden :
       {'\0' + other, "  " + other, "\n\xef\xbb\xbf" + other, relabelled}) {
    WriteText(files.ca_file, authority_.pem() + hidden);
    ExpectRefusal(files, files.ca_file, "has 2 certificates, and only 1 can be read");
  }
  for (const std::string& fit : {"# " + other, std::string("\0\n", 2)}) {
    WriteText(files.ca_file, fit + authority_.pem());
    EXPECT_EQ(Open(files).message(), "");
  }
}

TEST_F(TlsFilesTest, KeysOfTheUsualKindsWork) {
  for (const CertificateSpec& spec : std::vector<CertificateSpec>{
           {.rsa_bits = 2048}, {.curve = "P-384"}, {.key_usage = "digitalSignature"}}) {
    EXPECT_EQ(Open(authority_.Issue(kOne, spec)).message(), "");
  }
}

TEST_F(TlsFilesTest, FilesAsPeopleKeepThemWork) {
  const Tls files = authority_.Issue(kOne, {.names = "DNS:a.example,URI:Synod:Node:1"});
  const std::string all =
      ReadText(files.key_file) + "\n# Ours\n\n" + ReadText(files.certificate_file);
  std::string typed = "\xef\xbb\xbf";
  for (const char c : all) typed += c == '\n' ? " \r\n" : std::string(1, c);
  WriteText(files.certificate_file, typed);
  WriteText(files.ca_file, "\n" + Authority("other").pem() + authority_.pem() + authority_.pem());
  EXPECT_EQ(Open({files.certificate_file, files.certificate_file, files.ca_file}).ToString(),
            Status::Ok().ToString());
}

TEST_F(TlsFilesTest, ANearExpiryIsReportedAgainAndAgainUntilItIsRenewed) {
  TcpTuning tuning;
  tuning.expiry_interval = 5ms;
  const Tls files = authority_.Issue(kOne, {.until = 29 * 24h});
  Node one(With(files), tuning);
  const std::string warning = files.certificate_file + "\" expires on 2";
  EXPECT_GE(one.log().Count(warning), 1);
  EXPECT_TRUE(Eventually([&] { return one.log().Count(warning) >= 3; }));

  CopyIdentity(authority_.Issue(kOne, {.until = 31 * 24h}), files);
  ASSERT_TRUE(one.transport().ReloadTls().ok());
  const int warnings = one.log().Count("expires");
  ASSERT_TRUE(one.transport().ReloadTls().ok());
  EXPECT_EQ(one.log().Count("expires"), warnings);
}

TEST_F(TlsFilesTest, AnAuthorityCloseToExpiryIsReported) {
  const Authority ageing("ageing", nullptr, 24h);
  EXPECT_EQ(Node(With(ageing.Issue(kOne))).log().Count("\"/CN=ageing\" expires on"), 1);
}

TEST_F(TlsFilesTest, OnlyAPlaintextPortBeyondLoopbackIsRefused) {
  EXPECT_FALSE(IsRefusedOn("127.0.0.1"));
  EXPECT_FALSE(IsRefusedOn("127.9.9.9"));
  EXPECT_FALSE(IsRefusedOn("inside.test"));
  EXPECT_TRUE(IsRefusedOn("0.0.0.0"));
  EXPECT_TRUE(IsRefusedOn("192.0.2.1"));
  EXPECT_TRUE(IsRefusedOn("outside.test"));
  EXPECT_FALSE(IsRefusedOn("0.0.0.0", authority_.Issue(kOne)));
  const std::string key = authority_.directory() / "cluster.key";
  WriteText(key, std::string(32, 'k'));
  EXPECT_FALSE(IsRefusedOn("0.0.0.0", {}, key));
}

TEST_F(TlsFilesTest, TheRefusalKnowsIpv6) {
  if (!NewTcpTransport(Cluster(1, "[::1]").OptionsOf(kOne)).ok()) {
    GTEST_SKIP() << "this machine has no IPv6 loopback";
  }
  EXPECT_FALSE(IsRefusedOn("[::1]"));
  EXPECT_FALSE(IsRefusedOn("[::ffff:127.0.0.1]"));
  EXPECT_TRUE(IsRefusedOn("[::]"));
  EXPECT_TRUE(IsRefusedOn("[::ffff:192.0.2.1]"));
}

}  // namespace
}  // namespace synod::test
