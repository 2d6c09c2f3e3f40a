// One HTTP request, from its headers until its reply has been sent.
#pragma once

#include <microhttpd.h>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "client_port.h"
#include "web/credentials.h"
#include "web/handler.h"
#include "web/memory.h"

namespace web {

// What a server's requests share. A request takes from `bodies` before `work`, and never the other
// way round, so none waits for one that waits for it.
struct Site {
  const samples::ClientPort& port;
  Handler& handler;
  MemoryPool& bodies;
  MemoryPool& work;  // Parsed requests, and replies.
};

// Runs on its connection's thread. The first three methods may throw, and Reply then tells why.
class Exchange {
 public:
  Exchange(const Site& site, MHD_Connection* connection, const char* method, const char* path);

  void OnHeaders();
  void OnBody(std::string_view piece);
  Response Answer();

  // The reply's text stays here, so the exchange must live until the request has completed.
  MHD_Result Reply(Response response);

 private:
  using PairVisitor = std::function<void(std::string_view name, std::string_view value)>;

  std::string Header(const char* name) const;
  void VisitQuery(const PairVisitor& visit) const;
  void VisitForm(const PairVisitor& visit) const;
  bool HasForm() const;
  bool IsCredential(std::string_view name) const;
  void RefuseBrowsers() const;
  void RequirePassword() const;
  void ParseParameters();

  const Site& site_;
  MHD_Connection* const connection_;
  Credentials credentials_;
  std::size_t body_limit_ = 0;
  std::size_t body_bytes_ = 0;  // As sent. Beyond the limit they are not kept.

  // Declared before the memory that they count, so that they are released after it.
  MemoryShare body_memory_;
  MemoryShare work_memory_;
  Request request_;
  std::string reply_;
};

}  // namespace web
