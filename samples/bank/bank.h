// The bank: its second state machine, and how a request finds its group.
#pragma once

#include <synod/plugins/asio.h>

#include <asio/awaitable.hpp>
#include <asio/use_awaitable.hpp>
#include <memory>
#include <string>

#include "bank/ledger.h"

namespace bank {

inline constexpr synod::Smid kOwners{2};

// It shares each group's log with the Ledger, and nothing else.
class Owners final : public synod::LevelDbStateMachine {
 public:
  synod::Result<std::string> Apply(const synod::Command& logged, synod::Keys& keys) override {
    const Request request = Parse<Command>(logged.value).request();
    keys.Put(request.account(), request.owner());
    return Answer(request.account(), keys);
  }

  synod::Result<std::string> Answer(std::string_view name, const synod::Keys& keys) const override {
    Reply reply;
    reply.set_owner(keys.Get(name).value_or(""));
    return reply.SerializeAsString();
  }
};

inline void Register(synod::Options& options) {
  RegisterLevelDbStateMachine(options, kLedger, [](auto) { return std::make_unique<Ledger>(); });
  RegisterLevelDbStateMachine(options, kOwners, [](auto) { return std::make_unique<Owners>(); });
}

inline Reply Failure(const std::string& error, bool retry = false) {
  Reply reply;
  reply.set_error(error);
  reply.set_retry(retry);
  return reply;
}

// Any node takes any request, whichever groups it holds.
inline asio::awaitable<Reply> Handle(synod::AsioNode node, Request request) {
  const auto is_name = [](const std::string& text) {
    return !text.empty() && text.size() <= 100 && text.find('/') == std::string::npos;
  };
  const Request::Verb verb = request.verb();
  if (!Request::Verb_IsValid(verb)) co_return Failure("no such verb");
  if (!is_name(request.account()) || (verb == Request::TRANSFER && !is_name(request.to()))) {
    co_return Failure("an account's name has 1 to 100 bytes, and no slash");
  }
  const synod::GroupId group = node.pnode().GroupOf(request.account());
  const synod::Smid smid = verb == Request::OWNER || verb == Request::SET_OWNER ? kOwners : kLedger;
  if (verb == Request::BALANCE || verb == Request::OWNER) {
    const auto read = co_await node.Read(group, smid, request.account(), asio::use_awaitable);
    co_return read.ok() ? Parse<Reply>(read.value()) : Failure(read.status().ToString(), true);
  }
  if (!is_name(request.id()) || request.first_tried() == 0) {
    co_return Failure("a write needs first_tried, and an id of 1 to 100 bytes with no slash");
  }
  Command command;
  *command.mutable_request() = request;
  command.set_other_group(node.pnode().GroupOf(request.to()).value());
  const std::string value = command.SerializeAsString();
  const synod::ProposeOptions once{
      .request_id = request.account() + "/" + request.id(),
      .first_tried = std::chrono::sys_seconds(std::chrono::seconds(request.first_tried()))};
  const auto receipt = co_await node.Propose(group, smid, value, once, asio::use_awaitable);
  if (receipt.ok()) co_return Parse<Reply>(receipt.value().result);
  const synod::StatusCode code = receipt.status().code();
  co_return Failure(receipt.status().ToString(), code != synod::StatusCode::kTooLate &&
                                                     code != synod::StatusCode::kInvalidArgument);
}

}  // namespace bank
