#include "php/detect.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/text.h"
#include "php/memory.h"
#include "target/children.h"
#include "target/elf.h"

namespace hotprobe::php {
namespace {

constexpr size_t kApiDigits = 8;
constexpr size_t kLongestName = 32;
constexpr size_t kRememberedFiles = 1024;

// Addresses are relative to the mapping of the file's start.
struct Binary {
  Build build;
  Globals globals;
  uint64_t sapi_module = 0;
  Range bss;
};

std::optional<Binary> read_interpreter(Fd file) {
  const auto elf = target::ElfFile::from_file(std::move(file));
  const auto start = elf ? elf->address_of_offset(0) : std::nullopt;
  if (!start) return std::nullopt;
  Binary found;
  const target::SymbolTable table = elf->symbols(SHT_DYNSYM);
  for (const target::ElfSymbol& symbol : table.symbols) {
    if (symbol.type != STT_OBJECT) continue;
    std::string_view name = table.name_of(symbol);
    if (name.ends_with("_id")) name.remove_suffix(3);
    if (name == "executor_globals") found.globals.executor = symbol.address - *start;
    if (name == "sapi_globals") found.globals.sapi = symbol.address - *start;
    if (name == "core_globals") found.globals.core = symbol.address - *start;
    if (name == "compiler_globals") found.globals.compiler = symbol.address - *start;
    if (name == "sapi_module") found.sapi_module = symbol.address - *start;
  }
  if (found.globals.executor == 0 || found.globals.sapi == 0 || found.sapi_module == 0) return std::nullopt;
  if (const auto constants = elf->section(".rodata")) found.build = parse_build(constants->bytes);
  if (const auto bss = elf->section_extent(".bss")) found.bss = {bss->first - *start, bss->second};
  return found;
}

// A pool has hundreds of processes, and keeps making more, all from one file.
std::optional<Binary> interpreter_in(Result<Fd> file) {
  struct stat status{};
  if (!file || fstat(file->get(), &status) != 0) return std::nullopt;
  thread_local std::map<std::tuple<dev_t, ino_t, time_t, long>, std::optional<Binary>> known;
  if (known.size() > kRememberedFiles) known.clear();
  const auto [entry, is_new] =
      known.try_emplace({status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec});
  if (is_new) entry->second = read_interpreter(std::move(*file));
  return entry->second;
}

Runtime loaded_at(const target::Mapping& mapping, const Binary& interpreter, pid_t pid) {
  const Globals& globals = interpreter.globals;
  ProcessMemory memory(pid);
  Snapshot snapshot;
  snapshot.begin(memory);
  const uint64_t name = snapshot.word(mapping.start + interpreter.sapi_module).value_or(0);
  return {.build = interpreter.build,
          .program = mapping.path,
          .sapi = valid_utf8(snapshot.c_string(name, kLongestName)),
          .globals = {mapping.start + globals.executor, mapping.start + globals.sapi,
                      mapping.start + globals.core, mapping.start + globals.compiler},
          .bss_start = mapping.start + interpreter.bss.address,
          .bss_size = interpreter.bss.size};
}

std::optional<Runtime> find_interpreter(const target::Process& process,
                                        std::span<const target::Mapping> maps) {
  const std::string program = process.read_link("exe").value_or("");
  for (const target::Mapping& mapping : maps) {
    if (mapping.offset != 0 || mapping.inode == 0) continue;
    const bool is_program = program == mapping.path + (mapping.deleted ? " (deleted)" : "");
    if (!is_program && !base_name(mapping.path).contains("php")) continue;
    const auto interpreter =
        interpreter_in(is_program ? process.open_executable() : process.open_mapped_file(mapping));
    if (interpreter) return loaded_at(mapping, *interpreter, process.pid());
  }
  return std::nullopt;
}

bool is_roadrunner(const target::Process& process) {
  return process.name() == "rr" || process.name() == "roadrunner";
}

// Mozilla's debugger is called rr too, but gives no worker that variable.
std::optional<Runtime> find_interpreter_below(const target::Process& process) {
  for (const pid_t pid : target::ChildLister(true).children_of(process.pid())) {
    const auto child = target::Process::open(pid);
    if (!child || !child->environment().value_or(target::Environment()).contains("RR_RELAY")) continue;
    if (const auto found = find_interpreter(*child, child->maps().value_or(std::vector<target::Mapping>())))
      return Runtime{.build = found->build, .program = found->program, .sapi = found->sapi};
  }
  return std::nullopt;
}

std::string_view until_nul(std::string_view text, size_t start) {
  text = text.substr(start, kLongestName);
  return take_until(text, '\0');
}

}  // namespace

std::string Runtime::name() const {
  return fmt::format("PHP {}{}{}", build.version.empty() ? "of unknown version" : build.version,
                     build.thread_safe ? " ZTS" : "", build.debug ? " debug" : "");
}

bool Runtime::only_supervises() const {
  return leads_programs || sapi == "fpm-fcgi" || sapi == "apache2handler";
}

bool Runtime::forks_workers() const {
  return only_supervises() || sapi == "cgi-fcgi" || sapi == "cli-server" || sapi == "litespeed";
}

Build parse_build(std::string_view constants) {
  Build build;
  constexpr std::string_view kHeader = "X-Powered-By: PHP/";
  if (const size_t at = constants.find(kHeader); at != std::string_view::npos)
    build.version = printable(until_nul(constants, at + kHeader.size()));
  // ZEND_MODULE_BUILD_ID, such as "API20220829,NTS,debug".
  for (size_t at = 0; (at = constants.find("API20", at)) != std::string_view::npos; ++at) {
    const std::vector<std::string_view> parts = split(until_nul(constants, at + 3), ',');
    if (parts.size() < 2 || parts[0].size() != kApiDigits || (parts[1] != "TS" && parts[1] != "NTS"))
      continue;
    build.api = parse_number<uint32_t>(parts[0]).value_or(0);
    build.thread_safe = parts[1] == "TS";
    build.debug = std::ranges::count(parts, "debug") > 0;
    break;
  }
  return build;
}

bool is_leader(const target::Process& process) {
  if (is_roadrunner(process)) return true;
  if (!process.name().starts_with("php")) return false;
  const std::vector<std::string> words = process.arguments();
  const auto artisan =
      std::ranges::find_if(words, [](const std::string& word) { return base_name(word) == "artisan"; });
  return words.end() - artisan > 1 &&
         std::ranges::count(
             std::to_array<std::string_view>({"octane:start", "octane:swoole", "octane:roadrunner",
                                              "octane:frankenphp", "horizon", "horizon:supervisor"}),
             artisan[1]) > 0;
}

std::optional<Runtime> detect(const target::Process& process, std::span<const target::Mapping> maps) {
  std::optional<Runtime> found = find_interpreter(process, maps);
  if (!found && is_roadrunner(process)) found = find_interpreter_below(process);
  if (found)
    found->leads_programs = (found->sapi == "cli" || found->globals.executor == 0) && is_leader(process);
  return found;
}

Result<const Layout*> layout_of(const Build& build) {
  const std::span<const Layout> layouts = known_layouts();
  const auto found = std::ranges::find_if(layouts, [&](const Layout& layout) {
    return layout.api == build.api &&
           build.version.starts_with(fmt::format("{}.{}.", layout.major, layout.minor));
  });
  const std::string name = Runtime{.build = {.version = build.version}}.name();
  if (found == layouts.end()) {
    return fail_with_fix(
        fmt::format("{} (API {}) is not supported: this hotprobe reads PHP {}.{} to {}.{}", name, build.api,
                    layouts.front().major, layouts.front().minor, layouts.back().major, layouts.back().minor),
        "for a newer PHP, use a newer hotprobe");
  }
  if (build.debug) {
    return fail_with_fix(name + " is a debug build, which is not supported: its structures differ",
                         "use a PHP that was built without --enable-debug");
  }
  return &*found;
}

Result<const Layout*> check_readable(const target::Process& process, const Runtime& runtime) {
  HP_TRY(const Layout* layout, layout_of(runtime.build));
  if (runtime.globals.executor == 0) return layout;
  ProcessMemory memory(process.pid());
  const Range first{runtime.globals.executor, 1};
  if (char byte = 0; memory.copy({&first, 1}, &byte) == 1) return layout;
  return process.explain_unreadable_memory(memory.error_number());
}

}  // namespace hotprobe::php
