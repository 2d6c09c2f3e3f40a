#include "ctl/await.h"

#include <nlohmann/json.hpp>

#include "ctl/failure.h"

namespace synod::ctl {

Json AwaitAnswer(AdminClient& admin, const std::string& path, Console& console,
                 const Obstacle& obstacle) {
  for (;;) {
    try {
      Json answer = admin.Get(path);
      const std::string why = obstacle(answer);
      if (why.empty() || !admin.Pause()) return answer;
      console.Progress("Waiting: " + why);
    } catch (const Failure& failure) {
      const bool passing = failure.exit == Exit::kUnreachable || failure.code == "Stopped" ||
                           failure.code == "DeadlineExceeded";
      if (!passing || !admin.Pause()) throw;
      console.Progress("Waiting: " + failure.message);
    }
  }
}

}  // namespace synod::ctl
