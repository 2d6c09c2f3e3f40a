// Uses the installed plugin.
#include <synod/testing/test_cluster.h>

int main() {
  const auto cluster = synod::testing::TestCluster::Start({});
  return cluster.value()->WaitForMaster(synod::GroupId{0}).ok() ? 0 : 1;
}
