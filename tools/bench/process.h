// Child processes that talk in lines and never outlive this one. Failures are exceptions.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>

namespace bench {

// Makes SIGINT, SIGTERM and SIGHUP fail the next Receive, so that destructors clean up.
void CatchInterrupts();

// Sleeps, and fails as Receive does if it is interrupted.
void Pause(std::chrono::nanoseconds duration);

class Child {
 public:
  // Forks, so this process must have one thread. In the child, `body` has its standard input and
  // output connected to Send and Receive.
  Child(std::string name, const std::function<void()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Kills the child and its own children.
  ~Child();

  const std::string& name() const { return name_; }
  void Send(const std::string& line);
  std::string Receive(std::chrono::seconds timeout);

 private:
  std::string name_;
  pid_t pid_ = -1;
  int socket_ = -1;
  std::string received_;
};

// Throws the error in errno unless `ok`.
void Require(bool ok, const std::string& what);

}  // namespace bench
