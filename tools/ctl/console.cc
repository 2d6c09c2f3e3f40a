#include "ctl/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>
#include <utility>

namespace synod::ctl {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

// One cell may be longer, without pushing its whole column out.
constexpr std::size_t kMaxColumnWidth = 48;

}  // namespace

std::string Printable(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c >= ' ' && c <= '~') {
      out += c;
    } else {
      std::array<char, 5> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02x", static_cast<unsigned char>(c));
      out += escape.data();
    }
  }
  return out;
}

std::string ShowBytes(std::uint64_t bytes) {
  if (bytes < 1024) return Text(bytes, " B");
  constexpr std::string_view kUnits = "KMGTPE";
  std::size_t unit = 0;
  auto amount = static_cast<double>(bytes) / 1024;
  while (amount >= 1024) {
    amount /= 1024;
    ++unit;
  }
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1f %ciB", amount, kUnits[unit]);
  return text.data();
}

std::string ShowTime(std::chrono::milliseconds since_1970) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(since_1970);
  const std::time_t time = seconds.count();
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return Text(text.data(), ".", Text(1000 + (since_1970 - seconds).count()).substr(1), "Z");
}

std::string Counted(std::uint64_t count, std::string_view noun) {
  return Text(count, " ", noun, count == 1 ? "" : "s");
}

void Console::Object(const Json& object) {
  if (!json_) return;
  EndProgress();
  std::cout << object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << '\n';
}

void Console::WriteLine(std::string_view text) {
  if (json_ && !aside_) return;
  EndProgress();
  (aside_ ? std::cerr : std::cout) << Printable(text) + '\n';
}

void Console::Table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(Printable(row[i]).size(), kMaxColumnWidth));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      std::string cell = Printable(row[i]);
      cell.resize(std::max(cell.size(), widths[i]) + 2, ' ');
      line += cell;
    }
    WriteLine(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void Console::Note(std::string_view text) {
  EndProgress();
  std::cerr << Printable(text) + '\n';
}

void Console::Progress(std::string_view text) {
  if (quiet_ || Clock::now() < next_progress_) return;
  winsize terminal{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0 || terminal.ws_col == 0) {
    next_progress_ = Clock::now() + std::chrono::seconds(3);
    return Note(text);
  }
  next_progress_ = Clock::now() + std::chrono::milliseconds(100);
  progress_on_screen_ = true;
  std::cerr << Text(kClearLine, Printable(text).substr(0, terminal.ws_col - 1));
}

void Console::EndProgress() {
  if (std::exchange(progress_on_screen_, false)) std::cerr << kClearLine;
}

}  // namespace synod::ctl
