#include "node/backup/survivors.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "storage/file_names.h"

namespace synod::offline {
namespace {

using storage::AsideStage;

// The newest first. One that a crash left on its way counts too.
std::vector<std::string> SetAsideNames(std::vector<std::string> names) {
  std::vector<std::string> found;
  for (const AsideStage stage : {AsideStage::kMoving, AsideStage::kDone}) {
    while (const std::uint64_t number = storage::LastAside(names, stage)) {
      std::erase(names, found.emplace_back(storage::AsideName(number, stage)));
    }
  }
  return found;
}

std::string ClusterOf(const Survivor& survivor) {
  const Identity& identity = *survivor.survey.identity;
  return Text("the cluster \"", identity.cluster_name, "\" with id ", ClusterIdOf(identity.roster));
}

}  // namespace

// The named logs come first and settle the cluster, since a log that was set aside may be from
// before the cluster was last forced anew.
Result<Survivors> Survivors::Read(FileSystem& files, const std::string& first,
                                  const ForceNewClusterOptions& options) {
  Survivors survivors(files, options);
  std::vector<std::string> named{first};
  named.insert(named.end(), options.other_survivors.begin(), options.other_survivors.end());
  std::vector<std::vector<std::string>> set_aside;
  for (const std::string& data_dir : named) {
    SYNOD_ASSIGN_OR_RETURN(const auto names, survivors.Claim(data_dir, set_aside.empty()));
    set_aside.push_back(SetAsideNames(names));
  }
  for (std::size_t i = 0; i < named.size(); ++i) {
    const Result<Survivor*> loaded = survivors.Load(named[i], named[i], i == 0);
    if (i == 0 && !loaded.ok()) {
      return Error(loaded.status().code(), loaded.status().message(),
                   named.size() > 1 ? ". Name another directory first" : "");
    }
    SYNOD_RETURN_IF_ERROR(survivors.Admit(named[i], loaded, /*named=*/true));
  }
  for (std::size_t i = 0; i < named.size(); ++i) {
    for (const std::string& name : set_aside[i]) {
      const std::string path = Text(named[i], named[i].ends_with('/') ? "" : "/", name);
      SYNOD_RETURN_IF_ERROR(
          survivors.Admit(path, survivors.Load(path, named[i], i == 0), /*named=*/false));
    }
  }
  return survivors;
}

// Returns the names in `data_dir`. Only the first directory must be writable, or even readable.
Result<std::vector<std::string>> Survivors::Claim(const std::string& data_dir, bool is_first) {
  Result<std::vector<std::string>> names = files_->List(data_dir);
  if (!names.ok()) {
    if (is_first || names.status().code() == StatusCode::kNotFound) return names;
    return std::vector<std::string>();
  }
  SYNOD_RETURN_IF_ERROR(storage::CheckNotBackup(data_dir, names.value()));
  if (is_first && storage::LastAside(names.value(), AsideStage::kMoving) != 0) {
    return Error(StatusCode::kNotReady, data_dir, " holds a log that is partly set aside. Start ",
                 "its node once to finish that, or name another directory first");
  }
  if (std::ranges::count(names.value(), "LOCK") == 0) return names;
  auto lock = files_->Open(data_dir + "/LOCK", OpenMode::kLock);
  if (lock.status().code() == StatusCode::kDirectoryLocked) {
    return Error(StatusCode::kDirectoryLocked, data_dir, " is in use by a running node",
                 is_first ? "" : ", or is named twice");
  }
  if (is_first) SYNOD_RETURN_IF_ERROR(lock.status());
  if (lock.ok()) locks_.push_back(std::move(lock).value());
  return names;
}

Result<Survivor*> Survivors::Load(const std::string& directory, const std::string& data_dir,
                                  bool local) {
  SYNOD_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_->List(directory));
  if (std::ranges::count(names, storage::kCustomHeadName) != 0) {
    return Error(StatusCode::kUnsupported, directory,
                 " keeps its log in a custom storage, which only its own program can open. "
                 "Restore a backup, or use a survivor with the built-in log");
  }
  Result<StoredLog> log = StoredLog::Open(*files_, directory);
  if (log.status().code() == StatusCode::kNotFound) {
    return Error(StatusCode::kNotFound, directory, " holds no log in the built-in format");
  }
  SYNOD_RETURN_IF_ERROR(log.status());
  const auto progress = [this](std::uint64_t done, std::uint64_t total) {
    if (options_->on_progress) options_->on_progress("reading", done, total);
  };
  SYNOD_ASSIGN_OR_RETURN(Survey survey, TakeSurvey(log.value(), std::nullopt, progress));
  if (!survey.identity && survey.damage_count() == 0) {
    return Error(StatusCode::kNotFound, "no node has ever started in ", directory);
  }
  if (!survey.identity) {
    return Error(StatusCode::kCorruption, "the identity in ", directory,
                 " is damaged, so its node and cluster are unknown");
  }
  if (survey.identity->node == NodeId{}) {
    return Error(StatusCode::kForeignDirectory, directory, " is an unfinished backup");
  }
  Survivor survivor{std::move(log).value(), std::move(survey), data_dir, local};
  return read_.emplace_back(std::make_unique<Survivor>(std::move(survivor))).get();
}

Status Survivors::Admit(const std::string& directory, const Result<Survivor*>& loaded, bool named) {
  Remains::Source& source = sources_.emplace_back();
  source.directory = directory;
  source.left_out = loaded.status();
  if (!loaded.ok()) return Status::Ok();
  Survivor& survivor = *loaded.value();
  const Identity& identity = *survivor.survey.identity;
  source.node = identity.node;
  source.damaged = survivor.survey.damage_count() > 0;
  if (identity.roster.empty()) {
    source.left_out = {StatusCode::kNotMember, "its node had not founded or joined a cluster"};
  } else if (usable_.empty() || identity.roster == usable_.front()->survey.identity->roster) {
    usable_.push_back(&survivor);
  } else if (named) {
    return Error(StatusCode::kForeignDirectory,
                 "survivors of different clusters cannot be merged: ",
                 usable_.front()->log.directory(), " belongs to ", ClusterOf(*usable_.front()),
                 ", and ", directory, " to ", ClusterOf(survivor));
  } else {
    source.left_out = Error(StatusCode::kForeignDirectory,
                            "it belongs to another cluster: ", ClusterOf(survivor));
  }
  return Status::Ok();
}

}  // namespace synod::offline
