// A node's calls as operations of standalone Asio, for coroutines, futures and handlers. It is all
// inline, so it uses the program's own Asio: 1.22 or later.
#pragma once

#include <asio/any_io_executor.hpp>
#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/dispatch.hpp>
#include <asio/execution_context.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <concepts>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <unordered_set>
#include <utility>

#include "synod/pnode.h"

namespace synod {
namespace internal {

class PendingCall {
 public:
  virtual ~PendingCall() = default;

  // Destroys the handler without calling it.
  virtual void Abandon() = 0;
};

// The calls whose handlers have yet to run in one execution context. The node may call back after
// that context is gone, so the context abandons them as it shuts down.
class PendingCalls final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit PendingCalls(asio::execution_context& context) : service(context) {}
  ~PendingCalls() override { shutdown(); }  // A handler's destructor may have made a call since.

  void Add(std::shared_ptr<PendingCall> call) {
    const std::lock_guard lock(mutex_);
    calls_.insert(std::move(call));
  }

  void Remove(const std::shared_ptr<PendingCall>& call) {
    const std::lock_guard lock(mutex_);
    calls_.erase(call);
  }

 private:
  using Calls = std::unordered_set<std::shared_ptr<PendingCall>>;

  void shutdown() override {
    for (Calls calls = TakeAll(); !calls.empty(); calls = TakeAll()) {
      for (const auto& call : calls) call->Abandon();
    }
  }

  Calls TakeAll() {
    const std::lock_guard lock(mutex_);
    return std::exchange(calls_, {});
  }

  std::mutex mutex_;
  Calls calls_;
};

template <typename Executor>
concept ExecutorWithContext = requires(const Executor& executor) {
  {
    asio::query(executor, asio::execution::context)
  } -> std::convertible_to<asio::execution_context&>;
  asio::require(executor, asio::execution::blocking.never);
};

// Takes one call's result to its handler. Only the handler's executor, or the thread that destroys
// its context, ever runs or destroys the handler.
template <typename T, typename Handler>
class Completion final : public PendingCall,
                         public std::enable_shared_from_this<Completion<T, Handler>> {
 public:
  Completion(Handler handler, const asio::any_io_executor& fallback) {
    const Executor executor = asio::get_associated_executor(handler, fallback);
    if constexpr (kHasQueue) {
      waiter_.emplace(std::move(handler), executor, executor);
    } else {
      waiter_.emplace(std::move(handler), executor, fallback);
    }
  }

  // Call it once, before the node is given the call.
  template <typename Options>
  void Begin(const Options& options) {
    auto slot = asio::get_associated_cancellation_slot(waiter_->handler);
    if (slot.is_connected() && !LendsToNode(options)) {
      slot.assign([weak = this->weak_from_this()](asio::cancellation_type type) {
        if (const auto self = weak.lock()) self->Cancel(type, kOnlyReads<Options>);
      });
    }
    CallsOf(waiter_->queue.get_executor()).Add(this->shared_from_this());
  }

  // The first result counts. Posting under the lock keeps the context from going meanwhile.
  void Finish(Result<T> result) {
    const std::lock_guard lock(mutex_);
    if (!waiter_ || result_) return;
    result_.emplace(std::move(result));
    asio::post(waiter_->queue.get_executor(), [self = this->shared_from_this()] { self->Run(); });
  }

  // Runs `function` unless the call has ended, and keeps it from ending meanwhile.
  template <typename F>
  std::optional<T> IfPending(F function) {
    const std::lock_guard lock(mutex_);
    if (!waiter_ || result_) return std::nullopt;
    return std::optional<T>(std::in_place, function());
  }

  void Abandon() override { TakeWaiter(); }

 private:
  using Executor = asio::associated_executor_t<Handler, asio::any_io_executor>;

  // One that can only run things inline, as any_completion_handler's, borrows the fallback's queue.
  static constexpr bool kHasQueue =
      ExecutorWithContext<Executor> || asio::is_executor<Executor>::value;
  using Queue = std::conditional_t<kHasQueue, Executor, asio::any_io_executor>;

  template <typename Options>
  static constexpr bool kOnlyReads =
      std::same_as<Options, ReadOptions> || std::same_as<Options, ReadLogOptions> ||
      std::same_as<Options, WaitOptions>;

  struct Waiter {
    Waiter(Handler to_call, const Executor& its_executor, const Queue& its_queue)
        : executor(its_executor), queue(its_queue), handler(std::move(to_call)) {}

    asio::executor_work_guard<Executor> executor;
    asio::executor_work_guard<Queue> queue;
    Handler handler;
  };

  // The node cannot be made to give these back early, so such a call is not cancelled.
  template <typename Options>
  static bool LendsToNode(const Options& options) {
    if constexpr (requires { options.context; }) return options.context != nullptr;
    if constexpr (requires { options.on_progress; }) return options.on_progress != nullptr;
    return false;
  }

  static PendingCalls& CallsOf(const Queue& queue) {
    asio::execution_context* context = nullptr;
    if constexpr (ExecutorWithContext<Queue>) {
      context = &asio::query(queue, asio::execution::context);
    } else {
      context = &queue.context();
    }
    return asio::use_service<PendingCalls>(*context);
  }

  // Only terminal cancellation allows unknown side effects.
  void Cancel(asio::cancellation_type type, bool only_reads) {
    constexpr auto kNone = asio::cancellation_type::none;
    constexpr const char* kMessage = "the call was cancelled";
    if (only_reads && type != kNone) {
      Finish(Status(StatusCode::kDeadlineExceeded, kMessage));
    } else if ((type & asio::cancellation_type::terminal) != kNone) {
      Finish(Status::OutcomeUnknown(StatusCode::kDeadlineExceeded, kMessage));
    }
  }

  std::optional<Waiter> TakeWaiter() {
    const std::lock_guard lock(mutex_);
    std::optional<Waiter> waiter = std::move(waiter_);
    waiter_.reset();
    return waiter;
  }

  void Run() {
    std::optional<Waiter> waiter = TakeWaiter();
    if (!waiter) return;
    CallsOf(waiter->queue.get_executor()).Remove(this->shared_from_this());
    auto call = [handler = std::move(waiter->handler), result = std::move(*result_)]() mutable {
      std::move(handler)(std::move(result));
    };
    if constexpr (kHasQueue) {
      call();
    } else {
      asio::dispatch(waiter->executor.get_executor(), std::move(call));
    }
  }

  std::mutex mutex_;
  std::optional<Waiter> waiter_;  // Empty once the handler has been run or abandoned.
  std::optional<Result<T>> result_;
};

// Starts a call. Tokens such as cancel_after ask it for an executor, on which they run their timer.
template <typename T>
struct Initiation {
  using executor_type = asio::any_io_executor;

