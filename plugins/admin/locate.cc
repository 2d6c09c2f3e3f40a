#include "locate.h"

#include <future>
#include <memory>
#include <utility>

#include "cluster_watch.h"

namespace synod::admin {

Result<GroupLocation> LocateInTime(PNode& node, GroupId group) {
  const auto promise = std::make_shared<std::promise<Result<GroupLocation>>>();
  std::future<Result<GroupLocation>> answer = promise->get_future();
  node.LocateGroupAsync(
      group, [promise](Result<GroupLocation> found) { promise->set_value(std::move(found)); },
      {.timeout = kPeerPatience});
  if (answer.wait_for(kNodePatience) == std::future_status::ready) return answer.get();
  return Status(StatusCode::kDeadlineExceeded,
                "this node is too busy or stuck to look for the group; try another");
}

}  // namespace synod::admin
