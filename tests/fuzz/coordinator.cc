// What synod-coordinator reads: clients' bytes, its commands, its snapshots and zoo.cfg.
#include "coordinator/config.h"
#include "coordinator/requests.h"
#include "coordinator/rig.h"
#include "fuzz/fuzz.h"

namespace synod::fuzz {
namespace {

namespace zk = coordinator;
namespace rig = coordinator::test;

// Whatever state a server reaches, another can load it and is then the same.
void CheckState(rig::Site& site) {
  rig::World world;
  rig::Site other(world);
  rig::Parts snapshot(site.service.TakeSnapshot());
  SYNOD_CHECK(other.service.Restore(snapshot).ok());
  SYNOD_CHECK(rig::Parts(other.service.TakeSnapshot()).bytes == snapshot.bytes);
  SYNOD_CHECK(rig::Items(other.service.TakeDigest()).items ==
              rig::Items(site.service.TakeDigest()).items);
}

struct Outcome {
  std::string replies;
  bool ended = false;
};

// Sends `stream` after a handshake, in reads of `read_bytes`.
Outcome Converse(std::string_view stream, std::size_t read_bytes) {
  rig::World world;
  rig::Site site(world);
  rig::Socket socket(site);
  socket.Write(rig::Hello(4000));
  site.Settle();
  socket.Pump();
  socket.received.clear();
  socket.read_bytes = read_bytes;
  for (socket.Write(stream); !site.pending.empty(); socket.Pump()) site.Settle();
  CheckState(site);
  while (const std::optional<std::int64_t> due = site.service.NextWakeUp())
    site.service.WakeUp(*due);
  CheckState(site);
  const bool ended = socket.Ended();
  return {socket.received, ended};
}

// The first byte is the size of the reads. Each request is answered once, in its turn.
bool CheckStream(std::string_view input) {
  if (input.empty()) return false;
  std::string_view stream = input.substr(1);
  const Outcome outcome = Converse(stream, 1 + 16 * static_cast<unsigned char>(input[0]));

  // A client that gives pings and events no numbers of their own cannot tell replies apart.
  std::vector<std::int32_t> asked;
  for (std::string_view frame; zk::TakeFrame(stream, frame) == zk::Framing::kWhole;) {
    const std::optional<zk::Request> request = zk::ParseRequest(frame);
    if (!request) break;
    if ((request->op.code == zk::OpCode::kPing) != (request->xid < 0)) return false;
    if (request->xid >= 0) asked.push_back(request->xid);
  }
  std::size_t answered = 0;
  for (zk::Reader replies(outcome.replies); !replies.rest().empty();) {
    const std::int32_t xid = zk::Reader(replies.String()).Int();
    SYNOD_CHECK(replies.ok());
    if (xid < 0) continue;
    SYNOD_CHECK(answered < asked.size() && asked[answered] == xid);
    ++answered;
  }
  SYNOD_CHECK(outcome.ended || answered == asked.size());
  return answered > 0;
}

// A session is opened only for a handshake that parses.
bool CheckGreeting(std::string_view input) {
  rig::World world;
  rig::Site site(world);
  rig::Socket socket(site);
  socket.Write(input);
  std::string_view frame;
  const bool parses =
      zk::TakeFrame(input, frame) == zk::Framing::kWhole && zk::ParseHandshake(frame);
  SYNOD_CHECK(parses || site.pending.empty());
  site.Settle();
  socket.Pump();
  return !socket.received.empty();
}

bool CheckCommand(std::string_view input) {
  rig::World world;
  rig::Site site(world);
  SYNOD_CHECK(site.service.Execute(Encode(zk::Attach{0, "0123456789abcdef", 1}), {}).ok());
  SYNOD_CHECK(site.service.Execute(input, {}).ok() != zk::IsOfLaterVersion(input));
  CheckState(site);
  const std::optional<zk::LogEntry> entry = zk::Decode(input);
  SYNOD_CHECK(!entry || Encode(zk::Decode(Encode(*entry)).value()) == Encode(*entry));
  return entry.has_value();
}

bool CheckSnapshot(std::string_view input) {
  Decoder in(input);
  rig::Parts parts;
  parts.bytes["sessions"] = TakePiece(in);
  parts.bytes["nodes"] = in.rest();
  rig::World world;
  rig::Site site(world);
  if (!site.service.Restore(parts).ok()) return false;
  CheckState(site);
  return true;
}

bool CheckConfig(std::string_view input) {
  Decoder in(input);
  const std::string_view myid = TakePiece(in);
  const std::string_view dynamic = TakePiece(in);
  Result<zk::Config> config = zk::ParseConfig(in.rest());
  Status status = config.status();
  if (status.ok() && !config.value().dynamic_config_file.empty()) {
    status = ApplyDynamicConfig(dynamic, config.value());
  }
  if (status.ok()) status = ApplyMyId(myid, config.value());
  SYNOD_CHECK(status.message().size() < 512);
  SYNOD_CHECK(status.message().find_first_of("\r\n") == std::string::npos);
  SYNOD_CHECK(!status.ok() || config.value().client.port != 0);
  return status.ok();
}

}  // namespace

std::vector<Parser> Parsers() {
  const std::vector<rig::Ask> asks{
      rig::Auth("ann:secret"),
      rig::Create("/a", "data", 0, {{31, "auth", ""}, {1, "ip", "127.0.0.0/8"}}),
      rig::GetData("/a", true),
      rig::Multi({rig::Create("/a/n-", "", 3), rig::SetData("/a", "new", 0)}),
      rig::Look(zk::OpCode::kGetChildren2, "/a", true),
      rig::SetWatches(0, {{"/a"}, {"/b"}, {"/"}}),
      rig::AddRecursiveWatch("/"),
      rig::AddWatch("/c"),
      {zk::OpCode::kSetWatches2, rig::SetWatches(0, {{}, {}, {}, {"/a"}, {"/c"}}).body},
      rig::CreateContainer("/c"),
      rig::Multi({rig::CreateTtl("/c/t", 5), rig::CreateContainer("/a/c")}),
      {zk::OpCode::kMultiRead,
       rig::Multi({rig::GetData("/a"), rig::Look(zk::OpCode::kGetChildren, "/c")}).body},
      rig::OnPath(zk::OpCode::kGetEphemerals, "/a"),
      rig::OnPath(zk::OpCode::kGetAllChildrenNumber, "/a"),
      {zk::OpCode::kWhoAmI},
      rig::OnWatches(zk::OpCode::kCheckWatches, "/c", 4),
      rig::OnWatches(zk::OpCode::kRemoveWatches, "/", 3),
      rig::Delete("/a/n-0000000000"),
      {zk::OpCode::kCloseSession}};
  Strings frames;
  std::string stream = "\1" + rig::Framed(rig::Unframed(-2, {zk::OpCode::kPing}));
  for (const rig::Ask& ask : asks) {
    frames.push_back(rig::Unframed(static_cast<std::int32_t>(frames.size()), ask));
    stream += rig::Framed(frames.back());
  }
  zk::State state;
  state.sessions[1].password = "0123456789abcdef";
  rig::Parts snapshot(Freeze(state));
  state.allows_expiring_nodes = true;
  state.tree.Load("/t", {.lifetime = zk::Lifetime::kTtl, .ttl_ms = 5}, rig::OpenAcl());
  rig::Parts later(Freeze(state));
  return {
      {"stream", CheckStream, {stream}},
      {"greeting", CheckGreeting, {rig::Hello(4000), rig::Hello(1, 7, "wrong"), "mntr", "conf"}},
      {"command",
       CheckCommand,
       {Encode(zk::Batch{1, 1, 0, {"::1", {"ann:x"}}, {frames.begin(), frames.end()}}),
        Encode(zk::Batch{1, 1, 0, {"::1", {"ann:x"}}, {frames.begin(), frames.end()}, 9}),
        Encode(zk::Renew{{1}}), Encode(zk::Expire{{{1, 1}}}), Encode(zk::NewCluster{7})}},
      {"snapshot",
       CheckSnapshot,
       {Piece(snapshot.bytes["sessions"]) + snapshot.bytes["nodes"],
        Piece(later.bytes["sessions"]) + later.bytes["nodes"]}},
      {"config",
       CheckConfig,
       {Piece("1\n1\n") + Piece("server.1=a:1:2;3\nversion=1") +
            "dataDir=c\ndataDir=d\ndynamicConfigFile=f",
        Piece("1\n") + Piece("") +
            "# c\r\ndataDir = d\ntickTime: 5\nserver.1=[::1]:1:2:\\\n participant;h:3\n"
            "server.2=b:1:2:observer\nsnapCount 7\nsynod.insecureNetwork=true\nother=x"}}};
}

}  // namespace synod::fuzz
