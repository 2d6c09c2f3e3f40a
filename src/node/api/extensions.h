#pragma once

#include <memory>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

#include "base/check.h"
#include "synod/options.h"

namespace synod {

// The objects that a node has made of Options::extensions.
class Extensions {
 public:
  Extensions() = default;
  Extensions(const Extensions&) = delete;
  Extensions& operator=(const Extensions&) = delete;
  ~Extensions() { Stop(); }

  Status Make(Options& options) {
    for (const ExtensionFactory& factory : std::exchange(options.extensions, {})) {
      if (!factory) return {StatusCode::kInvalidArgument, "the factory of an extension is null"};
      SYNOD_ASSIGN_OR_RETURN(std::unique_ptr<Extension> made, factory(options));
      if (made) all_.push_back(std::move(made));
    }
    return Status::Ok();
  }

  Status Start(PNode& node) {
    for (const std::unique_ptr<Extension>& extension : all_) {
      SYNOD_RETURN_IF_ERROR(extension->OnStart(node));
    }
    return Status::Ok();
  }

  // Any thread, any number of times. It returns once all have stopped.
  void Stop() {
    std::call_once(stopped_, [this] {
      for (const std::unique_ptr<Extension>& extension : std::views::reverse(all_)) {
        extension->OnStop();
      }
    });
  }

 private:
  std::vector<std::unique_ptr<Extension>> all_;
  std::once_flag stopped_;
};

}  // namespace synod
