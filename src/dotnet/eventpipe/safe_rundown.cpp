#include "dotnet/eventpipe/safe_rundown.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/code_event_ids.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/eventpipe/unload_signs.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr uint64_t kKeywordsOfHeapWalk = kKeywordOfHeapDump | kKeywordOfCollection;
constexpr uint32_t kRundownBufferMb = 64;
constexpr int64_t kWatchNs = 300 * kMillisecond;
constexpr int64_t kRundownTimeoutNs = 10 * kSecond;

// The second gets only the events.
class Tee : public nettrace::Handler {
 public:
  Tee(nettrace::Handler& first, nettrace::Handler* second) : first_(first), second_(second) {}

  void on_start(const nettrace::TraceInfo& info) override { first_.on_start(info); }
  void on_loss(int64_t ticks, uint64_t count) override { first_.on_loss(ticks, count); }
  void on_event(const nettrace::Event& event) override {
    first_.on_event(event);
    if (second_ != nullptr) second_->on_event(event);
  }

 private:
  nettrace::Handler& first_;
  nettrace::Handler* second_;
};

Result<Session> open_for_rundown(ipc::Endpoint& endpoint, uint64_t keywords, ipc::Provider provider) {
  const uint32_t buffer_mb = choose_buffer_mb(endpoint, {kRundownBufferMb, 2}).value_or(1);
  return Session::start(endpoint,
                        {.buffer_mb = buffer_mb,
                         .rundown = true,
                         .rundown_keywords = keywords,
                         .providers = {std::move(provider)}},
                        Deadline::after(kRundownTimeoutNs));
}

Result<UnloadSigns> watch_loader(ipc::Endpoint& endpoint, const std::function<void()>& meanwhile) {
  HP_TRY(Session session,
         open_for_rundown(endpoint, kRundownWithoutJit, {std::string(kClrProvider), kKeywordOfLoader}));
  UnloadSigns signs;
  nettrace::Reader reader(signs);
  const Deadline watched = Deadline::after(kWatchNs);
  const auto seen_enough = [&] {
    if (meanwhile) meanwhile();
    return signs.against_listing_methods() || watched.passed();
  };
  const auto consume = [&](std::string_view bytes) {
    if (meanwhile) meanwhile();
    return reader.push(bytes);
  };
  HP_TRY(const Ending ending, session.run(consume, seen_enough));
  if (ending == Ending::abandoned) signs.on_loss(0, 1);
  if (ending == Ending::unanswered) return fail("{}", describe(ending, endpoint));
  return signs;
}

}  // namespace

Result<SafeRundown> safe_rundown(ipc::Endpoint& endpoint, const std::function<void()>& meanwhile) {
  HP_TRY(const UnloadSigns signs, watch_loader(endpoint, meanwhile));
  const auto reason = signs.against_listing_methods();
  if (!reason) return SafeRundown{};
  return SafeRundown{kRundownWithoutJit,
                     fmt::format("methods compiled before now have no names: {}, and listing its methods "
                                 "while one unloads can crash the runtime",
                                 *reason)};
}

Result<> read_rundown(ipc::Endpoint& endpoint, uint64_t keywords, nettrace::Handler& handler,
                      const std::function<void()>& meanwhile) {
  // A session needs a provider. One that does not exist leaves the others alone.
  HP_TRY(Session session, open_for_rundown(endpoint, keywords, {"Hotprobe-Rundown"}));
  nettrace::Reader reader(handler);
  HP_TRY(const Ending ending, session.drain([&](std::string_view bytes) {
    if (meanwhile) meanwhile();
    return reader.push(bytes);
  }));
  // A list that was cut short proves nothing.
  if (ending == Ending::unanswered || ending == Ending::abandoned)
    return fail("{}", describe(ending, endpoint));
  return {};
}

Result<std::optional<Error>> object_to_heap_walk(ipc::Endpoint& endpoint, nettrace::Handler* listed) {
  HP_TRY(UnloadSigns signs, watch_loader(endpoint, {}));
  // The rundown can fail only during an unload, the walk for as long as a dead assembly awaits collection.
  if (Tee both(signs, listed); !signs.has_rundown() && !signs.against_listing_methods())
    HP_CHECK(read_rundown(endpoint, ipc::kDefaultRundown, both));
  const auto reason = signs.against_walking_heap();
  if (!reason) return std::nullopt;
  return Error{.message = fmt::format(
                   "{}, and the runtime can crash if it walks the heap while one is being unloaded", *reason),
               .fix = "accept that risk with --force, best at a time when the process unloads nothing"};
}

bool asks_for_heap_walk(const std::vector<ipc::Provider>& providers) {
  return std::ranges::any_of(providers, [](const ipc::Provider& provider) {
    return to_lower(provider.name) == to_lower(kClrProvider) &&
           (provider.keywords & kKeywordsOfHeapWalk) == kKeywordsOfHeapWalk;
  });
}

}  // namespace hotprobe::dotnet::eventpipe
