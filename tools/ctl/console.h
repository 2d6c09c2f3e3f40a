// All that synodctl prints goes through here, so that no text from a node or a log can reach the
// terminal raw.
#pragma once

#include <chrono>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace synod::ctl {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

// Bytes other than printable ASCII become \xNN.
std::string Printable(std::string_view text);

// "1.5 MiB"
std::string ShowBytes(std::uint64_t bytes);

// "2026-01-31T12:00:00.000Z"
std::string ShowTime(std::chrono::milliseconds since_1970);

// "1 group", "2 groups"
std::string Counted(std::uint64_t count, std::string_view noun);

// A command gives its result both ways. The console prints the one that was asked for.
class Console {
 public:
  Console(bool json, bool quiet) : json_(json), quiet_(quiet) {}
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { EndProgress(); }

  bool json() const { return json_; }

  void Object(const Json& object);

  template <typename... Parts>
  void Line(const Parts&... parts) {
    WriteLine(Text(parts...));
  }

  // In aligned columns.
  void Table(const std::vector<Row>& rows);

  // On standard error, also with --json.
  void Note(std::string_view text);

  // Shown once the command has run for a moment. On a terminal each replaces the last; elsewhere
  // there is a line every few seconds.
  void Progress(std::string_view text);

  // While it lives, lines and tables are printed even with --json, on standard error.
  class Aside {
   public:
    explicit Aside(Console& console) : console_(console) { console_.aside_ = true; }
    Aside(const Aside&) = delete;
    Aside& operator=(const Aside&) = delete;
    ~Aside() { console_.aside_ = false; }

   private:
    Console& console_;
  };

 private:
  using Clock = std::chrono::steady_clock;

  void WriteLine(std::string_view text);
  void EndProgress();

  const bool json_;
  const bool quiet_;
  bool aside_ = false;
  bool progress_on_screen_ = false;
  Clock::time_point next_progress_ = Clock::now() + std::chrono::milliseconds(500);
};

}  // namespace synod::ctl
