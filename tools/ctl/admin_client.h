// A node's admin server, as docs/admin.md describes it. Whatever goes wrong is a Failure.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/backoff.h"
#include "ctl/arguments.h"
#include "ctl/console.h"

namespace synod::ctl {

class AdminClient {
 public:
  // `timeout` is for the whole command, unless --timeout is given.
  AdminClient(const Arguments& arguments, Console& console,
              std::chrono::milliseconds timeout = std::chrono::seconds(10));

  // A `path` follows "/api/v1/".
  Json Get(const std::string& path);
  Json Post(const std::string& path, const Json& body);
  Json Patch(const std::string& path, const Json& body);

  // Starts a job, shows its progress as `doing` and returns its result.
  Json RunJob(const std::string& path, Json body, std::string_view doing);

  // Between two looks at something. False if the command's time is up.
  bool Pause();

 private:
  using Clock = std::chrono::steady_clock;

  Json Request(const char* method, const std::string& path, const std::optional<std::string>& body);
  Json AwaitJob(Json job, std::string_view doing);

  // Empty if none is given.
  std::string ReadToken() const;

  Console& console_;
  const std::string url_;
  const std::optional<std::string> token_file_;
  const std::chrono::milliseconds timeout_;
  Clock::time_point deadline_;
  Backoff pause_{std::chrono::milliseconds(10), std::chrono::milliseconds(250)};
  bool reads_need_token_ = false;  // A read shows the token only to a server that asks for it.
  const std::unique_ptr<void, void (*)(void*)> curl_;
};

// A field of an answer for people: "-" for null, and "1,2,3" for a list.
std::string Show(const Json& value);

}  // namespace synod::ctl
