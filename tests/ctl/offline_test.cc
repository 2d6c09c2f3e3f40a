// verify and dump.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "ctl/data_directory.h"
#include "storage/file_names.h"
#include "storage/segments/format.h"
#include "storage/segments/manifest.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class CtlOffline : public DataDirectoryTest {
 protected:
  std::string manifest_path() const { return dir_ + "/synod.manifest"; }
  storage::Manifest manifest() const {
    return storage::DecodeManifest(ReadFile(manifest_path()), "").value();
  }
  std::string SegmentPath(const storage::Segment& segment) const {
    return dir_ + '/' + storage::SegmentName(segment.sequence);
  }

  // Leaves the log as a crash would: its last segment open, and no index.
  void Crash() {
    node_.reset();
    storage::Manifest open = manifest();
    open.clean = open.segments.back().closed = false;
    WriteFile(manifest_path(), storage::EncodeManifest(open));
    fs::remove_all(dir_ + "/index");
  }

  // Adds a write with valid checksums to a log that has crashed.
  void Forge(const std::vector<Record>& records) const {
    const storage::Segment last = manifest().segments.back();
    const std::string before = ReadFile(SegmentPath(last));
    const storage::LogPosition at{last.sequence, before.size()};
    std::string write(storage::WriteSize(storage::EncodedSize(records)), '\0');
    storage::EncodeWrite(manifest().salt, at, at, records, write);
    WriteFile(SegmentPath(last), before + write);
  }

  bool ANodeStartsOnACopy() const {
    const TemporaryDirectory copy;
    fs::copy(dir_, copy.path(), fs::copy_options::recursive);
    const auto node = Start(copy.path());
    return node.ok() &&
           node.value()->GetNodeStatus().value().directory.code() != StatusCode::kCorruption;
  }

  std::vector<Json> Dump(const std::string& type, Arguments flags) const {
    flags.insert(flags.end(), {"dump", dir_, "--json"});
    std::istringstream lines(Ctl(flags).out);
    std::vector<Json> objects;
    for (std::string line; std::getline(lines, line);) {
      if (Json object = Json::parse(line); object["type"] == type) objects.push_back(object);
    }
    return objects;
  }
};

