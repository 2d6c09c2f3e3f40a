// Turns replies into what a client is sent. Until then all are RESP2: the state machine's must be,
// because replicas of release 1.0 give them too.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kv {

enum class Protocol : std::uint8_t { kResp2 = 2, kResp3 = 3 };

// What a reply means beyond its RESP2 type. An error stays as it is in every form.
enum class Form : std::uint8_t {
  kPlain,
  kMap,   // An array of names and values.
  kText,  // A bulk string for people to read.
  kType,  // The reply of EXISTS, for TYPE: every value is a string.
};

struct Style {
  Protocol protocol = Protocol::kResp2;
  Form form = Form::kPlain;
  std::vector<Form> elements{};  // Of an array, as that of EXEC. Those beyond it are plain.
};

// `reply` is one whole reply.
std::string Render(std::string reply, const Style& style);

}  // namespace kv
