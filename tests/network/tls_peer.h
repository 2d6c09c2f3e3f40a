#pragma once

#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <utility>

#include "network/handshake.h"
#include "network/harness.h"
#include "network/tls_session.h"

namespace synod::test {

// One end of a TLS connection that shows any certificate, or none, and trusts everybody.
class TlsPeer {
 public:
  TlsPeer(RawSocket socket, TlsSession::Role role, const Tls& files,
          int max_version = TLS1_3_VERSION)
      : socket_(std::move(socket)) {
    TlsCredentials credentials;
    credentials.context = {SSL_CTX_new(TLS_method()), SSL_CTX_free};
    SSL_CTX* const context = credentials.context.get();
    SSL_CTX_set_max_proto_version(context, max_version);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, [](int, X509_STORE_CTX* store) {
      X509_STORE_CTX_set_error(store, X509_V_OK);
      return 1;
    });
    if (!files.key_file.empty()) {
      SSL_CTX_use_certificate_chain_file(context, files.certificate_file.c_str());
      SSL_CTX_use_PrivateKey_file(context, files.key_file.c_str(), SSL_FILETYPE_PEM);
    }
    tls_ = TlsSession::New(credentials, role).value();
  }

  const RawSocket& socket() const { return socket_; }

  Status Step() {
    Status status = tls_->Handshake();
    if (!tls_->established()) Flush();
    return status;
  }

  Status Handshake() {
    Status status;
    while ((status = Step()).ok() && !tls_->established()) Receive();
    return status;
  }

  // Says that it is node 2, and returns node 1's verdict.
  Status Greet(const Cluster& cluster) {
    if (Status status = Handshake(); !status.ok()) return status;
    socket_.Write(Seal(HelloFrame(cluster.OptionsOf(kTwo), kOne, Lane::kData)));
    std::string answer(kMaxHandshakeFrameBytes, '\0');
    while (true) {
      Receive();
      const Result<std::size_t> size = tls_->Decrypt(answer);
      if (!size.ok()) return size.status();
      if (size.value() > 0) return JudgeAnswer(answer.substr(4, size.value() - 4));
    }
  }

  // Accepts the hello without having read it.
  void Welcome() { socket_.Write(Seal(AnswerFrame(""))); }

  std::string Seal(const std::string& plain) {
    EXPECT_TRUE(tls_->Encrypt(plain).ok());
    return Output();
  }

 private:
  void Flush() {
    if (const std::string output = Output(); !output.empty()) socket_.Write(output);
  }
  void Receive() { tls_->Commit(socket_.ReadSome(tls_->Space())); }
  std::string Output() {
    std::string output;
    tls_->TakeOutput(output);
    return output;
  }

  RawSocket socket_;
  std::unique_ptr<TlsSession> tls_;
};

}  // namespace synod::test
