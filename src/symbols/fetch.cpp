#include "symbols/fetch.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "base/file.h"
#include "base/messages.h"
#include "base/text.h"
#include "net/client.h"
#include "target/elf.h"
#include "target/symbol_cache.h"

namespace hotprobe::symbols {
namespace {

constexpr size_t kMaxLibraries = 128;
constexpr uint64_t kMaxFileBytes = uint64_t{2} << 30;
constexpr int kMaxRedirects = 5;
constexpr int64_t kDownloadTimeoutNs = 300 * kSecond;

// The file name of each, by its build id.
std::map<std::string, std::string> libraries_without_symbols(const target::Process& process) {
  std::map<std::string, std::string> found;
  for (const target::Mapping& mapping : process.maps().value_or(std::vector<target::Mapping>())) {
    if (!mapping.executable || mapping.inode == 0 || mapping.path.starts_with("/memfd:") ||
        found.size() == kMaxLibraries)
      continue;
    auto file = process.open_mapped_file(mapping);
    const auto elf = file ? target::ElfFile::from_file(std::move(*file)) : Failure(file.error());
    if (!elf || elf->has_section(".symtab")) continue;
    const std::string id = elf->build_id();
    if (id.size() >= 8 && id.size() <= 128 && access(target::cached_symbols_path(id).c_str(), R_OK) != 0)
      found[id] = base_name(mapping.path);
  }
  return found;
}

// False if the server lacks it. Public ones redirect to where their files are stored.
Result<bool> download(net::Url url, std::string target, AtomicFile& file,
                      const std::function<bool()>& cancelled) {
  uint64_t size = 0;
  const auto write = [&](std::string_view piece) -> Result<> {
    size += piece.size();
    return size > kMaxFileBytes ? fail("a file is larger than {}", format_bytes(kMaxFileBytes))
                                : file.write(piece);
  };
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    HP_TRY(net::Client client, net::Client::create(url, {.cancelled = cancelled, .may_use_proxy = true}));
    HP_TRY(const net::Response response,
           client.stream({.target = target, .timeout_ns = kDownloadTimeoutNs}, write));
    if (response.ok() || response.status == 404) return response.ok();
    const auto location =
        response.status / 100 == 3 ? net::find_header(response.headers, "Location") : std::nullopt;
    if (!location) return fail("it answers with status {}", response.status);
    if (location->starts_with('/')) {
      url.path.clear();
      target = *location;
      continue;
    }
    HP_TRY(net::Url next, net::parse_url(*location));
    if (url.tls && !next.tls) return fail("it redirects from https to http");
    url = std::move(next);
    target = std::exchange(url.path, "") + (url.query.empty() ? "" : "?");
    target += std::exchange(url.query, "");
  }
  return fail("it redirects without end");
}

Result<bool> fetch(const net::Url& server, const std::string& id, const std::function<bool()>& cancelled) {
  const std::filesystem::path path = target::cached_symbols_path(id);
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  for (const std::string& key : {fmt::format("/_.debug/elf-buildid-sym-{:0<40}/_.debug", id),
                                 fmt::format("/buildid/{}/debuginfo", id)}) {
    HP_TRY(AtomicFile file, AtomicFile::create(path));
    const Result<bool> found = download(server, key, file, cancelled);
    // debuginfod does not say 404 to a path that it does not know.
    if (!found && (found.error().error_number != 0 || key.starts_with("/buildid"))) return found;
    if (!found.value_or(false)) continue;
    const auto elf = target::ElfFile::from_file(
        Fd(open(fmt::format("/proc/self/fd/{}", file.fd()).c_str(), O_RDONLY | O_CLOEXEC)));
    if (!elf || elf->build_id() != id || !elf->has_section(".symtab"))
      return fail("what it sends is not the symbols of that build");
    HP_CHECK(file.commit());
    return true;
  }
  return false;
}

}  // namespace

Result<> fetch_symbols(const target::Process& process, std::span<const std::string> servers,
                       const std::function<bool()>& cancelled) {
  if (servers.empty()) return {};
  std::map<std::string, std::string> wanted = libraries_without_symbols(process);
  for (const std::string& text : servers) {
    const Result<net::Url> server = net::parse_url(text);
    if (!server) return fail_usage("--symbol-server: {}", server.error().message);
    const size_t asked = wanted.size();
    bool is_reachable = true;
    std::erase_if(wanted, [&](const auto& library) {
      if (!is_reachable) return false;
      const Result<bool> fetched = fetch(*server, library.first, cancelled);
      if (fetched.value_or(false)) print_notice(fmt::format("Fetched the symbols of {}", library.second));
      if (!fetched)
        print_warning(fmt::format("no symbols of {} from {}: {}", library.second, server->text(),
                                  fetched.error().message));
      is_reachable = fetched || fetched.error().error_number == 0;
      return fetched.value_or(false);
    });
    if (is_reachable && asked > 0 && wanted.size() == asked)
      print_notice(fmt::format("{} has none of the symbols that are missing", server->text()));
  }
  return {};
}

}  // namespace hotprobe::symbols
