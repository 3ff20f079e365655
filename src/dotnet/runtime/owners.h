// Tells an application's own assemblies from its NuGet packages, by its .deps.json.
#pragma once

#include <functional>
#include <map>

#include "profile/recording.h"
#include "target/process.h"

namespace hotprobe::dotnet::runtime {

class Owners {
 public:
  // Knows of none if the process has no such file that can be read.
  static Owners of(const target::Process& process);

  void add(std::string_view deps_json);
  void mark(profile::Recording& chunk) const;

 private:
  std::map<std::string, profile::Owner> by_assembly_;  // in lower case
};

// A single-file application has its .deps.json inside. Empty if the bytes are no such file.
using ByteSource = std::function<Result<std::string>(uint64_t offset, size_t size)>;
std::string bundled_deps(std::string_view data_section, const ByteSource& read_file);

}  // namespace hotprobe::dotnet::runtime
