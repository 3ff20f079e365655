#pragma once

#include "files/outputs.h"
#include "watch/event_folder.h"
#include "watch/triggers.h"

namespace hotprobe::reach {

// The files of one event of `watch`, while they are being written. The recording can be read from its first
// chunk on.
class SavedEvent {
 public:
  static Result<std::unique_ptr<SavedEvent>> begin(const watch::EventFolder& folder,
                                                   std::span<const watch::Firing> firings);

  const std::filesystem::path& path() const { return path_; }
  // Says in the recording that its end is missing.
  Result<> break_off(std::string reason);
  Result<> add(profile::Recording chunk);
  Result<> add_dump(std::string_view text) const;
  // Writes the report and the findings, and prints the gist. `target` is the words that name the process.
  Result<> finish(const std::vector<std::string>& target, const std::string& pod, bool json);

 private:
  SavedEvent(std::filesystem::path path, files::Outputs outputs);

  std::filesystem::path path_;
  files::Outputs outputs_;
  analysis::Summary summary_;
};

}  // namespace hotprobe::reach
