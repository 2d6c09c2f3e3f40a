#include "coordinator/command.h"

namespace coordinator {
namespace {

constexpr std::string_view kCommandMagic = "ZK";
constexpr std::uint8_t kExpiringBatchVersion = 3;
constexpr std::uint8_t kLatestCommandVersion = 3;

enum class Kind : std::uint8_t { kAttach = 1, kBatch, kRenew, kExpire, kNewCluster };

// A server waits at a version that it does not know, but would pass over an unknown kind.
std::uint8_t VersionOf(Kind kind) { return kind == Kind::kNewCluster ? 2 : 1; }

Writer& Begin(Writer& out, Kind kind, std::uint8_t version) {
  return out.Raw(kCommandMagic).Byte(version).Byte(static_cast<std::uint8_t>(kind));
}

Writer& Begin(Writer& out, Kind kind) { return Begin(out, kind, VersionOf(kind)); }

void WriteEntry(Writer& out, const Attach& attach) {
  Begin(out, Kind::kAttach).Long(attach.session).String(attach.password).Int(attach.timeout_ms);
}

void WriteEntry(Writer& out, const Batch& batch) {
  const bool expiring = batch.container_grace_ms != 0;
  Begin(out, Kind::kBatch, expiring ? kExpiringBatchVersion : VersionOf(Kind::kBatch));
  out.Long(batch.session).Long(batch.epoch).Long(batch.sequence);
  out.String(batch.who.address).Int(batch.who.digests.size());
  for (const std::string& digest : batch.who.digests) out.String(digest);
  out.Int(batch.frames.size());
  for (const std::string_view frame : batch.frames) out.String(frame);
  if (expiring) out.Int(batch.container_grace_ms);
}

void WriteEntry(Writer& out, const Renew& renew) {
  Begin(out, Kind::kRenew).Int(renew.sessions.size());
  for (const SessionId session : renew.sessions) out.Long(session);
}

void WriteEntry(Writer& out, const Expire& expire) {
  Begin(out, Kind::kExpire).Int(expire.sessions.size());
  for (const auto& [session, renewals] : expire.sessions) out.Long(session).Long(renewals);
}

void WriteEntry(Writer& out, const NewCluster& fresh) {
  Begin(out, Kind::kNewCluster).Long(static_cast<std::int64_t>(fresh.cluster));
}

std::optional<LogEntry> ReadEntry(Kind kind, Reader& in) {
  switch (kind) {
    case Kind::kAttach:
      return Attach{in.Long(), in.String(), in.Int()};
    case Kind::kBatch: {
      Batch batch{in.Long(), in.Long(), in.Long(), {std::string(in.String())}};
      batch.who.digests.resize(in.Count(4));
      for (std::string& digest : batch.who.digests) digest = in.String();
      batch.frames.resize(in.Count(4));
      for (std::string_view& frame : batch.frames) frame = in.String();
      return batch;
    }
    case Kind::kRenew: {
      Renew renew;
      renew.sessions.resize(in.Count(8));
      for (SessionId& session : renew.sessions) session = in.Long();
      return renew;
    }
    case Kind::kExpire: {
      Expire expire;
      expire.sessions.resize(in.Count(16));
      for (auto& session : expire.sessions) session = {in.Long(), in.Long()};
      return expire;
    }
    case Kind::kNewCluster:
      return NewCluster{static_cast<std::uint64_t>(in.Long())};
  }
  return std::nullopt;
}

// Zero if it is no command at all.
std::uint8_t ReadVersion(Reader& in) {
  return in.Take(kCommandMagic.size()) == kCommandMagic ? in.Byte() : 0;
}

}  // namespace

std::string Encode(const LogEntry& entry) {
  std::string bytes;
  Writer out(bytes);
  std::visit([&](const auto& kind) { WriteEntry(out, kind); }, entry);
  return bytes;
}

std::optional<LogEntry> Decode(std::string_view bytes) {
  Reader in(bytes);
  const std::uint8_t version = ReadVersion(in);
  const Kind kind{in.Byte()};
  const bool expiring = kind == Kind::kBatch && version == kExpiringBatchVersion;
  if (version != VersionOf(kind) && !expiring) return std::nullopt;
  std::optional<LogEntry> entry = ReadEntry(kind, in);
  if (expiring) {
    auto& batch = std::get<Batch>(entry.value());
    batch.container_grace_ms = in.Int();
    if (batch.container_grace_ms <= 0) return std::nullopt;
  }
  if (!in.ok() || !in.rest().empty()) return std::nullopt;
  return entry;
}

bool IsOfLaterVersion(std::string_view bytes) {
  Reader in(bytes);
  return ReadVersion(in) > kLatestCommandVersion;
}

}  // namespace coordinator
