#include "base/standard_error.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <memory>
#include <string>

#include "base/text.h"
#include "synod/logger.h"

namespace synod {
namespace {

std::string StampLine(LogLevel level, std::string_view message) {
  constexpr std::array kLevels{"debug", "info", "warning", "error"};
  const auto now = std::chrono::system_clock::now();
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  std::array<char, 32> time{};
  const std::size_t size = std::strftime(time.data(), time.size(), "%FT%T", &utc);
  const auto milliseconds = now.time_since_epoch() / std::chrono::milliseconds(1) % 1000;
  return Text(std::string_view(time.data(), size), ".", Text(1000 + milliseconds).substr(1),
              "Z synod ", kLevels.at(static_cast<std::size_t>(level)), ": ", message);
}

class StampedStandardError final : public Logger {
 public:
  void Log(LogLevel level, std::string_view message) override {
    WriteToStandardError(StampLine(level, message));
  }
};

}  // namespace

void WriteToStandardError(std::string_view line) {
  const std::string whole = Text(line, "\n");
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t written = write(STDERR_FILENO, rest.data(), rest.size());
    if (written > 0) {
      rest.remove_prefix(static_cast<std::size_t>(written));
    } else if (written < 0 && (errno == EAGAIN || errno == EINTR)) {
      pollfd room{STDERR_FILENO, POLLOUT, 0};
      poll(&room, 1, -1);
    } else {
      return;
    }
  }
}

std::shared_ptr<Logger> NewStandardErrorLogger() {
  return std::make_shared<StampedStandardError>();
}

}  // namespace synod
