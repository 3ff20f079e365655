#include "dotnet/eventpipe/safe_rundown.h"

#include "dotnet/eventpipe/session.h"
#include "dotnet/nettrace/metadata.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr std::string_view kRuntimeProvider = "Microsoft-Windows-DotNETRuntime";
constexpr std::string_view kRundownProvider = "Microsoft-Windows-DotNETRuntimeRundown";
constexpr uint64_t kLoaderKeyword = 0x8;
constexpr uint64_t kRundownOfAssemblies = 0x108;
constexpr uint32_t kAssemblyLoad = 154;
constexpr uint32_t kAssemblyUnload = 155;
constexpr uint32_t kListedAssembly = 156;
constexpr uint32_t kCollectibleFlag = 0x8;

constexpr int64_t kWatchNs = 300 * kMillisecond;
constexpr int64_t kPatienceNs = 10 * kSecond;

struct Collectibles : nettrace::Handler {
  std::optional<std::string> first;

  void on_event(const nettrace::Event& event) override {
    const nettrace::EventType& type = *event.type;
    const bool is_assembly =
        type.provider == kRundownProvider
            ? type.id == kListedAssembly
            : type.provider == kRuntimeProvider && (type.id == kAssemblyLoad || type.id == kAssemblyUnload);
    if (first || !is_assembly) return;
    ByteReader payload(event.payload);
    payload.skip(3 * sizeof(uint64_t));
    if ((payload.read<uint32_t>() & kCollectibleFlag) == 0) return;
    const std::string full_name = nettrace::read_text(payload);
    first = full_name.substr(0, std::min<size_t>(full_name.find(','), 100));
  }
};

}  // namespace

Result<SafeRundown> safe_rundown(ipc::Endpoint& endpoint, const std::function<void()>& meanwhile) {
  const ipc::TracingRequest request{.buffer_mb = 2,
                                    .rundown = true,
                                    .rundown_keywords = kRundownOfAssemblies,
                                    .providers = {{std::string(kRuntimeProvider), kLoaderKeyword}}};
  HP_TRY(Session session, Session::start(endpoint, request, Deadline::after(kPatienceNs)));
  Collectibles collectibles;
  nettrace::Reader reader(collectibles);
  const Deadline watched = Deadline::after(kWatchNs);
  const auto seen_enough = [&] {
    if (meanwhile) meanwhile();
    return collectibles.first || watched.passed();
  };
  HP_TRY(const Ending ending,
         session.run([&](std::string_view bytes) { return reader.push(bytes); }, seen_enough));
  if (ending == Ending::unanswered) return fail("{}", describe(ending, endpoint));
  if (!collectibles.first) return SafeRundown{};
  return SafeRundown{
      kRundownWithoutJit,
      fmt::format(
          "methods compiled before now have no names: the process has a collectible assembly ({}), and "
          "listing its methods while one unloads can crash the runtime",
          *collectibles.first)};
}

}  // namespace hotprobe::dotnet::eventpipe
