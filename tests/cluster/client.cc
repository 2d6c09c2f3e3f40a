#include "cluster/client.h"

#include <sys/socket.h>

#include <cerrno>

namespace synod::test {
namespace {

std::string Describe(const redisReply& reply) {
  switch (reply.type) {
    case REDIS_REPLY_STATUS:
      return '+' + std::string(reply.str, reply.len);
    case REDIS_REPLY_ERROR:
      return '-' + std::string(reply.str, reply.len);
    case REDIS_REPLY_STRING:
      return '$' + std::string(reply.str, reply.len);
    case REDIS_REPLY_INTEGER:
      return ':' + std::to_string(reply.integer);
    case REDIS_REPLY_NIL:
      return "(nil)";
    default:
      std::string array = "*";
      for (std::size_t i = 0; i < reply.elements; ++i)
        array += '[' + Describe(*reply.element[i]) + ']';
      return array;
  }
}

}  // namespace

Client::Client(int port) : context_(redisConnect("127.0.0.1", port), redisFree) {
  if (connected()) redisSetTimeout(context_.get(), {.tv_sec = 90, .tv_usec = 0});
}

bool Client::connected() const { return context_->err == 0; }

std::string Client::Encode(const std::vector<std::string>& words) {
  std::string bytes = '*' + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) {
    bytes.append('$' + std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
  }
  return bytes;
}

bool Client::Send(std::string_view bytes) {
  return connected() &&
         send(context_->fd, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void Client::EndSending() { shutdown(context_->fd, SHUT_WR); }

std::string Client::Receive() {
  void* reply = nullptr;
  if (redisGetReply(context_.get(), &reply) != REDIS_OK) {
    const bool closed = context_->err == REDIS_ERR_EOF || errno == ECONNRESET || errno == EPIPE;
    return closed ? kClosed : std::string("(failed) ") + context_->errstr;
  }
  std::string text = Describe(*static_cast<redisReply*>(reply));
  freeReplyObject(reply);
  return text;
}

}  // namespace synod::test
