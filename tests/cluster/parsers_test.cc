// The parsers of the Redis protocol and of flags.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "flag_file.h"
#include "kv/resp.h"
#include "synod/internal/parse_number.h"
#include "synod/internal/secret.h"
#include "synod/plugins/flags.h"

namespace synod {
namespace {

using kv::Request;
using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_literals;

// A failure becomes a last request of one word, its message.
std::vector<Request> Parse(std::string_view stream, std::size_t piece_bytes = 1 << 30) {
  kv::RequestParser parser;
  std::vector<Request> requests;
  for (std::size_t at = 0; at < stream.size(); at += piece_bytes) {
    for (std::string_view piece = stream.substr(at, piece_bytes); !piece.empty();) {
      const Result<std::optional<Request>> next = parser.Next(piece);
      if (!next.ok()) {
        requests.push_back({next.status().message()});
        return requests;
      }
      if (next.value()) requests.push_back(*next.value());
    }
  }
  return requests;
}

TEST(RespTest, RequestsMayBeCutAnywhere) {
  const std::string stream =
      "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$4\r\n\r\n\0*\r\n"
      "\r\n*0\r\n*-1\r\n \t get   k \n"
      "set \"a b\\x41\\n\\\"\" 'it\\'s\\n' \"\"\r\n"s;
  for (std::size_t piece = 1; piece <= stream.size(); ++piece) {
    EXPECT_THAT(Parse(stream, piece),
                ElementsAre(Request{"SET", "", "\r\n\0*"s}, Request{"get", "k"},
                            Request{"set", "a bA\n\"", "it's\\n", ""}));
  }
}

TEST(RespTest, BadInputIsRefusedBeforeItsBodyArrives) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"*1x\r\n", "invalid multibulk length"},
      {"*65537\r\n", "65536 words"},
      {"*1\r\n:1\r\n", "expected '$', got ':'"},
      {"*1\r\n$-1\r\n", "invalid bulk length"},
      {"*1\r\n$99999999999999999999\r\n", "invalid bulk length"},
      {"*2\r\n$1\r\na\r\n$16777216\r\n", "16 MiB"},
      {"*1\r\n$1\r\nab\r\n", "expected CRLF"},
      {"get 'k\r\n", "unbalanced quotes"},
      {"get \"k\"x\r\n", "unbalanced quotes"},
      {"get \"k\\\n", "unbalanced quotes"},
      {std::string(kv::kMaxLineBytes + 1, 'x'), "too big inline request"},
  };
  for (const auto& [stream, cause] : cases) {
    EXPECT_THAT(Parse(stream, 7), ElementsAre(ElementsAre(HasSubstr(cause))));
  }
  const std::string longest(kv::kMaxLineBytes, 'x');
  EXPECT_TRUE(Parse(longest + '\n') == std::vector(1, Request{longest}));
  EXPECT_THAT(Parse("*65536\r\n$16777216\r\n"), testing::IsEmpty());
}

TEST(RespTest, NoiseParsesTheSameHoweverItIsCut) {
  const std::vector<std::string> tokens{"*1\r\n", "*2\r\n", "$1\r\n", "$0\r\n", "\r\n", "\n",
                                        "a",      " ",      "\"",     "'",      "\\",   "x4"};
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    std::string stream;
    for (int j = 0; j < 12; ++j) stream += tokens[random() % tokens.size()];
    ASSERT_EQ(Parse(stream, 1), Parse(stream)) << stream;
  }
}

TEST(RespTest, IntegersMustBeCanonical) {
  EXPECT_EQ(kv::ParseInteger("0"), 0);
  EXPECT_EQ(kv::ParseInteger("-9223372036854775808"), INT64_MIN);
  for (const char* text : {"", "-", "-0", "01", "+1", " 1", "1 ", "1.0", "9223372036854775808"}) {
    EXPECT_EQ(kv::ParseInteger(text), std::nullopt) << text;
  }
}

TEST(MembersTest, SpacesAndSpareCommasDoNotMatter) {
  for (const char* text : {"1@a:1,2@[::1]:2", " 1 @ a:1 ,\t2@[::1]:2,\r\n", "1@a:1 2@[::1]:2"}) {
    const Result<std::vector<Member>> members = ParseMembers(text);
    ASSERT_TRUE(members.ok()) << members.status().message();
    EXPECT_THAT(members.value(), ElementsAre(testing::FieldsAre(NodeId{1}, "a:1"),
                                             testing::FieldsAre(NodeId{2}, "[::1]:2")));
  }
}

