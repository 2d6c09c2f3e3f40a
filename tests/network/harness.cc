#include "network/harness.h"

#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include "base/coding.h"
#include "network/handshake.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

constexpr std::chrono::seconds kPatience{30};

void Require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

sockaddr_in Loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

}  // namespace

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

std::string Pattern(std::size_t size, std::uint32_t seed) {
  constexpr std::size_t kPeriod = 4099;  // A prime, so that no buffer size is a multiple.
  std::string bytes;
  while (bytes.size() < std::min(size, kPeriod)) {
    seed = seed * 1664525 + 1013904223;
    bytes.push_back(static_cast<char>(seed >> 24));
  }
  while (bytes.size() < size) bytes.append(bytes, 0, size - bytes.size());
  return bytes;
}

std::string Framed(std::string_view payload) {
  std::string frame;
  PutFixed(frame, static_cast<std::uint32_t>(payload.size()));
  return frame.append(payload);
}

void RecordingLogger::Log(LogLevel /*level*/, std::string_view message) {
  const std::lock_guard lock(mutex_);
  lines_.emplace_back(message);
}

int RecordingLogger::Count(std::string_view text) const {
  const std::lock_guard lock(mutex_);
  int count = 0;
  for (const std::string& line : lines_) count += line.find(text) != std::string::npos ? 1 : 0;
  return count;
}

bool RecordingLogger::Await(std::string_view text) const {
  return Eventually([&] { return Count(text) > 0; });
}

Cluster::Cluster(int size, const std::string& host) : ports_(FreePorts(size)) {
  for (const int port : ports_) {
    members_.push_back({NodeId{members_.size() + 1}, Text(host, ":", port)});
  }
}

Node::Node(TransportOptions options, TcpTuning tuning, Hook also) {
  options.logger = log_;
  transport_ = NewTcpTransport(options, std::move(tuning)).value();
  transport_->Start([this, also = std::move(also)](NodeId from, Lane lane, Bytes frame) {
    const Delivery delivery{from, lane, std::move(frame)};
    {
      const std::lock_guard lock(mutex_);
      received_.push_back(delivery);
    }
    if (also) also(*this, delivery);
  });
}

std::vector<Delivery> Node::received() const {
  const std::lock_guard lock(mutex_);
  return received_;
}

bool Node::Send(NodeId to, Lane lane, std::string text) {
  return transport_->Send(to, lane, {Bytes(std::move(text))});
}

bool Node::SendOnceConnected(NodeId to, Lane lane, const std::string& text) {
  return Eventually([&] { return Send(to, lane, text); });
}

bool Node::AwaitCount(std::size_t frames) const {
  return Eventually([&] {
    const std::lock_guard lock(mutex_);
    return received_.size() >= frames;
  });
}

bool Node::AwaitFrame(std::string_view text) const {
  return Eventually([&] {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(received_,
                               [&](const auto& any) { return any.frame.view() == text; });
  });
}

RawSocket::RawSocket() : RawSocket(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {}

RawSocket::RawSocket(int descriptor) : descriptor_(descriptor) {
  Require(descriptor >= 0, "socket or accept");
  const timeval patience{kPatience.count(), 0};
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
}

RawSocket::RawSocket(RawSocket&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)) {}

RawSocket::~RawSocket() {
  if (descriptor_ >= 0) close(descriptor_);
}

RawSocket RawSocket::ConnectedTo(int port) {
  RawSocket socket;
  socket.Connect(port);
  return socket;
}

RawSocket RawSocket::ListeningOn(int port) {
  RawSocket socket;
  const sockaddr_in address = Loopback(port);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  Require(bind(socket.descriptor_, generic, sizeof address) == 0, "bind");
  Require(listen(socket.descriptor_, SOMAXCONN) == 0, "listen");
  return socket;
}

RawSocket RawSocket::Greeted(const Cluster& cluster, NodeId from, NodeId to, Lane lane) {
  RawSocket socket = ConnectedTo(cluster.PortOf(to));
  socket.Write(HelloFrame(cluster.OptionsOf(from), to, lane));
  const Status answer = JudgeAnswer(socket.ReadFrame());
  if (!answer.ok()) throw std::runtime_error(answer.ToString());
  return socket;
}

void RawSocket::Connect(int port) const {
  const sockaddr_in address = Loopback(port);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  Require(connect(descriptor_, generic, sizeof address) == 0, "connect");
}

RawSocket RawSocket::Accept() const {
  return RawSocket(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC));
}

RawSocket RawSocket::AcceptLane(const Cluster& cluster, NodeId self, Lane lane) const {
  for (int attempt = 0; attempt < 100; ++attempt) {
    RawSocket socket = Accept();
    if (JudgeHello(cluster.OptionsOf(self), socket.ReadFrame()).value().lane != lane) continue;
    socket.Write(AnswerFrame(""));
    return socket;
  }
  throw std::runtime_error("no hello came for the lane");
}

void RawSocket::Write(std::string_view bytes) const {
  Require(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes), "send");
}

std::string RawSocket::Read(std::size_t size) const {
  std::string bytes(size, '\0');
  Require(size == 0 || recv(descriptor_, bytes.data(), size, MSG_WAITALL) == std::ssize(bytes),
          "recv");
  return bytes;
}

std::string RawSocket::ReadFrame() const {
  const std::string length = Read(sizeof(std::uint32_t));
  return Read(Decoder(length).Fixed<std::uint32_t>());
}

std::size_t RawSocket::ReadSome(std::span<char> space) const {
  const ssize_t count = recv(descriptor_, space.data(), space.size(), 0);
  Require(count > 0, "recv");
  return count;
}

bool RawSocket::HasDelivered() const {
  int unacknowledged = 0;
  Require(ioctl(descriptor_, TIOCOUTQ, &unacknowledged) == 0, "ioctl");
  return unacknowledged == 0;
}

bool RawSocket::HasInput() const {
  char byte = 0;
  return recv(descriptor_, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

bool RawSocket::AwaitClose() const {
  char byte = 0;
  const ssize_t count = recv(descriptor_, &byte, 1, 0);
  return count == 0 || (count < 0 && errno == ECONNRESET);
}

}  // namespace synod::test
