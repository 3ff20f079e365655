#include "dotnet/clr/attach.h"

#include <sys/socket.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/file.h"
#include "dotnet/clr/memfd_holder.h"
#include "dotnet/clr/preflight.h"
#include "dotnet/clr/staging.h"
#include "dotnet/ipc/message.h"
#include "dotnet/runtime/diagnostics_port.h"
#include "target/threads.h"
#include "target/unix_socket.h"
#include "wire/clr_protocol.h"

namespace hotprobe::dotnet::clr {
namespace {

constexpr int64_t kAnswerNs = 5 * kSecond;
constexpr size_t kFoldersToTry = 2;
// The probe serves any class id, so this one only names it in the runtime's log.
constexpr std::array<uint8_t, 16> kClassId{0x68, 0x6F, 0x74, 0x70, 0x72, 0x6F, 0x62, 0x45,
                                           0x9C, 0x31, 0x5E, 0x07, 0xD2, 0xA4, 0x7B, 0x10};

constexpr uint32_t kModuleNotFound = 0x8007007E;
constexpr uint32_t kProfilerAlreadyActive = 0x8013136A;
constexpr uint32_t kRuntimeUninitialized = 0x80131371;
constexpr uint32_t kNotYetAvailable = 0x8013135B;

struct Library {
  std::string path;
  bool staged = false;
  bool is_inert_copy = false;
};

// musl cannot unmap a library, but takes the copy that it has if it is given the same file again.
std::optional<std::string> find_inert_copy(const target::Process& process,
                                           std::span<const target::Mapping> maps) {
  const auto is_this_build = [tag = probe_build_tag()](std::string_view path) {
    return is_probe_file(path) && path.contains(tag);
  };
  if (std::ranges::none_of(maps, is_this_build, &target::Mapping::path)) return std::nullopt;
  for (const std::string& fd : list_folder_at(process.folder(), "fd").value_or(std::vector<std::string>())) {
    if (is_this_build(process.read_link("fd/" + fd).value_or(""))) return "/proc/self/fd/" + fd;
  }
  return std::nullopt;
}

class Attacher {
 public:
  Attacher(const target::Process& process, const runtime::Runtime& runtime, runtime::DiagnosticsPort port,
           std::vector<Place> places)
      : process_(process), runtime_(runtime), port_(std::move(port)), places_(std::move(places)) {
    attachment_.journal = std::make_unique<target::Journal>(process);
  }

  Result<Attachment> run(std::span<const target::Mapping> maps) {
    HP_TRY(const bool loaded, load_by_any_route(maps));
    if (!loaded && mendable_) return wrap(*mendable_, fmt::format("process {}", process_.pid()));
    if (!loaded) return nowhere_to_load(process_, reasons_);
    return std::move(attachment_);
  }

 private:
  Result<bool> load_by_any_route(std::span<const target::Mapping> maps) {
    if (const auto copy = runtime_.musl ? find_inert_copy(process_, maps) : std::nullopt) {
      auto loaded = load({.path = *copy, .is_inert_copy = true});
      if (loaded != false) return loaded;
    }
    // A failed load leaks a mapping in the target, so only a few are tried.
    size_t tried = 0;
    for (const Place& place : places_) {
      if (!place.executable) add_reason(place.path + " is noexec");
      if (!place.executable || tried == kFoldersToTry) continue;
      auto file = StagedFile::library(process_, place, *attachment_.journal);
      if (!file) {
        if (!file.error().fix.empty()) mendable_ = file.error();
        add_reason(file.error().message);
        continue;
      }
      ++tried;
      auto loaded = load({.path = file->path(), .staged = true});
      if (!loaded && loaded.error().error_number == ETIMEDOUT) {
        // The runtime will load that path when it runs again, so nobody else may get to create it. The probe
        // then finds us gone, and removes the file itself.
        file->leave();
        attachment_.journal->leave();
      }
      attachment_.files_removed = file->remove() && attachment_.files_removed;
      if (loaded != false) return loaded;
    }
    const auto holder = MemfdHolder::start(process_, Deadline::after(kAnswerNs));
    if (holder) return load({.path = holder->library_path()});
    add_reason(holder.error().message);
    return false;
  }

