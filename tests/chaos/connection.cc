#include "chaos/connection.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "chaos/checker.h"

namespace synod::chaos {
namespace {

std::string Describe(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_NIL) return kNil;
  if (reply.type == REDIS_REPLY_INTEGER) return ':' + std::to_string(reply.integer);
  if (reply.type == REDIS_REPLY_ARRAY) {
    std::string text = "*";
    for (std::size_t i = 0; i < reply.elements; ++i) {
      text += '[' + Describe(*reply.element[i]) + ']';
    }
    return text;
  }
  const std::string text(reply.str, reply.len);
  if (reply.type == REDIS_REPLY_ERROR) return '-' + text;
  return (reply.type == REDIS_REPLY_STATUS ? '+' : '$') + text;
}

}  // namespace

std::string HostOf(int node) { return "10.0.0." + std::to_string(node); }

bool Connection::Open() {
  if (context_ != nullptr) return true;
  // A socket that hiredis made would be inherited by the nodes.
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return false;
  const timeval timeout{.tv_sec = kNodeTimeoutSeconds + 1, .tv_usec = 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(descriptor, SOL_SOCKET, option, &timeout, sizeof timeout);
  }
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(kClientPort);
  inet_pton(AF_INET, HostOf(node_).c_str(), &address.sin_addr);
  if (connect(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
    context_ = redisConnectFd(descriptor);
  }
  if (context_ == nullptr) {
    close(descriptor);
  } else if (Call({"AUTH", kPassword}) != "+OK") {
    Close();
  }
  return context_ != nullptr;
}

void Connection::Close() {
  redisFree(context_);
  context_ = nullptr;
}

std::string Connection::Call(const std::vector<std::string>& words) {
  std::string request = '*' + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) {
    request.append('$' + std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
  }
  void* reply = nullptr;
  if (!Open() ||
      send(context_->fd, request.data(), request.size(), MSG_NOSIGNAL) != std::ssize(request) ||
      redisGetReply(context_, &reply) != REDIS_OK) {
    Close();
    return kNoReply;
  }
  std::string text = Describe(*static_cast<redisReply*>(reply));
  freeReplyObject(reply);
  return text;
}

}  // namespace synod::chaos
