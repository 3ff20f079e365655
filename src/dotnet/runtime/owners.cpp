#include "dotnet/runtime/owners.h"

#include <fcntl.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "target/elf.h"

namespace hotprobe::dotnet::runtime {

using namespace std::string_view_literals;
using nlohmann::json;
using profile::Owner;

namespace {

constexpr size_t kMaxParsedDepsBytes = 8 << 20;
constexpr ptrdiff_t kMaxValues = 500'000;  // each takes far more memory than text
// The SHA-256 of ".net core bundle". The offset of the bundle's header stands before it.
constexpr auto kBundleSignature =
    "\x8b\x12\x02\xb9\x6a\x61\x20\x38\x72\x7b\x93\x02\x14\xd7\xa0\x32"
    "\x13\xf5\xb9\xe6\xef\xae\x33\x18\xee\x3b\x2d\xce\x24\xb3\x6a\xae"sv;
constexpr size_t kBundleHeaderBytes = 128;

const json& object_at(const json& parent, const std::string& key) {
  static const json kNone = json::object();
  const auto found = parent.find(key);
  return found != parent.end() && found->is_object() ? *found : kNone;
}

// As the host looks for it: named by an option, or beside the assembly or program.
std::string deps_path(const target::Process& process) {
  const std::string program = process.read_link("exe").value_or("");
  if (base_name(program) != "dotnet") return program + ".deps.json";
  const std::vector<std::string> words = process.arguments();
  const auto assembly = std::ranges::find_if(words, [](const auto& word) { return word.ends_with(".dll"); });
  if (assembly == words.end()) return "";
  const auto option = std::find(words.begin(), assembly, "--depsfile");
  if (option != assembly && option[1].starts_with('/')) return option[1];
  // The process may have changed its folder since, but the assembly is mapped.
  std::string path = *assembly;
  for (const target::Mapping& mapping : process.maps().value_or(std::vector<target::Mapping>())) {
    if (!path.starts_with('/') && base_name(mapping.path) == base_name(*assembly)) path = mapping.path;
  }
  if (!path.starts_with('/')) path = process.read_link("cwd").value_or("") + "/" + path;
  return path.substr(0, path.rfind('.')) + ".deps.json";
}

std::string deps_inside_program(const target::Process& process) {
  const auto file = process.open_executable();
  if (!file) return "";
  const auto elf = target::ElfFile::from_file(Fd(fcntl(file->get(), F_DUPFD_CLOEXEC, 0)));
  if (!elf) return "";
  return bundled_deps(elf->section(".data").value_or(target::ElfBytes{}).bytes,
                      [&](uint64_t offset, size_t size) { return read_range(file->get(), offset, size); });
}

}  // namespace

std::string bundled_deps(std::string_view data_section, const ByteSource& read_file) {
  const size_t signature = data_section.find(kBundleSignature);
  if (signature == std::string_view::npos || signature < sizeof(uint64_t)) return "";
  const auto header_offset = ByteReader(data_section.substr(signature - sizeof(uint64_t))).read<uint64_t>();
  if (header_offset == 0) return "";
  const std::string header = read_file(header_offset, kBundleHeaderBytes).value_or("");
  ByteReader in(header);
  const auto major_version = in.read<uint32_t>();
  in.bytes(2 * sizeof(uint32_t));  // the minor version, and the number of files
  in.bytes(in.uleb128());          // the bundle's id
  const auto offset = in.read<uint64_t>();
  const auto size = in.read<uint64_t>();
  if (!in.ok() || major_version < 2 || size > kMaxParsedDepsBytes) return "";
  return read_file(offset, size).value_or("");
}

Owners Owners::of(const target::Process& process) {
  Owners owners;
  const auto root = process.root();
  if (!root) return owners;
  const auto beside = root->read_file(deps_path(process), kMaxParsedDepsBytes);
  owners.add(beside ? *beside : deps_inside_program(process));
  return owners;
}

void Owners::add(std::string_view deps_json) {
  if (std::ranges::count_if(deps_json, [](char c) { return c == '{' || c == '[' || c == ','; }) > kMaxValues)
    return;
  const json deps = json::parse(deps_json, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  const json& libraries = object_at(deps, "libraries");
  for (const json& target : object_at(deps, "targets")) {
    if (!target.is_object()) continue;
    for (const auto& [library, assets] : target.items()) {
      const json& about = object_at(libraries, library);
      const auto type = about.find("type");
      // A "reference" is a file that the project names, and can be anybody's.
      if (type == about.end() || (*type != "project" && *type != "package" && *type != "runtimepack"))
        continue;
      for (const char* kind : {"runtime", "runtimeTargets"}) {
        for (const auto& [path, details] : object_at(assets, kind).items()) {
          const std::string file = to_lower(base_name(path));
          by_assembly_[file.substr(0, file.rfind('.'))] =
              *type == "project" ? Owner::application : Owner::library;
        }
      }
    }
  }
}

void Owners::mark(profile::Recording& chunk) const {
  const auto is_frameworks = [](std::string_view name) {
    return name.starts_with("System.") || name.starts_with("Microsoft.");
  };
  for (profile::Frame& frame : chunk.frames) {
    if (frame.kind != profile::FrameKind::managed) continue;
    const auto found = by_assembly_.find(to_lower(frame.module));
    if (found == by_assembly_.end()) continue;
    // Source generators put the framework's code into the application's assembly.
    const bool is_generated = is_frameworks(frame.class_name) && !is_frameworks(frame.module);
    frame.owner = is_generated ? Owner::library : found->second;
  }
}

}  // namespace hotprobe::dotnet::runtime
