#include "coordinator/transports.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "support/free_port.h"
#include "synod/transport.h"

namespace coordinator {
namespace {

// Nothing listens on the port that the observer tells.
TEST(TransportsTest, AnObserverThatTellsNoHostIsDialledWhereItsLineSays) {
  const std::vector<int> ports = synod::test::FreePorts(3);
  const auto at = [&](int i) { return Address{"127.0.0.1", static_cast<std::uint16_t>(ports[i])}; };
  const std::vector<ServerLine> lines{{.number = 1, .peer = at(0)},
                                      {.number = 2, .peer = at(1), .observer = true}};
  const auto open = [&](const ServerLine& self) {
    return TransportFor(lines)(
               {.node_id = self.node_id(), .members = {{self.node_id(), self.peer.ToString()}}})
        .value();
  };
  std::atomic<bool> heard = false;
  const auto voter = open(lines[0]);
  const auto observer = open(lines[1]);
  voter->Start([](synod::NodeId, synod::Lane, synod::Bytes) {});
  observer->Start([&](synod::NodeId, synod::Lane, synod::Bytes) { heard = true; });

  voter->SetAddress(lines[1].node_id(), "0.0.0.0:" + std::to_string(ports[2]));
  for (const auto deadline = Clock::now() + std::chrono::minutes(1);
       !heard && Clock::now() < deadline; std::this_thread::sleep_for(milliseconds(5))) {
    voter->Send(lines[1].node_id(), synod::Lane::kControl, {});
  }
  EXPECT_TRUE(heard);
}

}  // namespace
}  // namespace coordinator
