// Writes and judges the messages of hello.proto.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "synod/transport.h"

namespace synod {

inline constexpr std::size_t kMaxHandshakeFrameBytes = 4096;
inline constexpr std::size_t kMaxClusterNameBytes = 1024;

struct Greeting {
  NodeId from;
  Lane lane = Lane::kControl;
  std::string refusal;  // Empty if the connection is welcome.
};

// Both return a whole frame, with its length.
std::string HelloFrame(const TransportOptions& options, NodeId to, Lane lane);
std::string AnswerFrame(std::string_view refusal);

// Fails if `payload` is no hello at all, which deserves no answer.
Result<Greeting> JudgeHello(const TransportOptions& options, std::string_view payload);

// Succeeds if `payload` accepts the connection.
Status JudgeAnswer(std::string_view payload);

inline constexpr std::size_t kTellingBytes = 8;  // As many as StartsPlainHandshake needs.

// These tell plaintext from TLS by a stream's first bytes, so that a mismatch can be named.
bool StartsPlainHandshake(std::string_view opening);
bool StartsTlsHandshake(std::uint32_t frame_length);

}  // namespace synod