TEST_F(CtlOffline, VerifyAgreesWithTheNodeOnALogWithFreedSegments) {
  Propose(1, "idle");
  // A segment grows until the next is ready, so no number of bytes is sure to close any.
  ASSERT_TRUE(Eventually([&] {
    for (int i = 0; i < 10; ++i) Propose(0, std::string(100'000, 'x'));
    return manifest().segments.size() >= 5;
  }));
  const Position checkpoint = node_->Checkpoint(GroupId{0}).value();
  ASSERT_TRUE(Eventually([&] {
    return manifest().segments.front().sequence > 1 || manifest().segments.at(1).sequence > 2;
  }));
  const Position last = Propose(0, "last");
  const std::uint64_t trimmed = node_->GetGroupStatus(GroupId{0}).value().trimmed_instance;
  node_.reset();

  const Outcome verify = Ctl({"verify", dir_, "--json"});
  ASSERT_TRUE(verify.Is(0));
  Json group = verify.json()["groups"][0];
  EXPECT_EQ(group["trimmed_instance"], trimmed);
  EXPECT_EQ(group["checkpoint_instance"], checkpoint.instance);
  EXPECT_EQ(group["chosen_instance"], last.instance);
  EXPECT_EQ(group["accepted_instance"], last.instance);
  EXPECT_EQ(group["members"]["voters"], Json{"1"});
  EXPECT_EQ(Dump("checkpoint", {}).at(0)["machines"][0]["smid"], "42");
  EXPECT_EQ(Dump("proposal", {"--group=0"}).back()["fate"], "command");

  const std::string file = Spoil(dir_, ".data", "xxx");
  EXPECT_TRUE(Ctl({"verify", dir_}).Is(6, "damage: " + file + " at offset 0"));
  fs::remove_all(dir_ + "/checkpoints");
  EXPECT_TRUE(Ctl({"verify", dir_}).Is(6, "/manifest: it is missing"));
}

TEST_F(CtlOffline, DumpShowsRequestsWithoutClaimingThatTheyWereExecuted) {
  for (const std::string id : {"order\x1b"
                               "7",
                               "order 8", "order 8"}) {
    const ProposeOptions options{.timeout = kPatience, .request_id = id};
    ASSERT_TRUE(node_->Propose(GroupId{0}, kSmid, "pay", options).ok());
    ASSERT_TRUE(node_->Propose(GroupId{1}, kSmid, "pay", options).ok());
  }
  ASSERT_TRUE(node_->Checkpoint(GroupId{1}).ok());
  node_.reset();

  const std::vector<Json> proposals = Dump("proposal", {"--group=0"});
  ASSERT_GE(proposals.size(), 2U);
  for (const Json& proposal : proposals) {
    EXPECT_EQ(proposal["fate"], "request");
    EXPECT_EQ(proposal["smid"], "42");
    EXPECT_EQ(proposal["value"], "pay");
  }
  EXPECT_EQ(proposals.back()["request_id"], "order 8");
  EXPECT_EQ(Dump("entry", {"--group=0"}).back()["kind"], "proposals");
  const Outcome text = Ctl({"dump", dir_});
  EXPECT_TRUE(text.Is(0, R"(.0 request: smid 42, from node 1, id "order\x1b7", 3 bytes: "pay")"));
  EXPECT_TRUE(text.Is(0, "    request ids and results: position "));
}

TEST_F(CtlOffline, DumpShowsAWakeUpUnderTheSmidThatItWakes) {
  Propose(0, "alarm");
  ASSERT_TRUE(Eventually([&] { return Read(0) == "alarm!"; }));
  node_.reset();
  const Json proposal = Dump("proposal", {"--group=0"}).back();
  EXPECT_EQ(proposal["fate"], "wake_up");
  EXPECT_EQ(proposal["smid"], "42");
  EXPECT_EQ(proposal["bytes"], 0);
}

TEST_F(CtlOffline, BothNameJournalsAndExportsAndTakeNeitherForDamage) {
  node_.reset();
  fs::create_directories(dir_ + "/checkpoints/export-7");
  WriteFile(dir_ + "/checkpoints/1-results", "torn");
  const Outcome verify = Ctl({"verify", dir_});
  EXPECT_TRUE(verify.Is(0, "1 journal of requests' results, such as checkpoints/1-results"));
  EXPECT_TRUE(verify.Is(0, "checkpoints/export-7, a copy for a backup"));
  EXPECT_EQ(Dump("side_files", {}).at(0)["exports"], Json{"export-7"});
}

TEST_F(CtlOffline, DumpDecodesCommandsAndFilters) {
  Propose(0, "other group");
  const Position first = Propose(1, "a\x1b[2J\\\xff");
  ASSERT_FALSE(node_->Propose(GroupId{1}, kSmid, "late", {.if_term = Term{999}}).ok());
  const Position last = Propose(1, std::string(100, 'z'));
  node_.reset();

  const std::string from = "--from=" + std::to_string(first.instance);
  const Outcome text = Ctl({"dump", dir_, "--group=1"});
  EXPECT_TRUE(text.Is(0, R"(.0 command: smid 42, from node 1, 7 bytes: "a\x1b[2J\\\xff")"));
  for (const char* part : {"node 1 of the cluster \"synod\"", "members: version 1, voters 1",
                           "promised: ballot 1.", "opens the term of node 1", "zzz\"...\n"}) {
    EXPECT_THAT(text.out, HasSubstr(part));
  }
  std::vector<std::string> fates;
  for (const Json& proposal : Dump("proposal", {"--group=1"})) fates.push_back(proposal["fate"]);
  EXPECT_THAT(fates, ElementsAre("command", "wrong_term", "command"));

  const std::string instance = std::to_string(last.instance);
  const auto one = Dump("proposal", {"--group=1", "--from", instance, "--value_bytes=all"});
  ASSERT_EQ(one.size(), 1U);
  EXPECT_EQ(one[0]["value"], std::string(100, 'z'));
  EXPECT_EQ(one[0]["fate"], "command");
  EXPECT_EQ(Dump("entry", {"--group=1", from, "--to=" + std::to_string(first.instance)}).size(),
            1U);
  EXPECT_TRUE(Ctl({"dump", dir_, "--group=2"}).Is(1, "holds no group 2"));
}

TEST_F(CtlOffline, ATornTailIsNoDamageAndNothingIsChanged) {
  const Position kept = Propose(0, "kept");
  Propose(0, std::string(20'000, 'T'));
  Crash();
  const std::string path = SegmentPath(manifest().segments.back());
  std::string bytes = ReadFile(path);
  const std::size_t torn = bytes.find("TTTT") / kBlockBytes * kBlockBytes;
  bytes.replace(torn + kBlockBytes, bytes.size(), bytes.size() - torn - kBlockBytes, '\0');
  WriteFile(path, bytes);
  fs::remove(dir_ + "/LOCK");

  const auto before = Fingerprint(dir_);
  const Outcome verify = Ctl({"verify", dir_, "--json"});
  ASSERT_TRUE(verify.Is(0));
  ASSERT_EQ(verify.json()["findings"].size(), 1U);
  EXPECT_EQ(verify.json()["findings"][0]["kind"], "torn_tail");
  EXPECT_EQ(verify.json()["findings"][0]["offset"], torn);
  EXPECT_EQ(verify.json()["groups"][0]["accepted_instance"], kept.instance);
  EXPECT_TRUE(Ctl({"dump", dir_}).Is(0, "torn tail: "));
  EXPECT_EQ(Fingerprint(dir_), before);
  EXPECT_TRUE(ANodeStartsOnACopy());
}

TEST_F(CtlOffline, VerifyReportsDamageInEveryBlockButThoseOfTheLastWrite) {
  Propose(0, std::string(5000, 'a'));
  node_.reset();
  node_ = Start(dir_).value();
  Propose(1, std::string(5000, 'b'));
  Crash();
  const storage::Manifest log = manifest();
  ASSERT_GT(log.segments.size(), 1U);
  for (const storage::Segment& segment : log.segments) {
    const std::string whole = ReadFile(SegmentPath(segment));
    for (std::size_t at = 0, end = 0; at < whole.size(); at = end) {
      const auto header =
          storage::DecodeWriteHeader(log.salt, {segment.sequence, at}, whole.substr(at));
      end = at + storage::WriteSize(header.value().length);
      const bool torn = !segment.closed && end == whole.size();
      for (std::size_t block = at; block < end; block += kBlockBytes) {
        std::string bytes = whole;
        bytes[block] ^= 1;
        WriteFile(SegmentPath(segment), bytes);
        const std::string place =
            storage::SegmentName(segment.sequence) + " at offset " + std::to_string(at) + ": ";
        EXPECT_TRUE(Ctl({"verify", dir_}).Is(torn ? 0 : 6, torn ? "" : place)) << place << block;
      }
    }
    WriteFile(SegmentPath(segment), whole);
  }
}

TEST_F(CtlOffline, BothTakeWhatADamagedWriteHeldFromItsSummary) {
  const Position lost = Propose(0, "spoiled");
  node_.reset();
  const Json sound = Ctl({"verify", dir_, "--json"}).json();
  ASSERT_EQ(sound["groups"].size(), 2U);
  const std::string path = SegmentPath(manifest().segments.front());
  const std::string whole = ReadFile(path);
  for (std::size_t block = 0; block < whole.size(); block += kBlockBytes) {
    WriteFile(path, std::string(whole).replace(block, kBlockBytes, kBlockBytes, '\0'));
    const Json found = Ctl({"verify", dir_, "--json"}).json();
    EXPECT_EQ(found["findings"][0]["offset"], block);
    EXPECT_EQ(found["identity"], sound["identity"]) << block;
    for (const char* field : {"promised_ballot", "chosen_instance", "members"}) {
      EXPECT_EQ(found["groups"][0][field], sound["groups"][0][field]) << block;
    }
    if (block != whole.find("spoiled") / kBlockBytes * kBlockBytes) continue;
    EXPECT_TRUE(Ctl({"dump", dir_}).Is(6, "damaged: the values of instances"));
    EXPECT_EQ(found["groups"][0]["damaged_instances"].back(), lost.instance);
  }
}

TEST_F(CtlOffline, EitherFileOfTheManifestWillDoAndBothAreChecked) {
  Propose(0, "value");
  node_.reset();
  for (const std::string& path : {manifest_path(), manifest_path() + ".copy"}) {
    const std::string whole = ReadFile(path);
    WriteFile(path, "noise");
    EXPECT_TRUE(Ctl({"verify", dir_}).Is(6, "damage: " + path + ' '));
    EXPECT_TRUE(Ctl({"dump", dir_}).Is(6, "\"value\""));
    WriteFile(path, whole);
  }
  fs::remove(manifest_path() + ".copy");  // As release 1.0 leaves it.
  EXPECT_TRUE(Ctl({"verify", dir_}).Is(0));
  WriteFile(manifest_path(), "noise");
  EXPECT_TRUE(Ctl({"verify", dir_}).Is(6, "no record can be checked"));
}

TEST_F(CtlOffline, BothSayWhereDamageIsAndReadPastIt) {
  Propose(0, "before");
  Propose(1, "beside");
  const Position lost = Propose(0, "spoiled");
  Propose(0, "after");
  node_.reset();
  const std::size_t offset = ReadFile(SegmentPath(manifest().segments.front())).find("spoiled");
  const std::string place = "damage: " + Spoil(dir_, ".segment", "spoiled") + " at offset " +
                            std::to_string(offset / kBlockBytes * kBlockBytes) + ": ";
  const auto before = Fingerprint(dir_);
  const Outcome verify = Ctl({"verify", dir_});
  EXPECT_TRUE(verify.Is(6, place));
  EXPECT_TRUE(verify.Is(6, "group 0 lacks instance " + std::to_string(lost.instance)));
  const Outcome dump = Ctl({"dump", dir_});
  EXPECT_TRUE(dump.Is(6, place));
  EXPECT_THAT(dump.out, HasSubstr("undecided: smid 42, from node 1, 5 bytes: \"after\""));
  EXPECT_EQ(Fingerprint(dir_), before);
}

TEST_F(CtlOffline, TheLastEntryOfAnInstanceCountsAndMustMatchTheMark) {
  const Position last = Propose(0, "chosen");
  Crash();
  const std::string ballot(4, '\1');
  Forge({{RecordKind::kEntry, GroupId{0}, last.instance + 1, ballot, Value(std::string("\x09"))}});
  const Outcome sound = Ctl({"verify", dir_, "--json"});
  ASSERT_TRUE(sound.Is(0));
  EXPECT_EQ(sound.json()["groups"][0]["chosen_instance"], last.instance);
  EXPECT_EQ(sound.json()["groups"][0]["accepted_instance"], last.instance + 1);
  EXPECT_TRUE(Ctl({"dump", dir_}).Is(0, ": accepted, ballot 1.1.1.1, unreadable"));

  Forge({{RecordKind::kEntry, GroupId{0}, last.instance, ballot, Value()}});
  EXPECT_TRUE(Ctl({"verify", dir_}).Is(6, "do not match the checksum of its chosen mark"));
  Forge({{static_cast<RecordKind>(9), GroupId{0}, 1, ""}});
  EXPECT_TRUE(Ctl({"verify", dir_}).Is(1, "a record of kind 9"));
}

TEST_F(CtlOffline, RecoverSaysThatItKeepsAValueThatWasOnlyAccepted) {
  const Position last = Propose(0, "chosen");
  Crash();
  Forge({{RecordKind::kEntry, GroupId{0}, last.instance + 1, std::string(4, '\1'), Value()}});
  EXPECT_TRUE(Ctl({"recover", dir_, "--yes"}).Is(0, "that the old cluster never executed"));
  EXPECT_EQ(Ctl({"verify", dir_, "--json"}).json()["groups"][0]["chosen_instance"],
            last.instance + 1);
}

TEST_F(CtlOffline, VerifyFindsLostAndStaleFiles) {
  Propose(0, "first start");
  node_.reset();
  const std::string stale = ReadFile(manifest_path());
  node_ = Start(dir_).value();
  Propose(0, "second start");
  node_.reset();
  const auto verify = [&] { return Ctl({"verify", dir_}); };
  const std::string first = SegmentPath(manifest().segments.front());

  WriteFile(dir_ + "/synod.damaged", "a read failed\n");
  EXPECT_TRUE(verify().Is(6, "found damage while it ran: a read failed\n"));
  fs::remove(dir_ + "/synod.damaged");
  fs::resize_file(first, kBlockBytes);
  EXPECT_TRUE(verify().Is(6, "at offset 4096: the file ends here"));
  fs::remove(first);
  EXPECT_TRUE(verify().Is(6, "the file is missing"));
  WriteFile(manifest_path(), stale);
  EXPECT_TRUE(verify().Is(6, "newer than the manifest"));
  WriteFile(manifest_path(), stale + 'x');
  EXPECT_TRUE(verify().Is(6, "synod.manifest is damaged"));
  fs::remove(manifest_path());
  EXPECT_TRUE(verify().Is(6, "synod.manifest is missing"));
}

TEST_F(CtlOffline, RefusesADirectoryThatIsInUseOrHoldsNoLog) {
  Propose(0, "live");
  for (const char* command : {"verify", "dump"}) {
    EXPECT_TRUE(Ctl({command, dir_}).Is(1, "in use by a running node"));
    EXPECT_TRUE(Ctl({command, scratch_.path()}).Is(1, "holds no Synod log"));
    EXPECT_TRUE(Ctl({command, dir_ + "-not"}).Is(1, "No such file"));
  }
  EXPECT_FALSE(fs::exists(dir_ + "-not"));
  WriteFile(scratch_.path() / storage::kCustomHeadName, "");
  EXPECT_TRUE(Ctl({"verify", scratch_.path()}).Is(1, "custom LogStorage"));
  EXPECT_TRUE(Ctl({"dump", dir_, "--live"}).Is(0, "\"live\""));
}

}  // namespace
}  // namespace synod::test
