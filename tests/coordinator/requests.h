// What clients send, as frames.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "coordinator/acl.h"
#include "coordinator/request.h"
#include "coordinator/wire.h"

namespace coordinator::test {

struct Ask {
  OpCode code{};
  std::string body{};
};

inline std::string Framed(std::string_view bytes) {
  std::string frame;
  Writer(frame).String(bytes);
  return frame;
}

inline std::string Unframed(std::int32_t xid, const Ask& ask) {
  std::string bytes;
  Writer(bytes).Int(xid).Int(ask.code).Raw(ask.body);
  return bytes;
}

inline std::string Hello(std::int32_t timeout_ms, SessionId session = 0,
                         std::string_view password = "", Zxid zxid = 0) {
  std::string bytes;
  Writer(bytes).Int(0).Long(zxid).Int(timeout_ms).Long(session).String(password).Bool(false);
  return Framed(bytes);
}

inline Acl OpenAcl() { return {{kMayDoAll, "world", "anyone"}}; }

inline Ask Create(std::string_view path, std::string_view data = "", std::int32_t flags = 0,
                  const Acl& acl = OpenAcl()) {
  Ask ask{OpCode::kCreate};
  Writer out(ask.body);
  WriteAcl(out.String(path).String(data), acl);
  out.Int(flags);
  return ask;
}

inline Ask CreateContainer(std::string_view path) {
  return {OpCode::kCreateContainer,
          Create(path, "", static_cast<std::int32_t>(CreateMode::kContainer)).body};
}

inline Ask CreateTtl(std::string_view path, std::int64_t ttl_ms,
                     CreateMode mode = CreateMode::kTtl) {
  Ask ask{OpCode::kCreateTtl, Create(path, "", static_cast<std::int32_t>(mode)).body};
  Writer(ask.body).Long(ttl_ms);
  return ask;
}

inline Ask SetData(std::string_view path, std::string_view data, std::int32_t version = -1) {
  Ask ask{OpCode::kSetData};
  Writer(ask.body).String(path).String(data).Int(version);
  return ask;
}

inline Ask SetAcl(std::string_view path, const Acl& acl) {
  Ask ask{OpCode::kSetAcl};
  Writer out(ask.body);
  WriteAcl(out.String(path), acl);
  out.Int(kAnyVersion);
  return ask;
}

inline Ask Delete(std::string_view path) {
  Ask ask{OpCode::kDelete};
  Writer(ask.body).String(path).Int(kAnyVersion);
  return ask;
}

inline Ask Look(OpCode code, std::string_view path, bool watch = false) {
  Ask ask{code};
  Writer(ask.body).String(path).Bool(watch);
  return ask;
}

inline Ask GetData(std::string_view path, bool watch = false) {
  return Look(OpCode::kGetData, path, watch);
}

inline Ask OnPath(OpCode code, std::string_view path) { return {code, Framed(path)}; }

inline Ask OnWatches(OpCode code, std::string_view path, std::int32_t type) {
  Ask ask{code};
  Writer(ask.body).String(path).Int(type);
  return ask;
}

inline Ask AddWatch(std::string_view path) { return OnWatches(OpCode::kAddWatch, path, 0); }

inline Ask AddRecursiveWatch(std::string_view path) {
  return OnWatches(OpCode::kAddWatch, path, 1);
}

inline Ask Auth(std::string_view credentials) {
  Ask ask{OpCode::kAuth};
  Writer(ask.body).Int(0).String("digest").String(credentials);
  return ask;
}

inline Ask Multi(const std::vector<Ask>& parts) {
  Ask ask{OpCode::kMulti};
  Writer out(ask.body);
  for (const Ask& part : parts) out.Int(part.code).Bool(false).Int(-1).Raw(part.body);
  out.Int(-1).Bool(true).Int(-1);
  return ask;
}

inline Ask SetWatches(Zxid zxid, const std::vector<std::vector<std::string>>& lists) {
  Ask ask{OpCode::kSetWatches};
  Writer out(ask.body);
  out.Long(zxid);
  for (const std::vector<std::string>& paths : lists) {
    out.Int(paths.size());
    for (const std::string& path : paths) out.String(path);
  }
  return ask;
}

}  // namespace coordinator::test
