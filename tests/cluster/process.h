// Real processes for tests. A failure of the harness is an exception, which fails the test.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace synod::test {

using Arguments = std::vector<std::string>;

// The path of one of the project's programs.
std::string Program(const std::string& name);

// The path of a program that scripts/setup.sh provides without its package, or else just `name`.
std::string TestProgram(const std::string& name);

std::string ReadFile(const std::filesystem::path& path);

void FlipBit(const std::filesystem::path& file, std::size_t offset, int bit = 0);

// Flips a bit of `text` wherever it is in the directory's files with that extension. Returns how
// many places that were.
int FlipBitOf(const std::string& text, const std::filesystem::path& directory,
              const std::string& extension);

// False if `condition` stays false for a minute.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Killed on destruction, and when the thread that made it ends.
class Process {
 public:
  explicit Process(Arguments arguments);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void Type(const std::string& input) const;
  void EndInput() const;
  void Signal(int signal) const;

  bool HasEnded();

  // The exit code, or 128 plus the signal.
  int Wait();

  std::string output() const { return ReadFile(files_.path() / "out"); }
  std::string errors() const { return ReadFile(files_.path() / "err"); }

  // Waits for `text` in either stream.
  [[nodiscard]] bool Prints(const std::string& text);

 private:
  TemporaryDirectory files_;
  pid_t pid_ = -1;
  int input_ = -1;
  std::optional<int> exit_code_;
};

}  // namespace synod::test