  // False if the runtime could not load that file.
  Result<bool> load(const Library& library) {
    const Deadline deadline = Deadline::after(kAnswerNs);
    for (const Deadline wait_limit = Deadline::after(kSecond);; sleep_ns(20 * kMillisecond)) {
      HP_TRY(StagedFile listener, listen());
      HP_TRY(const uint32_t result, request(library, listener, deadline));
      if (result == 0) HP_CHECK(accept_probe(listener));
      attachment_.files_removed = listener.remove() && attachment_.files_removed;
      if (result == 0) return true;
      if (result == kModuleNotFound) {
        add_reason(fmt::format("it could not load {} (a security module may forbid that)", library.path));
        return false;
      }
      // The runtime is still starting, or has not quite finished with the last probe.
      const bool passing = result == kRuntimeUninitialized || result == kNotYetAvailable ||
                           (result == kProfilerAlreadyActive && library.is_inert_copy);
      if (!passing || wait_limit.passed()) return explain(result);
    }
  }

  Result<StagedFile> listen() {
    std::string reason = "it has no writable folder";
    for (const Place& place : places_) {
      auto listener = StagedFile::socket(process_, place, *attachment_.journal);
      if (listener) return listener;
      if (!listener.error().fix.empty()) mendable_ = listener.error();
      reason = listener.error().message;
    }
    if (mendable_) return wrap(*mendable_, fmt::format("process {}", process_.pid()));
    return nowhere_to_load(process_, reason);
  }

  Result<uint32_t> request(const Library& library, const StagedFile& listener, Deadline deadline) {
    wire::AttachData data{.remove_library = library.staged,
                          .keep_library_open = runtime_.musl && !library.is_inert_copy};
    listener.path().copy(data.socket_path.data(), data.socket_path.size() - 1);
    library.path.copy(data.library_path.data(), data.library_path.size() - 1);
    std::string client_data;
    append_raw(client_data, data);

    HP_TRY(const Fd connection, port_.connect(deadline));
    auto result = ipc::attach_profiler(connection.get(), kClassId, library.path, client_data, deadline);
    if (result) return result;
    if (result.error().error_number == ETIMEDOUT) return target::no_answer_from(process_);
    return process_.explain(result.error());
  }

  // The probe has connected by the time that the runtime answers.
  Result<> accept_probe(const StagedFile& listener) {
    for (int callers = 0; callers < 64; ++callers) {
      attachment_.connection.reset(accept4(listener.descriptor().get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!attachment_.connection) break;
      if (target::peer_is(attachment_.connection, process_)) return {};
    }
    return process_.explain(
        {.message = "the runtime says that it loaded the probe, but the probe did not call"});
  }

  Failure explain(uint32_t result) const {
    const bool ours = is_attached(runtime_, process_.maps().value_or(std::vector<target::Mapping>()));
    if (result == wire::kAlreadyAttached || (result == kProfilerAlreadyActive && ours))
      return already_attached(process_);
    if (result == kProfilerAlreadyActive) return other_profiler_loaded(process_);
    if (result == wire::kRuntimeTooOld) return fail("process {} runs a .NET older than 3.0", process_.pid());
    if (result == wire::kCannotConnect) {
      return fail(
          "the probe in process {} could not open its socket: the process is out of descriptors, or a "
          "security module forbids it",
          process_.pid());
    }
    return fail("the runtime of process {} refused the probe with error {:#010x}", process_.pid(), result);
  }

  void add_reason(const std::string& reason) { reasons_ += (reasons_.empty() ? "" : "; ") + reason; }

  const target::Process& process_;
  const runtime::Runtime& runtime_;
  runtime::DiagnosticsPort port_;
  std::vector<Place> places_;
  std::optional<Error> mendable_;  // a place that failed for a cause with a fix of its own
  Attachment attachment_;
  std::string reasons_;
};

}  // namespace

Result<Attachment> attach(const target::Process& process, const runtime::Runtime& runtime,
                          std::span<const target::Mapping> maps) {
  HP_TRY(auto port, runtime::DiagnosticsPort::find(process, Deadline::after(kAnswerNs)));
  // A request to a target that does not run stays queued, so none is sent to one.
  HP_CHECK(port.ping(Deadline::after(kAnswerNs)));
  HP_TRY(auto places, find_places(process, port.folder_path()));
  HP_CHECK(check_loadable(process, places));
  return Attacher(process, runtime, std::move(port), std::move(places)).run(maps);
}

}  // namespace hotprobe::dotnet::clr
