#pragma once

#include "synod/status.h"

namespace synod {

// Whether a call that blocked here could wait for its own thread.
bool OnLibraryThread();
Status WouldDeadlock();

}  // namespace synod
