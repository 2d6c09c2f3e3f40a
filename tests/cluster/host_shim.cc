// For LD_PRELOAD. It makes one process see a faulty machine, without privileges:
//
//   SYNOD_CLOCK_FILE    While this file exists, the wall clock is a year ahead.
//   SYNOD_MAX_THREADS   Only so many threads can be started.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <ctime>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
// NOLINTBEGIN(concurrency-mt-unsafe): nothing changes the environment.
extern "C" {

[[gnu::visibility("default")]] int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (syscall(SYS_clock_gettime, clock, time) != 0) return -1;
  const char* file = clock == CLOCK_REALTIME ? std::getenv("SYNOD_CLOCK_FILE") : nullptr;
  const int error = errno;
  if (file != nullptr && access(file, F_OK) == 0) time->tv_sec += 365 * 24 * 3600;
  errno = error;
  return 0;
}

[[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                  const pthread_attr_t* attributes,
                                                  void* (*run)(void*), void* argument) noexcept {
  static std::atomic<long> started = 0;
  const char* most = std::getenv("SYNOD_MAX_THREADS");
  if (most != nullptr && ++started > std::strtol(most, nullptr, 10)) return EAGAIN;
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return real(thread, attributes, run, argument);
}
}
// NOLINTEND(concurrency-mt-unsafe)
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
