// Wrote data.tar.gz. Run in an empty directory, it leaves `closed`, `killed` and `backup` there.
// Each has the node's files, and texts that say what the node held. They were packed with
//
//   tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 --hard-dereference
//       -czf data.tar.gz backup closed killed
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "compat/diary.h"

namespace synod::compat {
namespace {

constexpr NodeId kOne{1};
constexpr NodeId kTwo{2};

// Values proposed together may share an instance.
void WriteRound(PNode& node, const std::string& round) {
  for (const GroupId group : node.ListGroups()) {
    node.ProposeAsync(group, kInMemory, round + " first", nullptr);
    node.ProposeAsync(group, kOnDisk, round + " second", nullptr);
    node.ProposeAsync(group, kInMemory, "", nullptr);
    const Term term = Must(node.Propose(group, kOnDisk, round + std::string(5000, '.'))).term;
    Must(node.Propose(group, kInMemory, round + " fenced", {.if_term = term}));
    const auto stale = node.Propose(group, kOnDisk, "stale", {.if_term = Term{term.value() + 99}});
    if (stale.status().code() != StatusCode::kTermChanged) throw std::runtime_error("not fenced");
  }
}

void CheckpointAndTrim(PNode& node, GroupId group) {
  const Position covered = Must(node.Checkpoint(group));
  while (Must(node.GetGroupStatus(group)).trimmed_instance < covered.instance) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

// Node 1 ends as the only voter, so that it can be opened alone. Group 1 keeps its whole log.
std::unique_ptr<PNode> Fill(const std::string& home) {
  const testing::MemoryNetwork network;
  Options options = DiaryOptions(kOne, home, network);
  options.members.resize(1);
  options.master_priority = 2;
  std::unique_ptr<PNode> node = Must(PNode::Start(options));
  WriteRound(*node, "alone");
  const GroupId destroyed = Must(node->CreateGroup({.voters = {kOne}}));
  const GroupId created = Must(node->CreateGroup({.voters = {kOne}}));
  WriteRound(*node, "created");
  Must(node->DestroyGroup(destroyed));
  {
    const auto two = Must(PNode::Start(DiaryOptions(kTwo, "two", network)));
    Must(node->ChangeMembers(GroupId{0}, MemberChange::AddObserver(kTwo)));
    Must(node->ChangeMembers(GroupId{1}, MemberChange::AddVoter(kTwo)));
    Must(two->Propose(GroupId{0}, kOnDisk, "through an observer"));
    Must(two->Propose(GroupId{1}, kInMemory, "through another voter"));
    Must(node->ChangeMembers(GroupId{1}, MemberChange::Remove(kTwo)));
  }
  std::filesystem::remove_all("two");
  node.reset();  // The next start turns LevelDB's journal into a table.
  node = Must(PNode::Start(options));
  WriteRound(*node, "restarted");
  CheckpointAndTrim(*node, GroupId{0});
  CheckpointAndTrim(*node, created);
  WriteRound(*node, "trimmed");
  WriteFile(home + "/states.txt", DescribeStates(*node));
  WriteFile(home + "/logs.txt", DescribeLogs(*node));
  return node;
}

int WriteData() {
  const pid_t child = fork();
  if (child == 0) {
    const std::unique_ptr<PNode> node = Fill("killed");
    raise(SIGKILL);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
    return 1;
  }
  Must(Fill("closed")->Stop());
  const std::unique_ptr<PNode> node = Fill("source");
  Must(node->Backup("backup/backup"));
  WriteFile("backup/states.txt", DescribeStates(*node));
  Must(node->Stop());
  std::filesystem::remove_all("source");
  return 0;
}

}  // namespace
}  // namespace synod::compat

int main() { return synod::compat::WriteData(); }
