// What the two ends of a connection share. Bytes cross a socket only through the functions here.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <utility>  // Asio 1.22 needs it and does not include it.

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "base/reporter.h"
#include "network/address.h"
#include "network/frame_reader.h"
#include "network/frame_writer.h"
#include "network/lookup_threads.h"
#include "network/security_tracker.h"
#include "network/tcp_tuning.h"
#include "network/tls_session.h"

namespace synod {

// Naming the executor spares each operation a type-erased one.
using NetworkExecutor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::ip::tcp, NetworkExecutor>;
using Endpoint = asio::ip::tcp::endpoint;

// One transport's surroundings. They outlive its listener and dialers.
struct NetworkContext {
  // Certificates are never weakened: a program may set insecure_network for another of its ports.
  bool AcceptsPlaintext() const { return !tls || (tls->keys_only && options.insecure_network); }

  const TransportOptions options;
  const TcpTuning tuning;
  const Reporter reporter{options.logger, LogLevel::kDebug, ""};
  std::optional<TlsCredentials> tls{};  // Belongs to the network thread, once that runs.
  SecurityTracker security{};
  LookupThreads lookups{};
  asio::io_context io{1};
};

// Asio would open and accept sockets without close-on-exec, so it is only handed finished ones.
inline constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

inline std::error_code LastError() { return {errno, std::generic_category()}; }

inline std::string Describe(const Endpoint& endpoint) {
  return Address{endpoint.address().to_string(), endpoint.port()}.ToString();
}

inline std::string Describe(std::error_code error) {
  return error == asio::error::eof ? "the other side closed the connection" : error.message();
}

// Gives `descriptor` to `socket`, or closes it. Accepted sockets inherit the listener's options.
std::error_code Adopt(auto& socket, const Endpoint& endpoint, int descriptor) {
  std::error_code error;
  if (socket.assign(endpoint.protocol(), descriptor, error)) close(descriptor);
  return error;
}

// Opens a socket that can bind or connect to `endpoint`.
std::error_code Open(auto& socket, const Endpoint& endpoint) {
  struct Option {
    int level, name, value;
  };
  // A peer that vanishes without a word is given up after five seconds, idle or not.
  constexpr std::array<Option, 6> kOptions{{{SOL_SOCKET, SO_REUSEADDR, 1},
                                            {IPPROTO_TCP, TCP_NODELAY, 1},
                                            {SOL_SOCKET, SO_KEEPALIVE, 1},
                                            {IPPROTO_TCP, TCP_KEEPIDLE, 2},
                                            {IPPROTO_TCP, TCP_KEEPINTVL, 1},
                                            {IPPROTO_TCP, TCP_USER_TIMEOUT, 5000}}};
  const int descriptor = ::socket(endpoint.protocol().family(), SOCK_STREAM | kSocketFlags, 0);
  if (descriptor < 0) return LastError();
  for (const Option& option : kOptions) {
    // A sandbox may lack an option, and the connection works without it.
    setsockopt(descriptor, option.level, option.name, &option.value, sizeof option.value);
  }
  return Adopt(socket, endpoint, descriptor);
}

// Shuts down first, because a child between fork and exec holds the socket open too.
void CloseNow(auto& socket) {
  if (!socket.is_open()) return;
  shutdown(socket.native_handle(), SHUT_RDWR);
  std::error_code error;
  [[maybe_unused]] const std::error_code ignored = socket.close(error);
}

// Reads once into the reader's space, then calls `done(error, size)`.
void ReadSome(Socket& socket, FrameReader& reader, auto done) {
  const auto [first, second] = reader.Space();
  socket.async_read_some(std::array{asio::mutable_buffer(first.data(), first.size()),
                                    asio::mutable_buffer(second.data(), second.size())},
                         std::move(done));
}

void ReadSome(Socket& socket, TlsSession& tls, auto done) {
  const std::span<char> space = tls.Space();
  socket.async_read_some(asio::mutable_buffer(space.data(), space.size()), std::move(done));
}

// Writes from any thread, bypassing Asio. It must not be called once `socket` has closed.
inline FrameWriter::Sink SinkOf(Socket& socket) {
  return [descriptor = socket.native_handle()](std::span<iovec> parts) {
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    const ssize_t sent = sendmsg(descriptor, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) return std::optional<std::size_t>(sent);
    if (errno == EAGAIN || errno == EINTR) return std::optional<std::size_t>(0);
    shutdown(descriptor, SHUT_RDWR);  // Ends the pending read, whose owner then cleans up.
    return std::optional<std::size_t>();
  };
}

// A handshake is the first thing on its socket, and fits any send buffer. `tls` may be null.
inline bool WriteHandshake(Socket& socket, TlsSession* tls, std::string frame) {
  if (tls != nullptr) {
    if (!tls->Encrypt(frame).ok()) return false;
    tls->TakeOutput(frame);
  }
  iovec part{frame.data(), frame.size()};
  return SinkOf(socket)(std::span(&part, 1)) == frame.size();
}

inline bool FlushHandshake(Socket& socket, TlsSession& tls) {
  std::string output;
  tls.TakeOutput(output);
  return output.empty() || WriteHandshake(socket, nullptr, std::move(output));
}

}  // namespace synod
