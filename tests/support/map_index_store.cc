#include "support/map_index_store.h"

#include <utility>

#include "base/bytes.h"
#include "base/check.h"
#include "base/coding.h"

namespace synod::test {
namespace {

constexpr int kBatchesPerWriteBack = 4;
constexpr std::uint64_t kSlackBytes = 8192;

void PutText(std::string& out, std::string_view text) {
  PutVarint(out, text.size());
  out += text;
}

std::string_view TakeText(Decoder& in) { return in.Take(in.Varint()); }

std::string Encode(const IndexStore::Batch& batch) {
  std::string encoded;
  for (const auto& [key, value] : batch) {
    PutText(encoded, key);
    PutVarint(encoded, value ? 1 : 0);
    if (value) PutText(encoded, *value);
  }
  return encoded;
}

std::string Frame(std::string_view encoded) {
  std::string framed;
  PutText(framed, encoded);
  PutFixed(framed, Hash(encoded));
  return framed;
}

class MapIndexStore final : public IndexStore {
 public:
  MapIndexStore(SimFileSystem& files, std::string path) : files_(files), path_(std::move(path)) {}

  Status Load() {
    SYNOD_ASSIGN_OR_RETURN(journal_, files_.Open(path_, OpenMode::kWrite));
    const std::string bytes = files_.Contents(path_);
    for (Decoder in(bytes); !in.empty();) {
      const std::string_view batch = TakeText(in);
      if (in.Fixed<std::uint64_t>() != Hash(batch)) break;
      Apply(batch);
      end_ = bytes.size() - in.rest().size();
    }
    // Batches beyond a lost one must never come back.
    if (end_ != bytes.size()) files_.SetContents(path_, bytes.substr(0, end_));
    return Status::Ok();
  }

  Status Write(const Batch& batch) override {
    const std::string encoded = Encode(batch);
    const std::string framed = Frame(encoded);
    SYNOD_RETURN_IF_ERROR(journal_->WriteAt(end_, framed));
    end_ += framed.size();
    Apply(encoded);
    if (++batches_ % kBatchesPerWriteBack == 0) WriteBack();
    return Status::Ok();
  }

  Result<std::optional<std::string>> Get(const std::string& key) override {
    const auto row = rows_.find(key);
    return row == rows_.end() ? std::nullopt : std::optional(row->second);
  }

  Result<Rows> Scan(const std::string& first, const std::string& end, std::size_t limit) override {
    Rows rows;
    for (auto row = rows_.lower_bound(first);
         row != rows_.end() && row->first < end && rows.size() < limit; ++row) {
      rows.insert(*row);
    }
    return rows;
  }

 private:
  // Compacts now and then, so that the journal's size follows that of the rows.
  void WriteBack() {
    if (!files_.Exists(path_)) return;  // Its directory has been removed.
    files_.WriteBack(path_);
    if (end_ < 2 * compacted_bytes_ + kSlackBytes) return;
    const std::string framed = Frame(Encode(Batch(rows_.begin(), rows_.end())));
    files_.SetContents(path_, framed);
    end_ = compacted_bytes_ = framed.size();
  }

  void Apply(std::string_view batch) {
    for (Decoder in(batch); !in.empty();) {
      const std::string key(TakeText(in));
      if (in.Varint() != 0) {
        rows_[key] = TakeText(in);
      } else {
        rows_.erase(key);
      }
    }
  }

  SimFileSystem& files_;
  const std::string path_;
  std::unique_ptr<File> journal_;
  std::uint64_t end_ = 0;
  std::uint64_t compacted_bytes_ = 0;
  int batches_ = 0;
  Rows rows_;
};

}  // namespace

IndexStoreOpener MapIndexOpener(SimFileSystem& files) {
  return [&files](const std::string& path) -> Result<std::unique_ptr<IndexStore>> {
    SYNOD_RETURN_IF_ERROR(files.CreateDirectories(path));
    auto store = std::make_unique<MapIndexStore>(files, path + "/journal");
    SYNOD_RETURN_IF_ERROR(store->Load());
    return store;
  };
}

}  // namespace synod::test
