// Everything a program needs to embed Synod.
#pragma once

#include "synod/events.h"
#include "synod/logger.h"
#include "synod/members.h"
#include "synod/metrics.h"
#include "synod/node_status.h"
#include "synod/options.h"
#include "synod/pnode.h"
#include "synod/snapshot.h"
#include "synod/state_machine.h"
#include "synod/status.h"
#include "synod/types.h"
