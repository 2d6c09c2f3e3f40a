// One HTTP request, from its headers until its reply has been sent.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "client_port.h"
#include "synod/internal/http_server.h"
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

// Runs on its connection's thread.
class Exchange final : public synod::HttpExchange {
 public:
  Exchange(const Site& site, const synod::HttpConnection& connection, std::string_view method,
           std::string_view path);

  std::optional<synod::HttpResponse> OnHeaders() override;
  void OnBody(std::string_view piece) override;
  std::optional<synod::HttpResponse> OnEnd() override;

 private:
  using PairVisitor = std::function<void(std::string_view name, std::string_view value)>;

  // These two may throw.
  void PrepareForBody();
  Response Answer();

  // `work_memory_` counts the result until the exchange ends.
  synod::HttpResponse Reply(Response response);
  synod::HttpResponse Explain(const std::exception& error);

  std::string Header(const char* name) const;
  void VisitForm(const PairVisitor& visit) const;
  bool HasForm() const;
  bool IsCredential(std::string_view name) const;
  void RefuseBrowsers() const;
  void RequirePassword() const;
  void ParseParameters();

  const Site site_;
  const synod::HttpConnection& connection_;
  Credentials credentials_;
  std::size_t body_limit_ = 0;
  std::size_t body_bytes_ = 0;  // As sent. Beyond the limit they are not kept.

  // Declared before the memory that they count, so that they are released after it.
  MemoryShare body_memory_;
  MemoryShare work_memory_;
  Request request_;
};

}  // namespace web
