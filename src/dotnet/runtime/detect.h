// Whether a process runs .NET, and which.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "target/process.h"

namespace hotprobe::dotnet::runtime {

enum class Deployment { framework_dependent, self_contained, single_file, native_aot };

struct Runtime {
  Deployment deployment = Deployment::framework_dependent;
  std::string version;  // "8.0.15"; empty if it cannot be told
  int major = 0;        // 0 if it cannot be told
  bool musl = false;
};

std::optional<Runtime> detect(const target::Process& process, std::span<const target::Mapping> maps);

// From "Microsoft.NETCore.App.Runtime.linux-x64/8.0.15" in the text of a deps.json.
std::string version_from_deps(std::string_view deps_json);

std::string_view to_string(Deployment deployment);

}  // namespace hotprobe::dotnet::runtime
