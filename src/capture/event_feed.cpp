#include "capture/event_feed.h"

#include <algorithm>

#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/events/code_events.h"
#include "dotnet/mono/extensions.h"
#include "dotnet/mono/provider.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::capture {
namespace {

using namespace dotnet;

// A limit: the runtime allocates only what the events need.
constexpr uint32_t kBufferMb = 64;
constexpr int64_t kAnswerNs = 10 * kSecond;
// Attaching the probe can keep us away for some seconds.
constexpr int64_t kLeaseNs = 10 * kSecond;
constexpr int64_t kLongestReadNs = 50 * kMillisecond;
// How long after its time an event may still come, and need the name of code that is gone.
constexpr int64_t kLatenessNs = 30 * kSecond;

using Extensions = std::vector<std::unique_ptr<events::Extension>>;

std::vector<events::Extension*> borrow(const Extensions& owned) {
  std::vector<events::Extension*> extensions(owned.size());
  std::ranges::transform(owned, extensions.begin(), [](const auto& extension) { return extension.get(); });
  return extensions;
}

}  // namespace

struct EventFeed::Stream {
  Stream(eventpipe::Session started, nettrace::Handler& handler)
      : session(std::move(started)), reader(handler) {}

  eventpipe::Session session;
  nettrace::Reader reader;

  Result<eventpipe::Ending> drain() {
    return session.drain([&](std::string_view bytes) { return reader.push(bytes); }, kAnswerNs);
  }
};

class EventFeed::Listing : public nettrace::Handler {
 public:
  Listing(events::CodeTable& code, const Extensions& extensions) : events_(code), extensions_(extensions) {}
  void on_event(const nettrace::Event& event) override {
    events_.add(event, time_ns_);
    for (const auto& extension : extensions_) extension->survey(event);
  }
  bool complete() const { return events_.rundown_complete(); }

 private:
  events::CodeEvents events_;
  const Extensions& extensions_;
  int64_t time_ns_ = unix_ns();
};

EventFeed::EventFeed(ipc::Endpoint& endpoint, const Options& options, profile::RecordingBuilder& builder,
                     bool may_be_mono)
    : endpoint_(endpoint),
      options_(options),
      builder_(builder),
      mono_keywords_(may_be_mono ? mono::keywords_for(options.events) : 0),
      extensions_(may_be_mono ? mono::make_extensions(mono_keywords_) : Extensions()),
      importer_(builder, code_,
                {.wanted = options.events,
                 .start_ns = [this](const nettrace::TraceInfo& info) { return start_ns(info); },
                 .shares_threads = options.samples(),
                 .extensions = borrow(extensions_)}) {}

EventFeed::~EventFeed() = default;

// A local runtime counts CLOCK_MONOTONIC, unless it has a time namespace. Any session began between our
// request and its answer.
int64_t EventFeed::start_ns(const nettrace::TraceInfo& info) const {
  return unix_from_monotonic(std::clamp(info.start_ticks, asked_ns_, answered_ns_));
}

bool EventFeed::needs_names() const {
  const events::Wanted& wanted = options_.events;
  return wanted.samples || wanted.alloc || wanted.lock || wanted.exception;
}

Result<std::unique_ptr<EventFeed::Stream>> EventFeed::open(ipc::TracingRequest request,
                                                           nettrace::Handler& handler) {
  HP_TRY(request.buffer_mb, eventpipe::choose_buffer_mb(
                                endpoint_, {.wanted_mb = kBufferMb, .least_mb = 2, .force = options_.force}));
  HP_TRY(auto session,
         eventpipe::Session::start(endpoint_, request, Deadline::after(kAnswerNs), {.lease_ns = kLeaseNs}));
  return std::make_unique<Stream>(std::move(session), handler);
}

