#include "bench/process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <iostream>
#include <stdexcept>
#include <system_error>

namespace bench {
namespace {

constexpr std::array kInterrupts{SIGINT, SIGTERM, SIGHUP};
constexpr int kPollMilliseconds = 200;

volatile std::sig_atomic_t interrupted = 0;

[[noreturn]] void RunChild(pid_t parent, int socket, const std::string& name,
                           const std::function<void()>& body) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  for (const int interrupt : kInterrupts) std::signal(interrupt, SIG_DFL);
  std::signal(SIGTTOU, SIG_IGN);  // Its own process group may still write to the terminal.
  dup2(socket, STDIN_FILENO);
  dup2(socket, STDOUT_FILENO);
  try {
    body();
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
    _exit(1);
  }
  _exit(0);
}

}  // namespace

void Require(bool ok, const std::string& what) {
  if (!ok) throw std::system_error(errno, std::generic_category(), what);
}

void CatchInterrupts() {
  for (const int interrupt : kInterrupts) std::signal(interrupt, [](int) { interrupted = 1; });
}

void Pause(std::chrono::nanoseconds duration) {
  const auto end = std::chrono::steady_clock::now() + duration;
  while (std::chrono::steady_clock::now() < end) {
    if (interrupted != 0) throw std::runtime_error("interrupted");
    poll(nullptr, 0, 10);
  }
}

Child::Child(std::string name, const std::function<void()>& body) : name_(std::move(name)) {
  std::array<int, 2> ends{};
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
  std::cout.flush();
  const pid_t parent = getpid();
  pid_ = fork();
  Require(pid_ >= 0, "fork");
  setpgid(pid_, 0);  // In both processes, so that it holds whichever runs first.
  if (pid_ == 0) RunChild(parent, ends[1], name_, body);
  close(ends[1]);
  socket_ = ends[0];
}

Child::~Child() {
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  close(socket_);
}

void Child::Send(const std::string& line) {
  const std::string bytes = line + '\n';
  const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  Require(sent == std::ssize(bytes), "cannot reach " + name_);
}

std::string Child::Receive(std::chrono::seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (received_.find('\n') == std::string::npos) {
    if (interrupted != 0) throw std::runtime_error("interrupted");
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(name_ + " gave no answer in " + std::to_string(timeout.count()) +
                               " s");
    }
    pollfd entry{socket_, POLLIN, 0};
    if (poll(&entry, 1, kPollMilliseconds) <= 0) continue;
    std::array<char, 16384> buffer{};
    const ssize_t count = read(socket_, buffer.data(), buffer.size());
    if (count <= 0) throw std::runtime_error(name_ + " has ended without an answer");
    received_.append(buffer.data(), count);
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  return line;
}

}  // namespace bench
