// Wrote data.tar.gz, with the library of release 1.0 and the LevelDB storage of its
// docs/log-storage.md. Run in an empty directory, it leaves `custom-closed` and `custom-killed`
// there. Each has the node's files, and texts that say what the node held. They were packed with
//
//   tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 --hard-dereference
//       -czf data.tar.gz custom-closed custom-killed
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "compat/diary.h"
#include "log_storage_page.h"

namespace synod::compat {
namespace {

constexpr NodeId kOne{1};

void WriteRound(PNode& node, const std::string& round) {
  for (const GroupId group : node.ListGroups()) {
    node.ProposeAsync(group, kInMemory, round + " first", nullptr);
    node.ProposeAsync(group, kOnDisk, round + " second", nullptr);
    Must(node.Propose(group, kInMemory, round + std::string(500, '.')));
  }
}

// Group 0 has a checkpoint and a trimmed log. The others keep their whole logs.
std::unique_ptr<PNode> Fill(const std::string& home) {
  Options options = DiaryOptions(kOne, home, testing::MemoryNetwork());
  options.members.resize(1);
  UseLevelDbLog(options);
  std::unique_ptr<PNode> node = Must(PNode::Start(options));
  Must(node->CreateGroup({.voters = {kOne}}));
  WriteRound(*node, "founded");
  node.reset();  // The next start turns LevelDB's journal into a table.
  node = Must(PNode::Start(options));
  WriteRound(*node, "restarted");
  const Position covered = Must(node->Checkpoint(GroupId{0}));
  while (Must(node->GetGroupStatus(GroupId{0})).trimmed_instance < covered.instance) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  WriteRound(*node, "trimmed");
  WriteFile(home + "/states.txt", DescribeStates(*node));
  WriteFile(home + "/logs.txt", DescribeLogs(*node));
  return node;
}

int WriteData() {
  const pid_t child = fork();
  if (child == 0) {
    const std::unique_ptr<PNode> node = Fill("custom-killed");
    raise(SIGKILL);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
    return 1;
  }
  Must(Fill("custom-closed")->Stop());
  return 0;
}

}  // namespace
}  // namespace synod::compat

int main() { return synod::compat::WriteData(); }
