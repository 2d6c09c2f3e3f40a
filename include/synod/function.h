// A move-only std::function, so that callbacks can own promises, sockets and unique_ptrs.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace synod {

template <typename Signature>
class Function;

// Small callables are held without an allocation. Calling an empty Function is undefined.
template <typename R, typename... Args>
class Function<R(Args...)> {
 public:
  Function() = default;
  Function(std::nullptr_t) {}

  template <typename F>
    requires(!std::same_as<F, Function> && std::is_invocable_r_v<R, F&, Args...>)
  Function(F callable) {
    if constexpr (requires { callable.operator bool(); } || std::is_pointer_v<F>) {
      if (!callable) return;
    }
    if constexpr (sizeof(F) <= kInlineBytes && alignof(F) <= alignof(void*) &&
                  std::is_nothrow_move_constructible_v<F>) {
      Hold(std::move(callable));
    } else {
      // NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is the caller's.
      Hold([boxed = std::make_unique<F>(std::move(callable))](Args... args) -> R {
        return static_cast<R>(std::invoke(*boxed, std::forward<Args>(args)...));
      });
    }
  }

  Function(Function&& other) noexcept { TakeFrom(other); }
  Function& operator=(Function&& other) noexcept {
    if (this != &other) {
      Reset();
      TakeFrom(other);
    }
    return *this;
  }
  ~Function() { Reset(); }

  explicit operator bool() const { return operations_ != nullptr; }
  R operator()(Args... args) {  // NOLINT(performance-unnecessary-value-param)
    return operations_->call(storage_.data(), std::forward<Args>(args)...);
  }

 private:
  static constexpr std::size_t kInlineBytes = 40;

  struct Operations {
    R (*call)(void* held, Args&&... args);
    void (*relocate)(void* held, void* to);  // Only destroys if `to` is null. Null if trivial.
  };

  template <typename F>
  static void Relocate(void* held, void* to) {
    if (to != nullptr) ::new (to) F(std::move(*static_cast<F*>(held)));
    static_cast<F*>(held)->~F();
  }

  template <typename F>
  void Hold(F callable) {
    static constexpr Operations kOperations{
        [](void* held, Args&&... args) -> R {
          return static_cast<R>(std::invoke(*static_cast<F*>(held), std::forward<Args>(args)...));
        },
        std::is_trivially_copyable_v<F> ? nullptr : &Relocate<F>};
    ::new (storage_.data()) F(std::move(callable));
    operations_ = &kOperations;
  }

  void TakeFrom(Function& other) {
    operations_ = std::exchange(other.operations_, nullptr);
    if (operations_ == nullptr) return;
    if (operations_->relocate == nullptr) {
      storage_ = other.storage_;
    } else {
      operations_->relocate(other.storage_.data(), storage_.data());
    }
  }

  void Reset() {
    const Operations* operations = std::exchange(operations_, nullptr);
    if (operations != nullptr && operations->relocate != nullptr) {
      operations->relocate(storage_.data(), nullptr);
    }
  }

  const Operations* operations_ = nullptr;
  alignas(void*) std::array<std::byte, kInlineBytes> storage_{};
};

}  // namespace synod
