// One client's socket.
#pragma once

#include <array>
#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "kv/deadlines.h"
#include "kv/memory_budget.h"
#include "kv/outbox.h"
#include "kv/pipeline.h"
#include "kv/resp.h"
#include "kv/server.h"
#include "kv/session.h"

namespace kv {

// What a node's connections share.
struct Budgets {
  MemoryBudget memory;

  // For the records that the node is working on. It executes a group's in order, so large ones wait
  // here for their turn, where small ones can pass them.
  MemoryBudget proposals{std::size_t{32} << 20};
};

// It must be owned by a shared_ptr. All but Post runs on the socket's thread, though the node's
// threads may run the destructor.
class Connection final : public Pipeline::Owner {
 public:
  static constexpr std::chrono::milliseconds kTick{100};

  // `on_gone` runs once it is closed and has left the budgets. Until then it must be kept alive.
  Connection(asio::ip::tcp::socket socket, std::uint64_t id, synod::PNode& node,
             samples::Holdings& holdings, const ServerOptions& options, const ServerFacts& facts,
             Budgets& budgets, std::function<void()> on_gone);

  // Does all that can be done now. Call it once at the start. It then runs after every event.
  void Pump();

  bool authenticated() const { return session_.authenticated(); }

  // Call it every kTick. It ends waits that have lasted too long. True if the client holds more
  // than its allowance, and has for too long been slow to send the rest of a command or to read
  // replies.
  bool Tick();

  // Ends it at once, and discards what it has not sent.
  void Drop();

  void Post(synod::Function<void()> task) override;
  bool MayGrow(std::size_t more) override;
  bool CanSpare(std::size_t more) override;
  bool MayPropose(std::size_t bytes) override;

 private:
  static constexpr std::size_t kReadBytes = 16384;

  std::size_t held() const;
  bool WantsInput() const { return !input_ended_ && !pipeline_.full(); }
  bool MayParse();

  // Whether the client has nothing else to wait for, and its next request has waited too long.
  bool IsInputOverdue() const;

  // True if it has taken any input.
  bool Parse();

  void Serve();
  void Read();
  void Send();
  void NoteTransfer(std::size_t bytes);
  void Finish();
  void Discard();
  void Close();

  const asio::ip::tcp::socket::executor_type executor_;
  asio::ip::tcp::socket socket_;
  asio::steady_timer linger_;
  std::function<void()> on_gone_;
  Budgets& budgets_;
  MemoryBudget::Account memory_;
  MemoryBudget::Account proposals_;
  Deadlines deadlines_;
  Session session_;
  Pipeline pipeline_;

  RequestParser parser_;
  std::size_t parser_room_ = 0;  // What the budget has granted for the request being parsed.
  bool without_memory_ = false;  // That request has waited too long, and is only skipped over.
  Arrivals arrivals_{deadlines_};
  std::array<char, kReadBytes> input_{};
  std::string_view unparsed_;  // The end of input_. Empty while reading.
  bool reading_ = false;
  bool input_ended_ = false;

  Outbox outbox_;
  bool sending_ = false;
  bool waits_for_client_ = false;  // It may be unable to go on until the client reads.

  std::size_t arrears_ = 0;  // How many bytes the client is behind the least pace.
};

}  // namespace kv
