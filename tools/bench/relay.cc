#include "bench/relay.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <string>
#include <thread>

#include "bench/clock.h"
#include "bench/process.h"

namespace bench {
namespace {

struct HeldBytes {
  Clock::time_point due;
  std::string bytes;  // Empty for the end of the stream, which is delayed too.
};

bool ReadableBefore(int socket, Clock::time_point deadline) {
  const std::chrono::nanoseconds left = std::max(deadline - Clock::now(), Clock::duration::zero());
  const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
  pollfd entry{socket, POLLIN, 0};
  return ppoll(&entry, 1, &timeout, nullptr) > 0;
}

// Returns when either side has closed.
void CopyLate(int from, int to, std::chrono::nanoseconds delay) {
  const int on = 1;
  setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  std::string buffer(std::size_t{256} << 10, '\0');
  std::deque<HeldBytes> held;
  while (true) {
    if (held.empty() || ReadableBefore(from, held.front().due)) {
      const ssize_t count = std::max<ssize_t>(read(from, buffer.data(), buffer.size()), 0);
      held.push_back({Clock::now() + delay, buffer.substr(0, count)});
      if (count == 0) from = -1;  // Which ppoll ignores.
    }
    for (; !held.empty() && held.front().due <= Clock::now(); held.pop_front()) {
      const std::string& bytes = held.front().bytes;
      if (bytes.empty()) return;
      if (send(to, bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) return;
    }
  }
}

void JoinSockets(int near, int far, std::chrono::nanoseconds delay) {
  const auto copy = [delay](int from, int to) {
    CopyLate(from, to, delay);
    shutdown(to, SHUT_RDWR);  // Ends the other direction as well.
  };
  std::thread back(copy, far, near);
  copy(near, far);
  back.join();
  close(near);
  close(far);
}

}  // namespace

void RunRelay(const Port& front, const Port& back, std::chrono::nanoseconds delay) {
  const int listener = front.Listen();
  while (true) {
    const int near = accept(listener, nullptr, nullptr);
    Require(near >= 0, "accept");
    if (const int far = back.Connect(); far >= 0) {
      std::thread(JoinSockets, near, far, delay).detach();
    } else {
      close(near);
    }
  }
}

}  // namespace bench
