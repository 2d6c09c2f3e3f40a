#include "web/json_machine.h"

#include <cstddef>
#include <cstdint>
#include <sstream>
#include <utility>

namespace web {
namespace {

constexpr std::uint64_t kDigestVersion = 1;
constexpr std::string_view kPart = "lines";
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;

synod::Status CheckFormat(const Json& object, int latest) {
  for (int format = kFirstFormat; format <= latest; ++format) {
    if (object.at("format") == format) return synod::Status::Ok();
  }
  return {synod::StatusCode::kUnsupported,
          "format " + object.at("format").dump() + " is of a later release; upgrade this node"};
}

synod::Status WriteLines(int format, const std::vector<Line>& lines, synod::SnapshotWriter& out) {
  std::string block = Json{{"format", format}, {"lines", lines.size()}}.dump() + '\n';
  for (const Line& line : lines) {
    block += '[' + line.key.dump() + ',' + line.value->dump() + "]\n";
    if (block.size() < kBlockBytes) continue;
    if (synod::Status added = out.Append(kPart, std::exchange(block, {})); !added.ok())
      return added;
  }
  return out.Append(kPart, block);
}

// Keys can repeat, as those of a queue's messages do, so each has its line's number.
synod::Status DigestLines(const std::vector<Line>& lines, synod::DigestWriter& out) {
  for (std::size_t i = 0; i < lines.size(); ++i) {
    synod::Status added =
        out.Add(std::to_string(i) + ' ' + lines[i].key.dump(), lines[i].value->dump());
    if (!added.ok()) return added;
  }
  return synod::Status::Ok();
}

}  // namespace

synod::Result<std::string> JsonMachine::Execute(const synod::Command& command) {
  Json result;
  try {
    const Json request = Json::parse(command.value);
    if (synod::Status known = CheckFormat(request, latest_format()); !known.ok()) {
      return known;
    }
    result["result"] = Apply(request, command);
  } catch (const Refusal& refusal) {
    result = {{"error", refusal.what()}, {"code", refusal.code()}};
  } catch (const Json::exception&) {
    result = {{"error", "the command is malformed"}, {"code", 400}};
  }
  return result.dump();
}

synod::Result<synod::Snapshot> JsonMachine::TakeSnapshot() {
  return synod::Snapshot(
      [format = snapshot_format(), lines = Freeze()](synod::SnapshotWriter& out) {
        return WriteLines(format, lines, out);
      });
}

synod::Result<synod::Digest> JsonMachine::TakeDigest() {
  return synod::Digest(kDigestVersion, [lines = Freeze()](synod::DigestWriter& out) {
    return DigestLines(lines, out);
  });
}

synod::Status JsonMachine::Restore(synod::SnapshotReader& in) {
  synod::Result<std::string> part = in.ReadAll(kPart);
  if (!part.ok()) return part.status();
  std::istringstream text(std::move(part).value());
  try {
    Json head;
    text >> head;
    if (synod::Status known = CheckFormat(head, latest_format()); !known.ok()) return known;
    std::vector<Line> lines;
    for (std::size_t left = head.at("lines"); left > 0; --left) {
      Json line;
      text >> line;
      lines.push_back({std::move(line.at(0)), std::make_shared<Json>(std::move(line.at(1)))});
    }
    Load(lines);
  } catch (const Json::exception& error) {
    return {synod::StatusCode::kCorruption, std::string("a malformed snapshot: ") + error.what()};
  }
  return synod::Status::Ok();
}

std::string EncodeCommand(Json request, int format) {
  request["format"] = format;
  return request.dump();
}

Json DecodeResult(synod::Result<synod::Receipt> receipt) {
  Json result = Json::parse(Must(std::move(receipt)).result);
  if (result.contains("error")) throw Refusal(result.at("error"), result.at("code"));
  return std::move(result.at("result"));
}

}  // namespace web
