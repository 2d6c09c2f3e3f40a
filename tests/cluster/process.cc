#include "cluster/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

namespace synod::test {
namespace {

void Require(bool ok, const char* what) {
  if (!ok) throw std::system_error(errno, std::generic_category(), what);
}

}  // namespace

std::string Program(const std::string& name) { return SYNOD_PROGRAMS "/" + name; }

std::string TestProgram(const std::string& name) {
  const std::string path = SYNOD_TEST_PROGRAMS "/" + name;
  return access(path.c_str(), X_OK) == 0 ? path : name;
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void FlipBit(const std::filesystem::path& file, std::size_t offset, int bit) {
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = stream.seekg(static_cast<std::streamoff>(offset)).get();
  stream.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ (1 << bit)));
  Require(stream.flush().good(), "flipping a bit");
}

int FlipBitOf(const std::string& text, const std::filesystem::path& directory,
              const std::string& extension) {
  int places = 0;
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    if (file.path().extension() != extension) continue;
    const std::string bytes = ReadFile(file);
    for (auto at = bytes.find(text); at != std::string::npos; at = bytes.find(text, at + 1)) {
      FlipBit(file, at);
      ++places;
    }
  }
  return places;
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

TemporaryDirectory::TemporaryDirectory(const std::filesystem::path& parent) {
  std::string pattern = parent / "synod-test-XXXXXX";
  Require(mkdtemp(pattern.data()) != nullptr, "mkdtemp");
  path_ = pattern;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Process::Process(Arguments arguments) {
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  std::array<int, 2> input{};
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input.data()) == 0, "socketpair");
  constexpr int kFlags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
  const int out = open((files_.path() / "out").c_str(), kFlags, 0600);
  const int err = open((files_.path() / "err").c_str(), kFlags, 0600);
  pid_ = fork();
  Require(pid_ >= 0, "fork");
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input[1], STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    execvp(argv[0], argv.data());
    _exit(127);
  }
  for (const int descriptor : {input[1], out, err}) close(descriptor);
  input_ = input[0];
}

Process::~Process() {
  if (!exit_code_) {
    Signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(input_);
}

void Process::Type(const std::string& input) const {
  Require(send(input_, input.data(), input.size(), MSG_NOSIGNAL) == std::ssize(input), "send");
}

void Process::EndInput() const { shutdown(input_, SHUT_WR); }

void Process::Signal(int signal) const {
  if (!exit_code_) kill(pid_, signal);
}

bool Process::HasEnded() {
  if (int status = 0; !exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_code_.has_value();
}

int Process::Wait() {
  if (!Eventually([this] { return HasEnded(); })) {
    throw std::runtime_error("a process did not end:\n" + errors());
  }
  return *exit_code_;
}

bool Process::Prints(const std::string& text) {
  const auto printed = [&] { return (output() + errors()).find(text) != std::string::npos; };
  return Eventually([&] { return printed() || HasEnded(); }) && printed();
}

}  // namespace synod::test
