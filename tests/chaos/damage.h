// Flips single bits in the files of a node's data directory, whether or not the node runs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

namespace synod::chaos {

// Each Flip method returns the file and the offset, or nothing if it found no such data.
class Damage {
 public:
  explicit Damage(std::uint64_t seed) : random_(seed) {}

  // Both take a recent write, but never the last of a segment: after a crash, nobody can tell
  // damage there from a torn tail. The second touches only the value of one of the group's entries.
  std::string FlipLog(const std::filesystem::path& data);
  std::string FlipValue(const std::filesystem::path& data, int group);

  // In one of its copies.
  std::string FlipManifest(const std::filesystem::path& data);
  std::string FlipCheckpoint(const std::filesystem::path& data, int group);
  std::string FlipDatabase(const std::filesystem::path& data);

  // Undoes FlipDatabase in the files that are still there. Nothing scrubs the database, so bits
  // that no node has read would pile up until no replica is good.
  void MendDatabases();

 private:
  struct Extent {
    std::filesystem::path file;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct Bit {
    std::fstream file;  // Open, so that a new file of the same name is not taken for it.
    std::streamoff offset = 0;
    int mask = 0;

    bool Flip();
  };

  // The writes that have a successor, oldest first. With a group, its entries' values in those.
  static std::vector<Extent> ReadLog(const std::filesystem::path& data, int group);
  static std::vector<Extent> Whole(const std::vector<std::filesystem::path>& files);
  std::string FlipOneOf(const std::vector<Extent>& extents, std::vector<Bit>* flipped = nullptr);

  std::mt19937_64 random_;
  std::vector<Bit> in_databases_;
};

}  // namespace synod::chaos
