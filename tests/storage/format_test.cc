// Pins the format. These bytes were computed from docs/log-format.md, not by the log.
#include "storage/log_harness.h"

namespace synod::test {
namespace {

std::string FromHex(const std::string& hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

TEST(FormatTest, GoldenBytes) {
  SimFileSystem disk(1);
  LogHarness h(disk);
  ASSERT_STATUS_OK(h.Open());
  h.Commit({Entry(7, "value"), State(9, "state")});
  ASSERT_STATUS_OK(h.log->Close());

  std::string segment = FromHex("087dbc9c104432e54e0000000000000000000000000000000000000000000000");
  segment +=
      FromHex("84d0e5694af013360300000000000000070000000000000005000000040001006d65746176616c7565");
  segment += FromHex("8665393282bd3b800300000000000000090000000000000000000000050002007374617465");
  segment.resize(4096);
  segment += FromHex("25bdb861cb7396bf000000000000000001000000000000000010000000000000");
  segment.resize(8192);
  EXPECT_EQ(disk.Contents(kFirstSegment), segment);
  EXPECT_EQ(
      disk.Contents(kManifest),
      "SYNODLOG" + FromHex("d9af92f95312c08301000000092a0000000000000010021a07080110804018012001"));
}

}  // namespace
}  // namespace synod::test