TEST(MembersTest, ErrorsQuoteTheEntry) {
  for (const std::string entry : {"b:2", "@b:2", "0@b:2", "-2@b:2", "2x@b:2", "2@", "2@b",
                                  "2@b:2;3@c:3", "18446744073709551616@b:2"}) {
    EXPECT_THAT(ParseMembers("1@a:1," + entry).status().message(), HasSubstr('\'' + entry + '\''));
  }
  EXPECT_THAT(ParseMembers(" , ").status().message(), HasSubstr("no member"));
}

TEST(FlagFileTest, IsReadAsPeopleTypeIt) {
  const auto parsed = flags::ParseFlagFile(
      "\xEF\xBB\xBF--id=1 \r\n\n  # A comment\r--groups 4\n\t--members = 1@a:1, 2@b:2\r\n"
      "--data_dir=\"my # dir\"\n--unsafe_disable_sync");
  ASSERT_TRUE(parsed.ok()) << parsed.status().message();
  EXPECT_THAT(parsed.value(), ElementsAre("--id=1", "--groups=4", "--members=1@a:1, 2@b:2",
                                          "--data_dir=my # dir", "--unsafe_disable_sync"));
}

TEST(FlagFileTest, AnAmbiguousLineIsNamed) {
  for (const char* line : {"id=1", "--data_dir=a --id=1", "--data_dir=a # mine", "--data_dir=a \\",
                           "--data_dir=\"a", "--flagfile", "--"}) {
    EXPECT_THAT(flags::ParseFlagFile("\r\n"s + line).status().message(), HasSubstr("line 2: "))
        << line;
  }
}

TEST(SizeTest, IsReadAsPeopleTypeIt) {
  const std::vector<std::pair<std::string, std::uint64_t>> cases{
      {"0", 0},           {"4096", 4096},      {"7b", 7},
      {"1k", 1024},       {"64MiB", 64 << 20}, {" 64 mib\r", 64 << 20},
      {"1G", 1 << 30},    {"1.5Gi", 3 << 29},  {"2GB", 2'000'000'000},
      {"0.3MB", 300'000}, {"1T", 1ULL << 40},  {"18446744073709551615", UINT64_MAX}};
  for (const auto& [text, bytes] : cases) EXPECT_EQ(ParseSize(text).value(), bytes) << text;
  for (const char* bad : {"", "M", ".", "-1", "1,5G", "1.2.3M", "1e3", "1 2", "1MiBs", "0x10"}) {
    EXPECT_THAT(ParseSize(bad).status().message(), HasSubstr("is not a size")) << bad;
  }
  EXPECT_THAT(ParseSize("1.5").status().message(), HasSubstr("needs a unit"));
  EXPECT_THAT(ParseSize("16777216T").status().message(), HasSubstr("too large"));
}

TEST(ParseNumberTest, TakesOnlyAWholeNumberThatFits) {
  EXPECT_EQ(ParseNumber<std::uint16_t>("065535"), 65535);
  EXPECT_EQ(ParseNumber<int>("-7"), -7);
  EXPECT_EQ(ParseNumber<int>("fF", 16), 255);
  EXPECT_EQ(ParseNumber<double>("1.5"), 1.5);
  for (const char* bad : {"", " 1", "1 ", "+1", "-1", "0x1", "1.0", "65536"}) {
    EXPECT_FALSE(ParseNumber<std::uint16_t>(bad)) << bad;
  }
  std::string_view text = "300ms";
  EXPECT_FALSE(TakeNumber<std::uint8_t>(text));
  EXPECT_EQ(TakeNumber<int>(text), 300);
  EXPECT_EQ(text, "ms");
}

TEST(ParseSecretTest, TakesOneWordAndNeverQuotesIt) {
  EXPECT_EQ(ParseSecret("\xEF\xBB\xBF s3cret\r\n", "token").value(), "s3cret");
  EXPECT_TRUE(ParseSecret(std::string(kMaxSecretBytes, 'a'), "token").ok());
  EXPECT_EQ(ParseSecret(" \n", "token").status().code(), StatusCode::kNotFound);
  for (const std::string& tail : {std::string(" x"), std::string("\xC3\xA9"), std::string(1, '\0'),
                                  std::string(kMaxSecretBytes, 'a')}) {
    const Status refusal = ParseSecret("s3cret" + tail, "token").status();
    EXPECT_EQ(refusal.code(), StatusCode::kInvalidArgument);
    EXPECT_EQ(refusal.message().find("s3cret"), std::string::npos);
  }
}

}  // namespace
}  // namespace synod
