#include "network/handshake.h"

#include <cstdint>

#include "base/coding.h"
#include "base/text.h"
#include "network/frame_reader.h"
#include "network/hello.pb.h"

namespace synod {
namespace {

// The two differ, so a socket that has connected to itself does not accept its own hello.
constexpr std::uint32_t kHelloMagic = 0x484e5953;
constexpr std::uint32_t kAnswerMagic = 0x414e5953;
constexpr std::uint32_t kVersion = 1;

std::string Frame(const google::protobuf::MessageLite& message) {
  std::string frame;
  PutFixed(frame, static_cast<FrameLength>(message.ByteSizeLong()));
  frame += message.SerializeAsString();
  return frame;
}

bool Parse(std::string_view payload, google::protobuf::MessageLite& message) {
  return message.ParseFromArray(payload.data(), static_cast<int>(payload.size()));
}

// Worded to read well in the logs of both nodes.
std::string FindRefusal(const TransportOptions& options, const wire::Hello& hello) {
  const NodeId from{hello.from()};
  if (hello.version() != kVersion) {
    return Text("node ", from, " speaks protocol version ", hello.version(), ", but node ",
                options.node_id, " speaks version ", kVersion);
  }
  if (hello.cluster_name() != options.cluster_name) {
    return Text("node ", from, " is in the cluster \"",
                hello.cluster_name().substr(0, kMaxClusterNameBytes), "\", but node ",
                options.node_id, " is in \"", options.cluster_name, "\"");
  }
  if (NodeId{hello.to()} != options.node_id) {
    return Text("node ", from, " dialled node ", hello.to(), ", but reached node ",
                options.node_id);
  }
  if (from == options.node_id) return Text("two nodes have the id ", from);
  if (from.value() == 0) return "no node may have the id 0";
  if (hello.lane() > static_cast<std::uint32_t>(Lane::kData)) {
    return Text("node ", options.node_id, " knows no lane ", hello.lane());
  }
  return "";
}

}  // namespace

std::string HelloFrame(const TransportOptions& options, NodeId to, Lane lane) {
  wire::Hello hello;
  hello.set_magic(kHelloMagic);
  hello.set_version(kVersion);
  hello.set_cluster_name(options.cluster_name);
  hello.set_from(options.node_id.value());
  hello.set_to(to.value());
  hello.set_lane(static_cast<std::uint32_t>(lane));
  return Frame(hello);
}

std::string AnswerFrame(std::string_view refusal) {
  wire::HelloAnswer answer;
  answer.set_magic(kAnswerMagic);
  answer.set_version(kVersion);
  answer.set_refusal(std::string(refusal));
  return Frame(answer);
}

Result<Greeting> JudgeHello(const TransportOptions& options, std::string_view payload) {
  wire::Hello hello;
  if (!Parse(payload, hello) || hello.magic() != kHelloMagic) {
    return Error(StatusCode::kInvalidArgument, "its first frame is not a Synod hello");
  }
  return Greeting{NodeId{hello.from()}, hello.lane() == 0 ? Lane::kControl : Lane::kData,
                  FindRefusal(options, hello)};
}

// A frame's length, the tag of `magic`, and the part that both magic numbers share.
bool StartsPlainHandshake(std::string_view opening) {
  return opening.size() > sizeof(FrameLength) &&
         opening.substr(sizeof(FrameLength)).starts_with("\x0dSYN");
}

// A TLS record of type 22 and major version 3.
bool StartsTlsHandshake(std::uint32_t frame_length) { return (frame_length & 0xffff) == 0x0316; }

Status JudgeAnswer(std::string_view payload) {
  wire::HelloAnswer answer;
  if (!Parse(payload, answer) || answer.magic() != kAnswerMagic) {
    return Error(StatusCode::kInvalidArgument, "what listens there is not a Synod node");
  }
  if (!answer.refusal().empty()) {
    return Error(StatusCode::kInvalidArgument, "refused: ", answer.refusal());
  }
  if (answer.version() != kVersion) {
    return Error(StatusCode::kUnsupported, "it speaks protocol version ", answer.version(),
                 ", not ", kVersion);
  }
  return Status::Ok();
}

}  // namespace synod
