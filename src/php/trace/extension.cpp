#include "php/trace/extension.h"

#include "php/trace/shared_file.h"

namespace hotprobe::php::trace {

Failure fail_without_extension() {
  return fail_with_fix(
      "the hotprobe extension is not loaded",
      fmt::format("for every call with its arguments, build and install it: {}", kBuildExtension));
}

Result<> check_extension(const target::Process& process) {
  HP_TRY(const std::vector<FileLocation> files, locate_files(process));
  if (files.empty()) return fail_without_extension();
  HP_CHECK(SharedFile::open(process, files.front()));
  return {};
}

}  // namespace hotprobe::php::trace