Result<> EventFeed::prepare_listing() {
  if (!needs_names() || options_.force) return {};
  HP_CHECK(eventpipe::choose_buffer_mb(endpoint_, {.least_mb = 2}));
  HP_TRY(rundown_, eventpipe::safe_rundown(endpoint_));
  if (!rundown_.warning.empty()) builder_.add_note("in the stacks from EventPipe, " + rundown_.warning);
  return {};
}

Result<> EventFeed::start(int runtime_major) {
  const auto [keywords, level] = events::subscription_for(options_.events, runtime_major, needs_names());
  ipc::TracingRequest request{.providers = {{std::string(events::kRuntimeProvider), keywords, level}}};
  if (options_.events.samples) request.providers.push_back({std::string(events::kSamplerProvider)});
  if (mono_keywords_ != 0)
    request.providers.push_back(
        {std::string(mono::kProfilerProvider), mono_keywords_, events::kVerboseLevel});
  asked_ns_ = monotonic_ns();
  HP_TRY(events_stream_, open(std::move(request), importer_));
  answered_ns_ = monotonic_ns();
  return {};
}

Result<> EventFeed::list_code() {
  if (!needs_names()) return {};
  listing_ = std::make_unique<Listing>(code_, extensions_);
  // A session needs a provider. One that does not exist leaves the others alone.
  HP_TRY(listing_stream_,
         open({.rundown = true, .rundown_keywords = rundown_.keywords, .providers = {{"Hotprobe-Rundown"}}},
              *listing_));
  return listing_stream_->session.request_stop(Deadline::after(kAnswerNs));
}

bool EventFeed::read(Stream& stream) {
  // Bounded, so that a flood of events cannot keep us from the samples.
  const Deadline enough = Deadline::after(kLongestReadNs);
  for (std::string bytes; !enough.passed() && !(bytes = stream.session.read()).empty();) {
    if (const Result<> pushed = stream.reader.push(bytes); !pushed) {
      interruption_ = "the runtime's EventPipe stream is corrupt: " + pushed.error().message;
      return false;
    }
  }
  return !stream.session.stream().ended();
}

void EventFeed::end_listing() {
  if (rundown_.warning.empty() && !listing_->complete())
    builder_.add_note("names may be missing, because the runtime's list of its methods ended early");
  listing_stream_.reset();
}

void EventFeed::poll() {
  if (listing_stream_ && !read(*listing_stream_)) end_listing();
  if (!events_stream_ || read(*events_stream_)) return;
  using eventpipe::Ending;
  const bool abandoned = events_stream_->session.stream().gave_up();
  if (interruption_.empty())
    interruption_ = describe(abandoned ? Ending::abandoned : Ending::runtime_ended, endpoint_);
  events_stream_.reset();
}

void EventFeed::flush() {
  importer_.flush(listing_stream_ == nullptr);
  if (listing_stream_) return;
  if (code_.overflowed()) builder_.add_note("the process has more methods than hotprobe keeps names for");
  code_.forget_before(std::exchange(flushed_ns_, unix_ns()) - kLatenessNs);
}

void EventFeed::request_stop() {
  if (events_stream_) std::ignore = events_stream_->session.request_stop(Deadline::after(kSecond));
}

bool EventFeed::finish(int64_t end_ns) {
  bool confirmed = true;
  if (listing_stream_) {
    confirmed = listing_stream_->drain() != eventpipe::Ending::unanswered;
    end_listing();
  }
  if (events_stream_) {
    const auto ending = events_stream_->drain();
    confirmed = confirmed && ending != eventpipe::Ending::unanswered;
    if (!ending) builder_.add_note("the runtime's EventPipe stream is corrupt: " + ending.error().message);
    if (ending == eventpipe::Ending::abandoned) interruption_ = describe(*ending, endpoint_);
    events_stream_.reset();
  }
  if (!confirmed) builder_.add_note(describe(eventpipe::Ending::unanswered, endpoint_));
  importer_.finish(end_ns);
  return confirmed;
}

}  // namespace hotprobe::capture