  executor_type get_executor() const noexcept { return fallback; }

  // All is taken to the stack first, since a coroutine may resume on another thread, and free the
  // frame that held it, before the node's call returns.
  template <typename Handler, typename Start, typename Options>
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  void operator()(Handler handler, Start start, Options options) const {
    const auto completion =
        std::make_shared<Completion<T, Handler>>(std::move(handler), get_executor());
    completion->Begin(options);
    start(completion, options);
  }

  executor_type fallback;
};

// Makes an operation of `start(completion, options)`, which must own all that it uses: a lazy token
// runs it later.
template <typename T, typename Options, typename Start, typename Token>
auto Initiate(const asio::any_io_executor& fallback, Start start, const Options& options,
              Token&& token) {
  return asio::async_initiate<Token, void(Result<T>)>(Initiation<T>{fallback}, token,
                                                      std::move(start), options);
}

// Every ...Async method of PNode takes its arguments, a callback and its options, in that order.
template <typename Method, typename Callback, typename OptionsRef, typename... Args>
struct AsyncMethod;

template <typename Method, typename T, typename Options, typename... Args>
struct AsyncMethod<Method, Function<void(Result<T>)>, const Options&, Args...> {
  template <typename Arg>
  using Owned = std::conditional_t<std::same_as<Arg, std::string_view>, std::string,
                                   std::remove_cvref_t<Arg>>;

  template <typename Token>
  auto operator()(Args... args, const Options& options, Token&& token) const {
    auto start = [node = node, method = method, ... owned = Owned<Args>(args)](
                     const auto& completion, const Options& own_options) {
      (node->*method)(
          owned..., [completion](Result<T> result) { completion->Finish(std::move(result)); },
          own_options);
    };
    return Initiate<T>(*fallback, std::move(start), options, std::forward<Token>(token));
  }

  template <typename Token>
  auto operator()(Args... args, Token&& token) const {
    return (*this)(args..., Options(), std::forward<Token>(token));
  }

  PNode* node;
  Method method;
  const asio::any_io_executor* fallback;
};

template <typename... Params, std::size_t... Indices>
auto BindMethod(PNode* node, void (PNode::*method)(Params...),
                const asio::any_io_executor* fallback, std::index_sequence<Indices...>) {
  using List = std::tuple<Params...>;
  return AsyncMethod<decltype(method), std::tuple_element_t<sizeof...(Indices), List>,
                     std::tuple_element_t<sizeof...(Indices) + 1, List>,
                     std::tuple_element_t<Indices, List>...>{node, method, fallback};
}

// Inside a co_await expression, g++ 12.2 destroys the members of a braced temporary twice, and the
// captures of a lambda too. So it gets none that owns something, unless nobody can await the call.
template <typename Operation, bool kOwningTemporary>
constexpr void RefuseMiscompiled() {
#if !defined(__clang__) && __GNUC__ < 13
  static_assert(
      !kOwningTemporary || std::is_void_v<Operation> ||
          requires(Operation& future) { future.wait(); },
      "g++ 12 miscompiles this temporary in a co_await: put the options or the lambda "
      "in a variable, and pass that without std::move");
#endif
}

template <typename Arg>
constexpr bool kOwningRvalue = !std::is_reference_v<Arg> && !std::is_trivially_destructible_v<Arg>;

}  // namespace internal

