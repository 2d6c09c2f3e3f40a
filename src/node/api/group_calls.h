#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "node/api/call_checks.h"
#include "node/routing/routing.h"

namespace synod {

// Takes each call on one group to where it can be answered: this node's replica, or else another
// member's. Each call ends in its callback, refusals too. PNode describes them. Thread-safe.
class GroupCalls {
 public:
  // The references must outlive it.
  GroupCalls(NodeResources& node, const GroupTable& groups, CommitterTable& committers,
             Routing& routing)
      : node_(node), checks_(node, groups), committers_(committers), routing_(routing) {}

  const CallChecks& checks() const { return checks_; }

  void Propose(GroupId group, Smid smid, std::string_view value, ProposeCallback&& done,
               const ProposeOptions& options);
  void Read(GroupId group, Smid smid, std::string_view query, ReadCallback done,
            const ReadOptions& options);
  Status TellMaster(GroupId group, Smid smid, std::string_view value);
  void TransferMaster(GroupId group, NodeId to, TermCallback done, Duration timeout);
  void Change(GroupId group, const ChangeGoal& goal, MembersCallback done, Duration timeout);
  void Compare(GroupId group, ComparisonCallback done, Duration timeout);
  void Create(const GroupMembers& members, GroupCallback done, Duration timeout);
  void Locate(GroupId group, LocationCallback done, Duration timeout);

  // For a call that only this node's own replica can answer. `start` gets that, `done` and the
  // options. It may run after this has returned, so it must own what it uses.
  template <typename Callback, typename CallOptions, typename Start>
  void OnReplica(GroupId group, Callback done, const CallOptions& options, Start start) {
    if (Status why = checks_.ForCall(group); !why.ok()) return Refuse(done, std::move(why));
    if (const GroupPin replica = checks_.Replica(group)) {
      return start(*replica, std::move(done), options);
    }
    Defer(group, /*bytes=*/0, std::move(done), options,
          [this, group, start = std::move(start)](Callback end, const CallOptions& rest) mutable {
            OnReplica(group, std::move(end), rest, std::move(start));
          });
  }

  template <typename Callback>
  void Refuse(Callback& done, Status why) {
    node_.notifier.Refuse(std::move(done), std::move(why));
  }

 private:
  // Its callback runs off the loop, with a failure or with what `take` makes of the answer.
  template <typename T>
  AnswerCallback Taking(Function<void(Result<T>)> done, auto take);

  // For a call of `bytes` that has found no replica here. If one is being made, `retry` gets `done`
  // once it serves, and the options with the time that is left. Otherwise the call fails.
  template <typename Callback, typename CallOptions, typename Retry>
  void Defer(GroupId group, std::size_t bytes, Callback done, CallOptions options, Retry retry) {
    AwaitReplica(group, bytes, options.timeout,
                 [done = std::move(done), options,
                  retry = std::move(retry)](const Result<Duration>& left) mutable {
                   if (!left.ok()) return done ? done(left.status()) : void();
                   options.timeout = left.value();
                   retry(std::move(done), options);
                 });
  }

  template <typename Callback, typename End>
  void Tell(const Answer& answer, Callback done, End end);

  void AwaitReplica(GroupId group, std::size_t bytes, Duration timeout,
                    Function<void(Result<Duration>)> resume);
  void ReadElsewhere(GroupId group, Smid smid, std::string query, ReadCallback done,
                     const ReadOptions& options);
  void Call(GroupId group, routing::Request request, Value body, Duration timeout,
            AnswerCallback done);

  NodeResources& node_;
  const CallChecks checks_;
  CommitterTable& committers_;
  Routing& routing_;
};

}  // namespace synod
