// Uses the installed plugin.
#include <gflags/gflags.h>
#include <synod/plugins/flags.h>

int main() {
  gflags::SetCommandLineOption("id", "7");
  gflags::SetCommandLineOption("members", "7@127.0.0.1:7001");
  gflags::SetCommandLineOption("data_dir", "data");
  return synod::OptionsFromFlags().value().node_id == synod::NodeId{7} ? 0 : 1;
}
