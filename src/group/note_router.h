#pragma once

#include <string_view>

#include "group/apply/applier.h"
#include "group/calls/read_queue.h"
#include "group/env/messenger.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/io_loop.h"
#include "instance/instance.h"

namespace synod {

// Takes the notes of PNode::TellMaster to the master's state machine. They bypass the log, and
// wait for the state machine like local reads. A note may be dropped at any step.
class NoteRouter {
 public:
  // All of these outlive it.
  struct Parts {
    const Instance& instance;
    const IOLoop& io_loop;
    const Messenger& messenger;
    ReadQueue& reads;
    Applier& applier;
  };

  // `budget` is Budgets::calls.
  NoteRouter(GroupId group, const ProtocolSettings& settings, const Services& services,
             Scheduler& scheduler, Budget& budget, const Parts& parts)
      : group_(group),
        settings_(settings),
        services_(services),
        scheduler_(scheduler),
        budget_(budget),
        parts_(parts) {}

  // Any thread.
  Status TellMaster(Smid smid, std::string_view value);

  // Loop only.
  void OnNote(NodeId from, const NoteMessage& note);

 private:
  const GroupId group_;
  const ProtocolSettings& settings_;
  const Services& services_;
  Scheduler& scheduler_;
  Budget& budget_;
  const Parts parts_;
};

}  // namespace synod
