// The routes. Any node serves them.
#pragma once

#include <chrono>

#include "overseer/machine.h"
#include "synod/pnode.h"
#include "web/handler.h"

namespace overseer {

class Api {
 public:
  Api(synod::PNode& node, web::EventCount& outcomes, std::chrono::milliseconds timeout)
      : node_(node), outcomes_(outcomes), timeout_(timeout) {}

  // The reply without its header.
  Json Answer(const web::Request& request);

 private:
  Json Act(const web::Parameters& given, web::MemoryShare& memory);
  Json TakeMessages(const web::Request& request);
  Json Submit(const Json& message);
  Json Propose(Json request, void* context = nullptr);

  Records CopyRecords(web::MemoryShare& memory);
  Json ClusterStatus(const web::Parameters& given, web::MemoryShare& memory);
  Json OverseerStatus();
  Json RequestStatus(const std::string& id);
  Json DeleteStatus(const web::Parameters& given);

  template <typename F>
  auto Read(F read) {
    return web::Must(
        node_.ReadWith<Machine>(kGroup, kSmid, std::move(read), {.timeout = timeout_}));
  }

  synod::PNode& node_;
  web::EventCount& outcomes_;
  const std::chrono::milliseconds timeout_;
};

}  // namespace overseer
