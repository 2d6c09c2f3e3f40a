// Which call answers which request.
#pragma once

#include <memory>

#include "guard.h"
#include "http.h"
#include "synod/plugins/admin.h"

namespace synod::admin {

// `options.logger` must be set. Throws std::system_error if the system refuses a thread.
std::unique_ptr<Handler> NewRouter(PNode& node, Guard guard, const AdminOptions& options);

}  // namespace synod::admin
