// Who a client is, as HELLO and CLIENT set and show it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "kv/commands.h"
#include "kv/deadlines.h"
#include "kv/render.h"

namespace kv {

class Identity {
 public:
  static constexpr std::size_t kMaxNameBytes = 1024;

  struct Socket {
    std::uint64_t id = 0;  // Unique among this process's connections.
    std::string address{};
    std::string local_address{};
    int descriptor = -1;
  };

  explicit Identity(Socket socket) : socket_(std::move(socket)) {}

  // The error for a name that CLIENT INFO could not show as one word.
  static std::optional<Answer> CheckName(std::string_view name);

  Protocol protocol() const { return protocol_; }
  void set_protocol(Protocol protocol) { protocol_ = protocol; }

  // Each returns the reply of its command.
  Answer Hello() const;
  Answer Id() const;
  Answer Name() const;
  Answer Info() const;
  Answer SetName(std::string_view name);
  Answer SetInfo(std::string_view attribute, std::string_view value);

 private:
  const Socket socket_;
  const Instant connected_ = Now();
  Protocol protocol_ = Protocol::kResp2;
  std::string name_;
  std::string library_;
  std::string library_version_;
};

}  // namespace kv
