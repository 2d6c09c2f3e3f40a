// The state machine of the money in one group's accounts.
#pragma once

#include <synod/plugins/leveldb.h>
#include <synod/synod.h>

#include <chrono>
#include <stdexcept>
#include <string>

#include "bank/bank.pb.h"

namespace bank {

inline constexpr synod::Smid kLedger{1};

// Of all deposits to one group, so that no sum can overflow.
inline constexpr std::uint64_t kMaxCents = 10'000'000'000'000;

template <typename Message>
Message Parse(std::string_view bytes) {
  Message message;
  if (!message.ParseFromString(std::string(bytes))) throw std::runtime_error("a bad message");
  return message;
}

class Ledger final : public synod::LevelDbStateMachine {
 public:
  synod::Result<std::string> Apply(const synod::Command& logged, synod::Keys& keys) override {
    const auto command = Parse<Command>(logged.value);
    const std::string route = "route/" + synod::EncodeNumber(command.other_group());
    if (command.has_request()) {
      const std::string error = Serve(command.request(), route, logged, keys);
      if (!error.empty()) keys.RollBack();
      return ReplyFor(command.request().account(), keys, error);
    }
    // Skipping a command of a later release would make this replica differ from the others.
    if (!command.has_delivery() && !command.has_confirmed()) throw std::runtime_error("too new");
    command.has_delivery() ? Receive(command.delivery(), route, keys)
                           : Confirm(command.confirmed(), route, logged, keys);
    return "";
  }

  synod::Result<std::string> Answer(std::string_view name, const synod::Keys& keys) const override {
    return ReplyFor(std::string(name), keys);
  }

  // A timer has the name of a hold's key or a route's.
  synod::Status OnTimer(const synod::Command& logged, std::string_view name,
                        synod::Keys& keys) override {
    name.starts_with("hold/") ? EndHold(std::string(name), keys)
                              : Send(std::string(name), logged, keys);
    return synod::Status::Ok();
  }

 private:
  template <typename Message>
  static Message Get(const synod::Keys& keys, const std::string& key) {
    return Parse<Message>(keys.Get(key).value_or(""));
  }

  static void Add(synod::Keys& keys, const std::string& name, std::uint64_t balance,
                  std::uint64_t held = 0, std::uint64_t sending = 0) {
    auto account = Get<Account>(keys, "account/" + name);
    account.set_balance(account.balance() + balance);
    account.set_held(account.held() + held);
    account.set_sending(account.sending() + sending);
    keys.Put("account/" + name, account.SerializeAsString());
  }

  static std::string ReplyFor(const std::string& name, const synod::Keys& keys,
                              const std::string& error = "") {
    Reply reply;
    reply.set_error(error);
    *reply.mutable_account() = Get<Account>(keys, "account/" + name);
    return reply.SerializeAsString();
  }

  // Returns why the bank says no, if it does.
  static std::string Serve(const Request& request, const std::string& route_key,
                           const synod::Command& logged, synod::Keys& keys) {
    const std::string& name = request.account();
    const std::uint64_t cents = request.cents();
    if (request.verb() == Request::DEPOSIT) {
      const std::uint64_t so_far = synod::DecodeNumber(keys.Get("deposited").value_or(""));
      if (cents > kMaxCents - so_far) return "the bank takes no more";
      keys.Put("deposited", synod::EncodeNumber(so_far + cents));
      Add(keys, name, cents);
      return "";
    }
    const bool holds = request.verb() == Request::HOLD;
    const std::string hold = "hold/" + name + "/" + (holds ? request.id() : request.hold());
    if (holds && keys.Get(hold)) return "that hold exists";
    if (!holds && !request.hold().empty() && !keys.Get(hold))
      return "no such hold, or it has ended";
    EndHold(hold, keys);
    if (Get<Account>(keys, "account/" + name).balance() < cents) return "not enough money";
    Add(keys, name, -cents, holds ? cents : 0, holds ? 0 : cents);
    Payment payment;
    payment.set_from(name);
    payment.set_to(request.to());
    payment.set_cents(cents);
    if (holds) {
      keys.Put(hold, payment.SerializeAsString());
      keys.SetTimer(hold, logged.time + std::chrono::milliseconds(request.hold_ms()));
      return "";
    }
    // The debit and the outbox entry are one atomic change, so the money is never nowhere.
    auto route = Get<Route>(keys, route_key);
    if (route.sent() == route.confirmed()) keys.SetTimer(route_key, logged.time);
    route.set_sent(route.sent() + 1);
    payment.set_number(route.sent());
    keys.Put(route_key, route.SerializeAsString());
    keys.Put(route_key + synod::EncodeNumber(route.sent()), payment.SerializeAsString());
    return "";
  }

  static void EndHold(const std::string& key, synod::Keys& keys) {
    const auto hold = Get<Payment>(keys, key);
    if (hold.from().empty()) return;
    Add(keys, hold.from(), hold.cents(), -hold.cents());
    keys.Delete(key);
    keys.CancelTimer(key);
  }

  // Every replica sets the timer again, and the master alone sends. Whatever is lost on the way,
  // the master included, the next try makes good.
  static void Send(const std::string& route_key, const synod::Command& logged, synod::Keys& keys) {
    keys.SetTimer(route_key, logged.time + std::chrono::seconds(1));
    if (!logged.node->IsMaster(logged.group)) return;
    Command deliver;
    Command confirm;
    deliver.set_other_group(logged.group.value());
    confirm.set_other_group(synod::DecodeNumber(route_key.substr(route_key.find('/') + 1)));
    const std::uint64_t first = Get<Route>(keys, route_key).confirmed() + 1;
    keys.Scan(route_key, route_key + synod::EncodeNumber(first), [&](auto, std::string_view row) {
      const Payment& added = *deliver.mutable_delivery()->add_transfers() = Parse<Payment>(row);
      confirm.set_confirmed(added.number());
      return deliver.delivery().transfers_size() < 1000;
    });
    logged.node->ProposeAsync(
        synod::GroupId{confirm.other_group()}, kLedger, deliver.SerializeAsString(),
        [node = logged.node, group = logged.group, confirm](const auto& receipt) {
          if (receipt.ok()) node->ProposeAsync(group, kLedger, confirm.SerializeAsString(), {});
        });
  }

  // The numbers make a repeat harmless however late it comes. A request id would be forgotten.
  static void Receive(const Delivery& delivery, const std::string& route_key, synod::Keys& keys) {
    auto route = Get<Route>(keys, route_key);
    for (const Payment& transfer : delivery.transfers()) {
      if (transfer.number() <= route.received()) continue;
      Add(keys, transfer.to(), transfer.cents());
      route.set_received(transfer.number());
    }
    keys.Put(route_key, route.SerializeAsString());
  }

  static void Confirm(std::uint64_t number, const std::string& route_key,
                      const synod::Command& logged, synod::Keys& keys) {
    auto route = Get<Route>(keys, route_key);
    if (number <= route.confirmed()) return;
    while (route.confirmed() < number) {
      route.set_confirmed(route.confirmed() + 1);
      const std::string key = route_key + synod::EncodeNumber(route.confirmed());
      const auto transfer = Get<Payment>(keys, key);
      Add(keys, transfer.from(), 0, 0, -transfer.cents());
      keys.Delete(key);
    }
    keys.Put(route_key, route.SerializeAsString());
    number == route.sent() ? keys.CancelTimer(route_key) : keys.SetTimer(route_key, logged.time);
  }
};

}  // namespace bank
