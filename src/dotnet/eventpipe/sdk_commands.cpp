#include "dotnet/eventpipe/sdk_commands.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

bool has_verb(std::span<const std::string_view> arguments, std::initializer_list<std::string_view> verbs) {
  return arguments.size() > 1 && base_name(arguments[0]) == "dotnet" &&
         std::ranges::count(verbs, arguments[1]) > 0;
}

// As in /usr/share/dotnet/sdk/10.0.100/MSBuild.dll
bool is_in_sdk_folder(std::string_view path) {
  const auto folders = split(path, '/');
  return std::ranges::adjacent_find(folders, [](std::string_view parent, std::string_view version) {
           return parent == "sdk" && parse_number<int>(take_until(version, '.')) && version.contains('.');
         }) != folders.end();
}

}  // namespace

bool starts_application(std::span<const std::string_view> arguments) {
  return has_verb(arguments, {"run", "watch"});
}

bool is_of_sdk(std::span<const std::string_view> arguments) {
  if (arguments.empty()) return false;
  if (has_verb(arguments, {"run", "watch", "build", "msbuild", "restore"})) return true;
  const auto assembly =
      std::ranges::find_if(arguments, [](std::string_view word) { return word.ends_with(".dll"); });
  const bool is_hosted = base_name(arguments[0]) == "dotnet" && assembly != arguments.end();
  return is_in_sdk_folder(is_hosted ? *assembly : arguments[0]);
}

}  // namespace hotprobe::dotnet::eventpipe
