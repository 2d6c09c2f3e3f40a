#include "group/checkpoint/remove_later.h"

#include <utility>

namespace synod {

void RemoveLater(const Services& services, const ProtocolSettings& settings, std::string directory,
                 std::shared_ptr<const std::atomic<bool>> called_off) {
  services.transfers.Post([&services, &settings, directory = std::move(directory),
                           called_off = std::move(called_off)] {
    if (called_off && *called_off) return;
    const Status removed = services.files.Remove(directory);
    if (removed.ok()) return;
    services.reporter.Warning("removing an old checkpoint failed and will be retried: ", removed);
    services.transfers.PostAfter(4 * settings.patience,
                                 [&services, &settings, directory, called_off] {
                                   RemoveLater(services, settings, directory, called_off);
                                 });
  });
}

}  // namespace synod
