#pragma once

#include <memory>

#include "base/reporter.h"
#include "synod/transport.h"

namespace synod {

// The transport that `options` asks for, not yet started. It logs through `reporter`.
Result<std::unique_ptr<Transport>> OpenTransport(const Options& options, const Reporter& reporter);

}  // namespace synod
