#include "kv/connection.h"

#include <algorithm>
#include <asio/post.hpp>
#include <sstream>
#include <tuple>
#include <utility>

namespace kv {
namespace {

constexpr std::chrono::seconds kLinger{2};

// A client is too slow once it is two seconds behind a pace of 1 MiB/s.
constexpr std::size_t kLeastBytesPerTick =
    (std::size_t{1} << 20) / (std::chrono::seconds(1) / Connection::kTick);
constexpr std::size_t kMaxArrears = std::size_t{2} << 20;

Identity::Socket DescribeSocket(asio::ip::tcp::socket& socket, std::uint64_t id) {
  const auto text = [](const asio::ip::tcp::endpoint& endpoint) {
    std::ostringstream out;
    out << endpoint;
    return out.str();
  };
  asio::error_code ignored;
  return {id, text(socket.remote_endpoint(ignored)), text(socket.local_endpoint(ignored)),
          socket.native_handle()};
}

}  // namespace

Connection::Connection(asio::ip::tcp::socket socket, std::uint64_t id, synod::PNode& node,
                       samples::Holdings& holdings, const ServerOptions& options,
                       const ServerFacts& facts, Budgets& budgets, std::function<void()> on_gone)
    : executor_(socket.get_executor()),
      socket_(std::move(socket)),
      linger_(executor_),
      on_gone_(std::move(on_gone)),
      budgets_(budgets),
      memory_(budgets.memory, [this] { Pump(); }),
      proposals_(budgets.proposals, [this] { Pump(); }),
      deadlines_(options.port.timeout),
      session_(options.port.password, DescribeSocket(socket_, id)),
      pipeline_(*this, node, holdings, facts, deadlines_, options.order) {}

void Connection::Post(synod::Function<void()> task) {
  asio::post(executor_, [this, self = shared_from_this(), task = std::move(task)]() mutable {
    task();
    Pump();
  });
}

void Connection::Pump() {
  if (!on_gone_) return;
  const std::shared_ptr<Owner> self = shared_from_this();
  if (socket_.is_open()) Serve();
  const bool gone = !socket_.is_open() && !pipeline_.busy();
  if (gone) std::exchange(on_gone_, nullptr)();
  memory_.EndRound(gone ? 0 : held());
  proposals_.EndRound(pipeline_.proposed_bytes());
  budgets_.memory.WakeWaiters();
  budgets_.proposals.WakeWaiters();
}

void Connection::Serve() {
  if (waits_for_client_) deadlines_.NoteProgress(Now());
  do {
    pipeline_.Advance(outbox_);
  } while (Parse());
  if (WantsInput() && unparsed_.empty() && !reading_) Read();
  if (!reading_) arrivals_.OnPause();
  waits_for_client_ = !outbox_.empty() && !pipeline_.busy() && (!pipeline_.empty() || !reading_);
  if (sending_) return;
  if (!outbox_.empty()) {
    Send();
  } else if (input_ended_ && pipeline_.empty()) {
    Finish();
  }
}

std::size_t Connection::held() const {
  return parser_room_ + session_.bytes() + pipeline_.bytes() + outbox_.bytes();
}

bool Connection::MayGrow(std::size_t more) {
  return memory_.Ask(held(), more, /*blocked=*/outbox_.empty());
}

bool Connection::CanSpare(std::size_t more) { return memory_.AskIfSpare(held(), more); }

bool Connection::MayPropose(std::size_t bytes) {
  const std::size_t proposed = pipeline_.proposed_bytes();
  return proposals_.Ask(proposed, bytes, /*blocked=*/proposed == 0);
}

// It leaves room for a reply, so that a client with small commands never needs more than its
// allowance to go on. One that has not authenticated gets no more.
bool Connection::MayParse() {
  if (without_memory_) return true;
  const std::size_t room = std::max(parser_.bytes(), parser_room_);
  if (room > 0 && room == parser_room_) return true;
  const std::size_t more = room - parser_room_ + Pipeline::kLeastRoom;
  const bool blocked = session_.in_transaction() || (pipeline_.empty() && outbox_.empty());
  const bool granted = authenticated() ? memory_.Ask(held(), more, blocked)
                                       : held() + more <= MemoryBudget::kAllowance;
  if (granted) {
    parser_room_ = room;
  } else if (IsInputOverdue()) {
    parser_.DropArguments();
    parser_room_ = 0;
    without_memory_ = true;
  }
  return granted || without_memory_;
}

bool Connection::IsInputOverdue() const {
  return pipeline_.empty() && outbox_.empty() &&
         deadlines_.TooLateToStart(arrivals_.current(), Now());
}

bool Connection::Parse() {
  const std::size_t before = unparsed_.size();
  while (WantsInput() && !unparsed_.empty() && MayParse()) {
    parser_.set_authenticated(authenticated());
    const synod::Result<std::optional<Request>> parsed = parser_.Next(unparsed_);
    if (!parsed.ok()) {
      pipeline_.Add(Answer{ErrorReply("ERR " + parsed.status().message())}, session_.protocol(),
                    arrivals_.current());
      input_ended_ = true;
      return true;
    }
    if (!parsed.value()) continue;
    parser_room_ = 0;
    const Request& request = *parsed.value();
    Action action = std::exchange(without_memory_, false) ? session_.TakeWithoutMemory(request)
                                                          : session_.Take(request);
    const auto* answer = std::get_if<Answer>(&action);
    input_ended_ = answer != nullptr && answer->then_close;
    pipeline_.Add(std::move(action), session_.protocol(), arrivals_.current());
    arrivals_.OnRequestEnd();
  }
  return unparsed_.size() < before;
}

void Connection::Read() {
  reading_ = true;
  asio::error_code ignored;
  const bool without_break =
      parser_.within_request() || (arrivals_.has_backlog() && socket_.available(ignored) > 0);
  auto received = [this, self = shared_from_this(), asked = Now(), without_break](
                      asio::error_code error, std::size_t bytes) {
    reading_ = false;
    arrivals_.OnRead(bytes, asked, Now(), without_break);
    unparsed_ = {input_.data(), bytes};
    NoteTransfer(bytes);
    // A client that has closed only its own half still gets its replies.
    if (error) input_ended_ = true;
    Pump();
  };
  socket_.async_read_some(asio::buffer(input_), std::move(received));
}

void Connection::Send() {
  sending_ = true;
  socket_.async_write_some(
      asio::buffer(outbox_.Peek()),
      [this, self = shared_from_this()](asio::error_code error, std::size_t bytes) {
        sending_ = false;
        outbox_.Consume(bytes);
        NoteTransfer(bytes);
        error ? Close() : Pump();
      });
}

void Connection::NoteTransfer(std::size_t bytes) { arrears_ -= std::min(arrears_, bytes); }

bool Connection::Tick() {
  // The node ends its calls by itself, but nothing else would end a wait for a budget.
  const bool waits = memory_.waiting() || proposals_.waiting();
  if (waits && (pipeline_.IsOverdue(Now()) || IsInputOverdue())) Post([] {});

  if (!socket_.is_open() || memory_.held() <= MemoryBudget::kAllowance) {
    arrears_ = 0;
  } else if (sending_ || (pipeline_.empty() && !memory_.waiting())) {
    arrears_ = std::min(arrears_ + kLeastBytesPerTick, kMaxArrears);
  }
  return arrears_ == kMaxArrears;
}

void Connection::Drop() {
  asio::error_code ignored;
  std::ignore = socket_.set_option(asio::socket_base::linger(true, 0), ignored);
  Close();
}

// Closing with input unread resets the connection, which can destroy the last reply on its way.
void Connection::Finish() {
  asio::error_code ignored;
  std::ignore = socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  linger_.expires_after(kLinger);
  linger_.async_wait([this, self = shared_from_this()](asio::error_code) { Close(); });
  Discard();
}

void Connection::Discard() {
  socket_.async_read_some(asio::buffer(input_),
                          [this, self = shared_from_this()](asio::error_code error, std::size_t) {
                            error ? Close() : Discard();
                          });
}

void Connection::Close() {
  asio::error_code ignored;
  std::ignore = socket_.close(ignored);
  linger_.cancel();
  Pump();
}

}  // namespace kv
