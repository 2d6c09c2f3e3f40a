// A Redis client whose replies are parsed by hiredis, not by the code under test.
#pragma once

#include <hiredis/hiredis.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace synod::test {

inline constexpr const char* kClosed = "(closed)";

// A reply reads "+OK", "-ERR ...", ":1", "$bytes", "(nil)", "*[$a][$b]" or kClosed.
class Client {
 public:
  explicit Client(int port);

  bool connected() const;

  static std::string Encode(const std::vector<std::string>& words);

  // False if the connection broke.
  bool Send(std::string_view bytes);
  void EndSending();
  std::string Receive();

  std::string Call(const std::vector<std::string>& words) {
    return Send(Encode(words)) ? Receive() : kClosed;
  }

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace synod::test
