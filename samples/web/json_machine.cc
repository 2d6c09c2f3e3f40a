#include "web/json_machine.h"

#include <cstddef>
#include <sstream>
#include <utility>

namespace web {
namespace {

constexpr int kFormat = 1;
constexpr std::string_view kPart = "lines";
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;

synod::Status CheckFormat(const Json& object) {
  if (object.at("format") == kFormat) return synod::Status::Ok();
  return {synod::StatusCode::kUnsupported,
          "format " + object.at("format").dump() + " is of a later release; upgrade this node"};
}

synod::Status WriteLines(const std::vector<Line>& lines, synod::SnapshotWriter& out) {
  std::string block = Json{{"format", kFormat}, {"lines", lines.size()}}.dump() + '\n';
  for (const Line& line : lines) {
    block += '[' + line.key.dump() + ',' + line.value->dump() + "]\n";
    if (block.size() < kBlockBytes) continue;
    if (synod::Status added = out.Append(kPart, std::exchange(block, {})); !added.ok())
      return added;
  }
  return out.Append(kPart, block);
}

}  // namespace

synod::Result<std::string> JsonMachine::Execute(const synod::Command& command) {
  Json result;
  try {
    const Json request = Json::parse(command.value);
    if (synod::Status known = CheckFormat(request); !known.ok()) return known;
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
      [lines = Freeze()](synod::SnapshotWriter& out) { return WriteLines(lines, out); });
}

synod::Status JsonMachine::Restore(synod::SnapshotReader& in) {
  synod::Result<std::string> part = in.ReadAll(kPart);
  if (!part.ok()) return part.status();
  std::istringstream text(std::move(part).value());
  try {
    Json head;
    text >> head;
    if (synod::Status known = CheckFormat(head); !known.ok()) return known;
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

std::string EncodeCommand(Json request) {
  request["format"] = kFormat;
  return request.dump();
}

Json DecodeResult(synod::Result<synod::Receipt> receipt) {
  Json result = Json::parse(Must(std::move(receipt)).result);
  if (result.contains("error")) throw Refusal(result.at("error"), result.at("code"));
  return std::move(result.at("result"));
}

}  // namespace web