// PNode's calls, each with a completion token last and the signature void(Result<T>). Before the
// token may come the call's options. Cheap to copy, and thread-safe.
//
// A call copies its arguments at once. Its handler runs on its associated executor, never inside
// the call, and counts as work there until then. If that executor's context is destroyed first, it
// destroys the handler. A cancelled call fails with DeadlineExceeded while the node goes on with
// it, so its outcome is unknown unless it only reads.
class AsioNode {
 public:
  using executor_type = asio::any_io_executor;

  // `node` must be there whenever a call starts. `executor` is for handlers that have none.
  AsioNode(PNode& node, executor_type executor) : node_(&node), executor_(std::move(executor)) {}

  // For the calls that never block, such as GroupOf.
  PNode& pnode() const { return *node_; }
  const executor_type& get_executor() const { return executor_; }

  // Any ...Async method, as in Call(&PNode::CheckpointAsync, group, asio::use_future). `rest` is
  // the method's arguments before its callback, then its options if any, and then the token.
  template <typename... Params, typename... Rest>
  auto Call(void (PNode::*method)(Params...), Rest&&... rest) const {
    const auto call = internal::BindMethod(node_, method, &executor_,
                                           std::make_index_sequence<sizeof...(Params) - 2>());
    internal::RefuseMiscompiled<decltype(call(std::forward<Rest>(rest)...)),
                                ((internal::kOwningRvalue<Rest> && std::is_aggregate_v<Rest>) ||
                                 ...)>();
    return call(std::forward<Rest>(rest)...);
  }

  // Completes with a Result<Receipt>.
  template <typename Token>
  auto Propose(GroupId group, Smid smid, std::string_view value, const ProposeOptions& options,
               Token&& token) const {
    return Call(&PNode::ProposeAsync, group, smid, value, options, std::forward<Token>(token));
  }
  template <typename Token>
  auto Propose(GroupId group, Smid smid, std::string_view value, ProposeOptions&& options,
               Token&& token) const {
    return Call(&PNode::ProposeAsync, group, smid, value, std::move(options),
                std::forward<Token>(token));
  }
  template <typename Token>
  auto Propose(GroupId group, Smid smid, std::string_view value, Token&& token) const {
    return Call(&PNode::ProposeAsync, group, smid, value, std::forward<Token>(token));
  }

  // Completes with a Result<std::string>.
  template <typename Token>
  auto Read(GroupId group, Smid smid, std::string_view query, const ReadOptions& options,
            Token&& token) const {
    return Call(&PNode::ReadAsync, group, smid, query, options, std::forward<Token>(token));
  }
  template <typename Token>
  auto Read(GroupId group, Smid smid, std::string_view query, Token&& token) const {
    return Read(group, smid, query, {}, std::forward<Token>(token));
  }

  // Completes with a Result of what `read` returns. `read` runs on one of the node's threads, but
  // never after the handler has been run or destroyed, so it may refer to a coroutine's variables.
  template <typename Machine, typename F, typename Token>
  auto ReadWith(GroupId group, Smid smid, F&& read, const ReadOptions& options,
                Token&& token) const {
    using T = std::invoke_result_t<std::decay_t<F>&, Machine&>;
    auto start = [node = node_, group, smid, read = std::forward<F>(read)](
                     const auto& completion, const ReadOptions& own_options) mutable {
      node->template ReadWithAsync<Machine>(
          group, smid,
          [completion, read = std::move(read)](Machine& machine) mutable {
            return completion->IfPending([&] { return read(machine); });
          },
          [completion](Result<std::optional<T>> answer) {
            if (!answer.ok()) {
              completion->Finish(answer.status());
            } else if (answer.value().has_value()) {
              completion->Finish(std::move(*answer.value()));
            }
          },
          own_options);
    };
    const auto initiate = [&] {
      return internal::Initiate<T>(executor_, std::move(start), options,
                                   std::forward<Token>(token));
    };
    internal::RefuseMiscompiled<decltype(initiate()), internal::kOwningRvalue<F>>();
    return initiate();
  }
  template <typename Machine, typename F, typename Token>
  auto ReadWith(GroupId group, Smid smid, F&& read, Token&& token) const {
    return ReadWith<Machine>(group, smid, std::forward<F>(read), {}, std::forward<Token>(token));
  }

  // Completes with a Result<LogPage>.
  template <typename Token>
  auto ReadLog(GroupId group, Position from, const ReadLogOptions& options, Token&& token) const {
    return Call(&PNode::ReadLogAsync, group, from, options, std::forward<Token>(token));
  }
  template <typename Token>
  auto ReadLog(GroupId group, Position from, Token&& token) const {
    return ReadLog(group, from, {}, std::forward<Token>(token));
  }

  // Completes with a Result<Position>.
  template <typename Token>
  auto WaitFor(GroupId group, Position position, const WaitOptions& options, Token&& token) const {
    return Call(&PNode::WaitForAsync, group, position, options, std::forward<Token>(token));
  }
  template <typename Token>
  auto WaitFor(GroupId group, Position position, Token&& token) const {
    return WaitFor(group, position, {}, std::forward<Token>(token));
  }

 private:
  PNode* node_;
  executor_type executor_;
};

}  // namespace synod
