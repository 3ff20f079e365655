#include "dotnet/runtime/detect.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "target/elf.h"

namespace hotprobe::dotnet::runtime {
namespace {

using target::ElfFile;
using target::Mapping;

constexpr size_t kMaxDepsBytes = size_t{16} << 20;

std::string leading_version(std::string_view text) {
  text = text.substr(0, 64);
  text = text.substr(0, text.find_first_not_of("0123456789.-abcdefghijklmnopqrstuvwxyz"));
  std::string_view rest = text;
  return parse_number<int>(take_until(rest, '.')) && rest.contains('.') ? std::string(text) : std::string();
}

std::string_view folder_of(std::string_view path) {
  return path.substr(0, path.rfind('/'));
}

// Builds carry "@(#)Version 8.0.1525.16413". The third number is the patch times 100 plus a year, and .NET
// Core 3 calls itself 4.700.
std::string version_from_stamp(const ElfFile& elf) {
  constexpr std::string_view kStamp = "@(#)Version ";
  for (const char* name : {".data", ".rodata"}) {
    const std::string bytes = elf.section(name).value_or(target::ElfBytes{}).bytes;
    const size_t at = bytes.find(kStamp);
    if (at == std::string::npos) continue;
    const std::string stamp = leading_version(std::string_view(bytes).substr(at + kStamp.size()));
    if (stamp.starts_with("4.700.")) return "3.1";
    const auto parts = split(stamp, '.');
    const auto patch_and_year = parts.size() == 4 ? parse_number<int>(parts[2]) : std::nullopt;
    if (patch_and_year) return fmt::format("{}.{}.{}", parts[0], parts[1], *patch_and_year / 100);
  }
  return {};
}

std::string version_from_app_folder(const target::Process& process) {
  const auto root = process.root();
  const auto program = process.read_link("exe");
  if (!root || !program) return {};
  return version_from_deps(root->read_file(*program + ".deps.json", kMaxDepsBytes).value_or(""));
}

Runtime describe_library(const target::Process& process, const Mapping& library) {
  const std::string_view folder = folder_of(library.path);
  if (folder_of(folder).ends_with("/Microsoft.NETCore.App")) {
    return {Deployment::framework_dependent, leading_version(base_name(folder))};
  }
  Runtime found{Deployment::self_contained, version_from_app_folder(process)};
  if (!found.version.empty()) return found;
  if (auto file = process.open_mapped_file(library)) {
    if (const auto elf = ElfFile::from_file(std::move(*file))) found.version = version_from_stamp(*elf);
  }
  return found;
}

// The runtime is linked into the program itself.
std::optional<Runtime> describe_program(const target::Process& process) {
  auto file = process.open_executable();
  if (!file) return std::nullopt;
  const auto elf = ElfFile::from_file(std::move(*file));
  if (!elf) return std::nullopt;
  if (elf->has_section("__managedcode")) return Runtime{Deployment::native_aot, version_from_stamp(*elf)};
  const target::SymbolTable exported = elf->symbols(SHT_DYNSYM);
  const bool has_runtime = std::ranges::any_of(
      exported.symbols, [&](const auto& symbol) { return exported.name_of(symbol) == "DotNetRuntimeInfo"; });
  if (has_runtime) return Runtime{Deployment::single_file, version_from_stamp(*elf)};
  return std::nullopt;
}

}  // namespace

std::optional<Runtime> detect(const target::Process& process, std::span<const Mapping> maps) {
  if (maps.empty()) return std::nullopt;  // a kernel thread
  const auto find_code = [&](std::string_view prefix) {
    return std::ranges::find_if(
        maps, [&](const Mapping& m) { return m.executable && base_name(m.path).starts_with(prefix); });
  };
  const auto library = find_code("libcoreclr.so");
  auto found = library != maps.end() ? describe_library(process, *library) : describe_program(process);
  if (!found) return std::nullopt;
  std::string_view version = found->version;
  found->major = parse_number<int>(take_until(version, '.')).value_or(0);
  found->musl = find_code("ld-musl-") != maps.end() || find_code("libc.musl-") != maps.end() ||
                std::ranges::any_of(maps, [](const Mapping& m) { return m.path.ends_with("musl/libc.so"); });
  return found;
}

std::string version_from_deps(std::string_view deps_json) {
  const size_t at = deps_json.find("Microsoft.NETCore.App.Runtime.");
  if (at == std::string_view::npos) return {};
  std::string_view rest = deps_json.substr(at);
  take_until(rest, '"');
  std::string_view name = deps_json.substr(at, deps_json.size() - at - rest.size());
  take_until(name, '/');
  if (!name.empty()) return leading_version(name);
  take_until(rest, '"');  // the form "NAME": "VERSION"
  return leading_version(rest);
}

std::string_view to_string(Deployment deployment) {
  constexpr std::array<std::string_view, 4> kNames{"framework-dependent", "self-contained", "single-file",
                                                   "NativeAOT"};
  return kNames[static_cast<size_t>(deployment)];
}

}  // namespace hotprobe::dotnet::runtime
