// libFuzzer's entry points. It leaves flags with two dashes to us:
//   --seeds=DIRECTORY  writes the seed corpus there before the run
//   --cpu_seconds=N    ends the run after that much processor time
#include "fuzz/fuzz.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>

#include "base/text.h"

namespace synod::fuzz {
namespace {

struct Tally {
  std::size_t inputs = 0;
  std::size_t accepted = 0;
};

std::vector<Parser> parsers;
std::vector<Tally> tallies;
std::clock_t deadline = 0;

void Report() {
  for (std::size_t i = 0; i < parsers.size(); ++i) {
    std::fprintf(stderr, "parser %s: accepted %zu of %zu\n", parsers[i].name, tallies[i].accepted,
                 tallies[i].inputs);
  }
}

void WriteSeeds(std::string_view directory) {
  for (std::size_t i = 0; i < parsers.size(); ++i) {
    int number = 0;
    for (const std::string& seed : parsers[i].seeds) {
      const std::string path = Text(directory, "/", parsers[i].name, "-", ++number);
      std::fprintf(stderr, "seed %s\n", path.c_str());
      std::ofstream file(path, std::ios::binary);
      SYNOD_CHECK(file << static_cast<char>(i) << seed << std::flush);
      SYNOD_CHECK(parsers[i].check(seed));
    }
  }
}

void Start(const std::vector<std::string_view>& arguments) {
  parsers = Parsers();
  tallies.resize(parsers.size());
  std::atexit(Report);
  for (const std::string_view argument : arguments) {
    const std::string value(argument.substr(argument.find('=') + 1));
    if (argument.starts_with("--seeds=")) WriteSeeds(value);
    if (argument.starts_with("--cpu_seconds=")) deadline = std::stol(value) * CLOCKS_PER_SEC;
  }
}

void Run(std::string_view input) {
  if (input.empty()) return;
  const std::size_t i = static_cast<unsigned char>(input.front()) % parsers.size();
  tallies[i].accepted += parsers[i].check(input.substr(1)) ? 1 : 0;
  if (++tallies[i].inputs % 256 != 0 || deadline == 0 || std::clock() < deadline) return;
  deadline = 0;
  Report();
  std::raise(SIGUSR1);  // libFuzzer then prints its figures and leaves without exit handlers.
}

}  // namespace
}  // namespace synod::fuzz

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  synod::fuzz::Start({*argv, *argv + *argc});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  synod::fuzz::Run({reinterpret_cast<const char*>(data), size});
  return 0;
}
