// What the programs read: Redis requests, the store's records, member lists, sizes and flag files.
#include "base/text.h"

#include <algorithm>
#include <charconv>

#include "flag_file.h"
#include "fuzz/fuzz.h"
#include "kv/commands.h"
#include "kv/glob.h"
#include "kv/listing.h"
#include "kv/record.h"
#include "kv/render.h"
#include "kv/resp.h"
#include "synod/plugins/flags.h"

namespace synod::fuzz {
namespace {

struct Stream {
  std::vector<kv::Request> requests;
  std::string error;

  friend bool operator==(const Stream&, const Stream&) = default;
};

// Cuts `bytes` into reads of the given sizes, and then one of the rest.
Stream ParseStream(std::string_view bytes, std::string_view sizes = "") {
  Stream stream;
  kv::RequestParser parser;
  for (std::size_t i = 0; !bytes.empty(); ++i) {
    std::string_view read =
        i < sizes.size() ? bytes.substr(0, static_cast<unsigned char>(sizes[i])) : bytes;
    bytes.remove_prefix(read.size());
    while (!read.empty()) {
      auto request = parser.Next(read);
      if (!request.ok()) return {stream.requests, request.status().message()};
      SYNOD_CHECK(request.value() || read.empty());
      if (request.value()) stream.requests.push_back(*std::move(request).value());
    }
  }
  return stream;
}

// The input is the sizes of the reads, and then the stream.
bool CheckRequests(std::string_view input) {
  Decoder in(input);
  const std::string_view sizes = TakePiece(in);
  const Stream whole = ParseStream(in.rest());
  SYNOD_CHECK(ParseStream(in.rest(), sizes) == whole);
  SYNOD_CHECK(ParseStream(in.rest(), std::string(in.rest().size(), '\1')) == whole);
  std::string arrays;
  for (const kv::Request& request : whole.requests) {
    SYNOD_CHECK(!request.empty());
    arrays += kv::ArrayReply({request.begin(), request.end()});
  }
  SYNOD_CHECK((ParseStream(arrays) == Stream{whole.requests, ""}));
  // An error quotes the client, and must still be one reply.
  const std::string reply = kv::ErrorReply(whole.error);
  SYNOD_CHECK(reply.find_first_of("\r\n") == reply.size() - 2);
  return whole.error.empty() && !whole.requests.empty();
}

// A parser that drops arguments, wherever it is told to, frames the stream as any other does.
bool CheckDroppedArguments(std::string_view input) {
  Decoder in(input);
  const std::size_t period = 1 + in.Fixed<std::uint8_t>();
  const Stream whole = ParseStream(in.rest());
  kv::RequestParser parser;
  std::size_t count = 0;
  bool dropping = false;
  for (std::size_t i = 0; i < in.rest().size(); ++i) {
    if (i % period == period - 1) parser.DropArguments();
    dropping |= i % period == period - 1;
    std::string_view byte = in.rest().substr(i, 1);
    const auto request = parser.Next(byte);
    if (!request.ok()) break;
    if (!request.value()) continue;
    SYNOD_CHECK(count < whole.requests.size());
    kv::Request expected = whole.requests[count++];
    if (std::exchange(dropping, false)) {
      expected.front() = expected.front().substr(0, 32);
      if (expected.size() > 1) expected = {expected.front(), ""};
    }
    SYNOD_CHECK(*request.value() == expected);
  }
  SYNOD_CHECK(count == whole.requests.size());
  return count > 0;
}

// Any bytes are rendered without harm, and as a value they pass untouched beside a nil.
bool CheckRender(std::string_view input) {
  using enum kv::Form;
  for (const kv::Form form : {kPlain, kMap, kText, kType}) {
    kv::Render(std::string(input), {kv::Protocol::kResp3, form, {kType, kMap, kText}});
  }
  const std::string value = kv::BulkReply(input);
  const std::string nested = "*3\r\n*2\r\n" + value + "$-1\r\n:1\r\n:1\r\n";
  SYNOD_CHECK(kv::Render(nested, {kv::Protocol::kResp3, kPlain, {kPlain, kType}}) ==
              "*3\r\n*2\r\n" + value + "_\r\n+string\r\n:1\r\n");
  return input.starts_with('*');
}

// The input is a pattern, and then a text. Escaped, any text is a pattern for itself.
bool CheckGlob(std::string_view input) {
  Decoder in(input);
  const kv::Glob glob(TakePiece(in).substr(0, kv::kMaxPatternBytes));
  const std::string text(in.rest().substr(0, kv::kMaxPatternBytes / 2));
  SYNOD_CHECK(!glob.Matches(text) || text.starts_with(glob.prefix()));
  std::string escaped;
  for (const char c : text) (escaped += '\\') += c;
  const kv::Glob exact(escaped);
  SYNOD_CHECK(exact.prefix() == text && exact.Matches(text) && !exact.Matches(text + 'x'));
  SYNOD_CHECK(kv::Glob('*' + escaped).Matches(text + text));
  return glob.Matches(text);
}

Result<kv::Listing> ListingIn(std::string_view bytes) {
  const Result<kv::Record> record = kv::Decode(bytes);
  if (!record.ok()) return record.status();
  return kv::DecodeListing(record.value());
}

// What is accepted survives being encoded again.
bool CheckListing(std::string_view input) {
  const auto listing = ListingIn(input);
  const auto page = kv::DecodePage(std::string(input));
  const auto count = kv::DecodeCount(std::string(input));
  if (listing.ok()) {
    SYNOD_CHECK(ListingIn(kv::EncodeListing(listing.value())).value() == listing.value());
  }
  if (page.ok()) SYNOD_CHECK(kv::DecodePage(kv::EncodePage(page.value())).value() == page.value());
  if (count.ok()) {
    SYNOD_CHECK(kv::DecodeCount(kv::EncodeCount(count.value())).value() == count.value());
  }
  return listing.ok() || page.ok() || count.ok();
}

// An error is one short line. Any other command on keys names at least one, and only the client's.
bool CheckCommands(std::string_view input) {
  bool accepted = false;
  for (const kv::Request& request : ParseStream(input).requests) {
    const kv::Action action = kv::Interpret(request);
    const auto* answer = std::get_if<kv::Answer>(&action);
    if (answer != nullptr && answer->reply.starts_with('-')) {
      SYNOD_CHECK(answer->reply.size() < 512);
      SYNOD_CHECK(answer->reply.find_first_of("\r\n") == answer->reply.size() - 2);
      continue;
    }
    accepted = true;
    const std::vector<std::string_view> keys = kv::KeysOf(action);
    SYNOD_CHECK(keys.empty() != (std::holds_alternative<kv::Read>(action) ||
                                 std::holds_alternative<kv::Write>(action) ||
                                 std::holds_alternative<kv::Watch>(action)));
    for (const std::string_view key : keys) {
      SYNOD_CHECK(std::find(request.begin() + 1, request.end(), key) != request.end());
    }
  }
  return accepted;
}

bool CheckInteger(std::string_view input) {
  const std::optional<std::int64_t> number = kv::ParseIntegerReply(input);
  SYNOD_CHECK(!number || kv::IntegerReply(*number) == input);
  const auto any = Decoder(input).Fixed<std::int64_t>();
  SYNOD_CHECK(kv::ParseIntegerReply(kv::IntegerReply(any)) == any);
  return number.has_value();
}

bool CheckRecord(std::string_view input) {
  const Result<kv::Record> record = kv::Decode(input);
  SYNOD_CHECK(!record.ok() || kv::Encode(record.value()) == input);
  return record.ok();
}

// A refusal is one short line, whatever it quotes.
bool Accepted(const Status& status) {
  SYNOD_CHECK(status.message().size() < 512);
  SYNOD_CHECK(status.message().find_first_of("\r\n") == std::string::npos);
  return status.ok();
}

std::string Spell(const std::vector<Member>& members) {
  std::string text;
  for (const auto& [id, address] : members) text += Text(id, "@", address, ",");
  return text;
}

bool CheckMembers(std::string_view input) {
  const auto members = ParseMembers(input);
  if (!Accepted(members.status())) return false;
  SYNOD_CHECK(std::ssize(members.value()) == std::ranges::count(input, '@'));
  for (const auto& [id, address] : members.value()) {
    SYNOD_CHECK(id != NodeId{} && address.find(':') != std::string::npos);
  }
  const std::string text = Spell(members.value());
  SYNOD_CHECK(Spell(ParseMembers(text).value()) == text);
  return true;
}

// A whole number of units is exact, or refused if that takes more than 64 bits.
bool CheckSize(std::string_view input) {
  const Result<std::uint64_t> size = ParseSize(input);
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(input.begin(), input.end(), count);
  const std::string_view unit(end, input.end());
  if (error == std::errc::result_out_of_range) SYNOD_CHECK(!size.ok());
  if (error == std::errc() && !unit.starts_with('.')) {
    const Result<std::uint64_t> one = ParseSize(Text(1, unit));
    std::uint64_t product = 0;
    SYNOD_CHECK(size.ok() == (one.ok() && !__builtin_mul_overflow(count, one.value(), &product)));
    SYNOD_CHECK(!size.ok() || size.value() == product);
  }
  return Accepted(size.status());
}

// Quoting the values of a file changes none of its flags.
bool CheckFlagFile(std::string_view input) {
  const Result<Strings> arguments = flags::ParseFlagFile(input);
  if (!Accepted(arguments.status())) return false;
  std::string quoted;
  for (std::string line : arguments.value()) {
    SYNOD_CHECK(line.starts_with('-'));
    SYNOD_CHECK(line.find_first_of(std::string_view("\0\r\n", 3)) == std::string::npos);
    if (const std::size_t equals = line.find('='); equals != std::string::npos) {
      const char quote = line.find('"', equals) == std::string::npos ? '"' : '\'';
      if (line.find(quote, equals) == std::string::npos) line.insert(equals + 1, 1, quote) += quote;
    }
    quoted += line + "\n";
  }
  SYNOD_CHECK(flags::ParseFlagFile(quoted).value() == arguments.value());
  return true;
}

}  // namespace

std::vector<Parser> Parsers() {
  const std::string sizes = Piece("\x01\x05\x02\x09");
  return {{"requests",
           CheckRequests,
           {sizes + kv::ArrayReply({"SET", "key", "a\r\nb"}) + kv::ArrayReply({"GET", ""}),
            sizes + "*0\r\nSET \"k\\x41\\n\" 'it\\'s'\r\nPING\n"}},
          {"integer", CheckInteger, {kv::IntegerReply(0), kv::IntegerReply(INT64_MIN)}},
          {"record", CheckRecord, {kv::Encode({kv::Kind::kSet, {"key", ""}})}},
          {"members", CheckMembers, {"1@a:1,2 @ [::1]:2\n18446744073709551615@127.0.0.1:3"}},
          {"size", CheckSize, {"4096", "64MiB", "1.5 g", "16777215T", "18446744073709551615"}},
          {"flags",
           CheckFlagFile,
           {"\xEF\xBB\xBF# A comment\r\n--id=1\n--help\n-name 'a b'\n--flagfile = \"x\"\n"}},
          {"commands",
           CheckCommands,
           {"SET k v NX GET EX 9223372036\n", "pexpireat k -1 xx gt\n", "MSET {a}1 x {a}2 y\n",
            "decrby k -9223372036854775807\n", "mget a b\n", "members replace 1 2\n",
            "scan 7 match a* count 9 type string\n", "client setinfo lib-ver 1\n"}},
          {"dropped",
           CheckDroppedArguments,
           {"\x14" + kv::ArrayReply({"SET", "key", "a\r\nb"}) + "PING\nGET 'a b'\n"}},
          {"render", CheckRender, {"*3\r\n:0\r\n*2\r\n$1\r\na\r\n$-1\r\n$2\r\nhi\r\n"}},
          {"glob", CheckGlob, {Piece("a\\*[^x-z]?*b") + "a*ccdb"}},
          {"listing",
           CheckListing,
           {kv::EncodeListing({}), kv::EncodePage({false, 2, {"a"}, "b"}), kv::EncodeCount(7)}}};
}

}  // namespace synod::fuzz
