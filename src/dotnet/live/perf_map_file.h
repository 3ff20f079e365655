#pragma once

#include "dotnet/code/perf_map.h"
#include "target/process.h"

namespace hotprobe::dotnet::live {

constexpr std::string_view kPerfMapFix =
    "restart it with a diagnostics socket, or with DOTNET_PerfMapEnabled=3";

// The perf map that a runtime is writing, which names its code where it cannot be asked.
class PerfMapFile {
 public:
  // Only a file that the process holds open: any other may be left from an earlier one with its pid.
  static std::optional<PerfMapFile> find(const target::Process& process);

  // Reads what has been appended. False if there is more than one call takes.
  bool read_more();

  const std::string& path() const { return path_; }
  CodeMap& map() { return map_; }

 private:
  PerfMapFile(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  Fd file_;
  std::string path_;
  PerfMapReader reader_;
  CodeMap map_;
};

}  // namespace hotprobe::dotnet::live
