// The two files that an attach needs for a moment inside the target: the probe, and the socket it calls back
// on.
#pragma once

#include <string>
#include <vector>

#include "target/journal.h"
#include "target/process.h"

namespace hotprobe::dotnet::clr {

// A folder of the target that we can write to.
struct Place {
  std::string path;
  Fd folder;
  bool executable = false;
};

// Best first: the temporary folders, then a container's other mounts. It changes nothing.
Result<std::vector<Place>> find_places(const target::Process& process, const std::string& temporary_folder);

// Removes its file when it goes.
class StagedFile {
 public:
  static Result<StagedFile> library(const target::Process& process, const Place& place,
                                    target::Journal& journal);
  // Listening, without blocking.
  static Result<StagedFile> socket(const target::Process& process, const Place& place,
                                   target::Journal& journal);

  StagedFile(StagedFile&&) = default;
  ~StagedFile();

  std::string path() const { return folder_path_ + "/" + name_; }
  const Fd& descriptor() const { return descriptor_; }
  // False if the file is still there afterwards.
  bool remove();
  void leave() { folder_.reset(); }

 private:
  StagedFile(const target::Process& process, const Place& place, std::string name);
  template <typename Create>
  Result<> create(Create attempt);

  target::Credentials credentials_;
  std::string folder_path_;
  std::string name_;
  Fd folder_;
  Fd descriptor_;
};

// Part of the probe's file name, the same for all copies of one build.
std::string probe_build_tag();
bool is_probe_file(std::string_view path);

}  // namespace hotprobe::dotnet::clr
