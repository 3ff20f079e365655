#include "dotnet/live/event_feed.h"

#include <algorithm>
#include <array>

#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/events/code_events.h"
#include "dotnet/mono/extensions.h"
#include "dotnet/mono/provider.h"
#include "dotnet/nettrace/reader.h"
#include "dotnet/requests/happenings.h"
#include "dotnet/requests/request_events.h"

namespace hotprobe::dotnet::live {
namespace {

using profile::EndReason;

// A limit: the runtime allocates only what the events need.
constexpr uint32_t kBufferMb = 64;
// Attaching the probe can keep us away for some seconds.
constexpr int64_t kLeaseNs = 10 * kSecond;
constexpr int64_t kLongestReadNs = 50 * kMillisecond;
// How long after its time an event may still come, and need the name of code that is gone.
constexpr int64_t kLatenessNs = 30 * kSecond;
// The runtime sends its events this often, and a storm costs the target until we have seen it.
constexpr int64_t kWatchEveryNs = 100 * kMillisecond;

using Switch = bool events::Wanted::*;
constexpr auto kLaneKinds =
    std::to_array<std::pair<std::string_view, Switch>>({{"alloc", &events::Wanted::alloc},
                                                        {"lock", &events::Wanted::lock},
                                                        {"exception", &events::Wanted::exception},
                                                        {"gc", &events::Wanted::gc},
                                                        {"jit", &events::Wanted::jit},
                                                        {"request", &events::Wanted::requests},
                                                        {"throw", &events::Wanted::throws}});

bool has_requests(const EventFeed::Runtime& runtime) {
  return runtime.is_desktop && (runtime.major == 0 || runtime.major >= 6);
}

events::Wanted wanted_of(const hotprobe::runtime::Options& options, const EventFeed::Runtime& runtime) {
  const hotprobe::runtime::Events& asked = options.events;
  return {.samples = runtime.is_sampled_by_eventpipe,
          .alloc = asked.alloc,
          .lock = asked.lock,
          .exception = asked.exception,
          .gc = asked.gc,
          .jit = asked.jit,
          .loads = asked.loads,
          .messages = options.messages,
          .requests = asked.requests && (has_requests(runtime) || !options.takes_what_works),
          .throws = asked.throws && runtime.is_desktop};
}

bool needs_code_events(const events::Wanted& wanted) {
  return wanted.samples || wanted.alloc || wanted.lock || wanted.exception;
}

// Compilations cost nothing more where the same events name the code. A start-up is one burst, and is wanted
// whole.
bool has_lane(Switch kind, const events::Wanted& wanted, const EventFeed::Runtime& runtime) {
  if (kind == &events::Wanted::jit && (needs_code_events(wanted) || wanted.loads)) return false;
  return runtime.is_desktop && wanted.*kind;
}

size_t count_lanes(const events::Wanted& wanted, const EventFeed::Runtime& runtime) {
  return std::ranges::count_if(kLaneKinds,
                               [&](const auto& kind) { return has_lane(kind.second, wanted, runtime); });
}

events::Wanted outside_lanes(const events::Wanted& wanted, const EventFeed::Runtime& runtime) {
  events::Wanted rest = wanted;
  for (const auto& [name, kind] : kLaneKinds) rest.*kind = wanted.*kind && !has_lane(kind, wanted, runtime);
  return rest;
}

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
  Listing(CodeMap& code, const Extensions& extensions) : events_(code), extensions_(extensions) {}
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

EventFeed::EventFeed(ipc::Endpoint& endpoint, const Runtime& runtime,
                     const hotprobe::runtime::Options& options, profile::RecordingBuilder& builder)
    : endpoint_(endpoint),
      runtime_(runtime),
      wanted_(wanted_of(options, runtime)),
      max_overhead_(options.max_overhead),
      force_(options.force),
      leaves_filter_(options.leaves_filter),
      builder_(builder),
      mono_keywords_(runtime.may_be_mono ? mono::keywords_for(wanted_) : 0),
      extensions_(runtime.may_be_mono ? mono::make_extensions(mono_keywords_) : Extensions()),
      importer_(
          builder, code_,
          {.wanted = outside_lanes(wanted_, runtime),
           .start_ns = [this](const nettrace::TraceInfo& info) { return start_ns(info); },
           .shares_threads = (options.samples() && !wanted_.samples) || count_lanes(wanted_, runtime) > 0,
           .extensions = borrow(extensions_)}),
      meter_(importer_, runtime.major),
      budget_(count_lanes(wanted_, runtime), options.max_overhead, unix_ns(), monotonic_ns()) {
  code_.set_find_line(runtime.find_line);
  if (wanted_.requests && has_requests(runtime) && runtime.survey) {
    const bool is_sampling = builder.samples_so_far() > 0;
    application_ = runtime.survey(is_sampling ? context::kUsualSurveyNs : context::kPatientSurveyNs);
  }
}

EventFeed::~EventFeed() = default;

// A local runtime counts CLOCK_MONOTONIC, unless it has a time namespace. Any session began between our
// request and its answer.
int64_t EventFeed::start_ns(const nettrace::TraceInfo& info) const {
  return unix_from_monotonic(std::clamp(info.start_ticks, asked_ns_, answered_ns_));
}

bool EventFeed::needs_names() const {
  return needs_code_events(wanted_);
}

Result<uint32_t> EventFeed::choose_buffer_mb() const {
  return eventpipe::choose_buffer_mb(endpoint_, {.wanted_mb = kBufferMb, .least_mb = 2, .force = force_});
}

Result<std::unique_ptr<EventFeed::Stream>> EventFeed::open(const ipc::TracingRequest& request,
                                                           nettrace::Handler& handler) {
  HP_TRY(auto session,
         eventpipe::Session::start(endpoint_, request, Deadline::after(kAnswerNs), {.lease_ns = kLeaseNs}));
  return std::make_unique<Stream>(std::move(session), handler);
}

Result<> EventFeed::prepare_listing() {
  is_prepared_ = true;
  if (!needs_names() || force_) return {};
  HP_CHECK(eventpipe::choose_buffer_mb(endpoint_, {.least_mb = 2}));
  HP_TRY(rundown_, eventpipe::safe_rundown(endpoint_));
  if (!rundown_.warning.empty()) builder_.add_note("in the stacks from EventPipe, " + rundown_.warning);
  return {};
}

Result<> EventFeed::start() {
  if (wanted_.requests && !has_requests(runtime_)) return fail("-e requests needs ASP.NET Core 6 or later");
  // The sessions share what one may take.
  HP_TRY(const uint32_t all_mb, choose_buffer_mb());
  const uint32_t buffer_mb = std::max<uint32_t>(1, all_mb / (1 + count_lanes(wanted_, runtime_)));
  if (wanted_.samples && runtime_.is_desktop) {
    HP_TRY(pause_watch_, eventpipe::PauseWatch::start(endpoint_));
  }
  auto [keywords, level] =
      events::subscription_for(outside_lanes(wanted_, runtime_), runtime_.major, needs_names());
  if (runtime_.find_line && needs_names()) keywords |= events::kIlMapKeyword;
  ipc::TracingRequest request{.buffer_mb = buffer_mb,
                              .providers = {{std::string(events::kRuntimeProvider), keywords, level}}};
  if (wanted_.samples) request.providers.push_back({std::string(events::kSamplerProvider)});
  if (mono_keywords_ != 0)
    request.providers.push_back(
        {std::string(mono::kProfilerProvider), mono_keywords_, events::kVerboseLevel});
  asked_ns_ = monotonic_ns();
  HP_TRY(events_stream_, open(request, meter_));
  answered_ns_ = monotonic_ns();
  return open_lanes(buffer_mb);
}

EventLane::Foreign EventFeed::plan_requests() {
  const std::optional<bool> is_taken = application_.is_filter_taken;
  profile::Routes routes([this] {
    return runtime_.survey ? runtime_.survey(context::kBriefSurveyNs).routes : std::vector<std::string>();
  });
  for (const std::string& route : application_.routes) routes.add(route);
  if (leaves_filter_) return {requests::providers(false), requests::make_request_events(std::move(routes))};
  if (!is_taken) {
    builder_.add_note(
        "a process has one filter for DiagnosticSource, so a tool that uses it, such as dotnet-monitor, gets "
        "no more of those events");
  } else if (*is_taken) {
    builder_.add_note(
        force_ ? "another tool has lost its filter for DiagnosticSource, and gets no more of those events"
               : "requests lack their status, trace id and SQL, because another tool uses the process's one "
                 "filter for DiagnosticSource. Fix: --force takes it from that tool");
  }
  return {requests::providers(force_ || is_taken != true), requests::make_request_events(std::move(routes))};
}

Result<> EventFeed::open_lanes(uint32_t buffer_mb) {
  const EventLane::Shared shared{endpoint_,      builder_,  code_,         budget_,
                                 runtime_.major, buffer_mb, max_overhead_, runtime_.read_cpu_ns};
  for (const auto& [name, kind] : kLaneKinds) {
    if (!has_lane(kind, wanted_, runtime_)) continue;
    events::Wanted only{.messages = wanted_.messages};
    only.*kind = true;
    lanes_.push_back(std::make_unique<EventLane>(shared, lanes_.size(), name, only,
                                                 only.requests ? plan_requests() : EventLane::Foreign()));
    HP_CHECK(lanes_.back()->open(Deadline::after(kAnswerNs)));
  }
  return {};
}

double EventFeed::cpu_limit() const {
  return runtime_.cpu_limit > 0 ? runtime_.cpu_limit : std::max<uint32_t>(1, meter_.cpu_count());
}

Result<> EventFeed::list_code() {
  if (!needs_names()) return {};
  listing_ = std::make_unique<Listing>(code_, extensions_);
  listing_meter_ = std::make_unique<events::CostMeter>(*listing_, runtime_.major);
  HP_TRY(const uint32_t buffer_mb, choose_buffer_mb());
  // A session needs a provider. One that does not exist leaves the others alone.
  HP_TRY(listing_stream_, open({.buffer_mb = buffer_mb,
                                .rundown = true,
                                .rundown_keywords = rundown_.keywords,
                                .providers = {{"Hotprobe-Rundown"}}},
                               *listing_meter_));
  return listing_stream_->session.request_stop(Deadline::after(kAnswerNs));
}

// A short program that has only now been resumed may be gone already, and then its events name everything.
void EventFeed::list_code_late() {
  Result<> listed = is_prepared_ ? Result<>() : prepare_listing();
  if (listed) listed = list_code();
  poll(0);
  if (!listed && !interruption_) builder_.add_note("names may be missing: " + listed.error().message);
}

bool EventFeed::read(Stream& stream) {
  // Bounded, so that a flood of events cannot keep us from the samples.
  const Deadline enough = Deadline::after(kLongestReadNs);
  for (std::string bytes; !enough.passed() && !(bytes = stream.session.read()).empty();) {
    if (const Result<> pushed = stream.reader.push(bytes); !pushed) {
      interruption_ = {"the runtime's EventPipe stream is corrupt: " + pushed.error().message,
                       EndReason::corrupt_data};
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

void EventFeed::poll(int64_t sampling_ns) {
  const int64_t steady_ns = meter_.take().cost_ns;
  cost_ns_ += steady_ns;
  budget_.advance(cpu_limit(), sampling_ns + steady_ns, unix_ns());
  for (const auto& lane : lanes_) lane->poll(cpu_limit());
  if (listing_stream_ && !read(*listing_stream_)) end_listing();
  if (pause_watch_) {
    pause_watch_->poll();
    if (!force_ && !interruption_ && !pause_watch_->pauses().harm().empty())
      interruption_ = {pause_watch_->pauses().harm() + ", so it was stopped; --force goes on",
                       EndReason::harmful};
  }
  if (!events_stream_) return;
  if (read(*events_stream_)) {
    if (runtime_.find_line && !listing_stream_) {
      for (const auto& lane : lanes_) lane->look_up_lines();
    }
    // One at a time, so that a hung runtime holds us up only once. A lane that cannot open tries again later.
    const auto due = std::ranges::find_if(lanes_, &EventLane::wants_to_open);
    if (due != lanes_.end()) std::ignore = (*due)->open(Deadline::after(kSecond));
    return;
  }
  using eventpipe::Ending;
  const bool abandoned = events_stream_->session.stream().gave_up();
  if (!interruption_)
    interruption_ = {describe(abandoned ? Ending::abandoned : Ending::runtime_ended, endpoint_),
                     abandoned ? EndReason::stalled : EndReason::target_gone};
  events_stream_.reset();
}

int64_t EventFeed::delay_ns() const {
  const int64_t now_ns = unix_ns();
  int64_t delay_ns = lanes_.empty() ? kLeaseNs / 4 : kWatchEveryNs;
  for (const auto& lane : lanes_) delay_ns = std::min(delay_ns, lane->due_ns() - now_ns);
  return std::max<int64_t>(delay_ns, 0);
}

int64_t EventFeed::account() {
  for (const auto& lane : lanes_) cost_ns_ += lane->take_cost_ns();
  const int64_t naming_ns = listing_meter_ ? listing_meter_->take().cost_ns : 0;
  profile::Usage& usage = builder_.chunk().usage;
  if (pause_watch_) {
    const eventpipe::Pauses& pauses = pause_watch_->pauses();
    cost_ns_ += pauses.total_ns() - std::exchange(accounted_pauses_ns_, pauses.total_ns());
    usage.longest_pause_ns = std::max(usage.longest_pause_ns, pauses.longest_ns());
  }
  // The figures are CoreCLR's.
  if (runtime_.is_desktop) usage.cost_ns = usage.cost_ns.value_or(0) + cost_ns_ + naming_ns;
  return std::exchange(cost_ns_, 0);
}

size_t EventFeed::waiting() const {
  size_t count = importer_.waiting();
  for (const auto& lane : lanes_) count += lane->waiting();
  return count;
}

void EventFeed::flush() {
  for (const auto& lane : lanes_) lane->flush(listing_stream_ == nullptr);
  importer_.flush(listing_stream_ == nullptr);
  if (listing_stream_) return;
  if (code_.overflowed()) builder_.add_note("the process has more methods than hotprobe keeps names for");
  code_.forget_before(std::exchange(flushed_ns_, unix_ns()) - kLatenessNs);
}

void EventFeed::request_stop() {
  for (const auto& lane : lanes_) lane->request_stop();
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
    if (ending == eventpipe::Ending::abandoned)
      interruption_ = {describe(*ending, endpoint_), EndReason::stalled};
    events_stream_.reset();
  }
  // A runtime that has not answered for one session is not waited for again.
  for (const auto& lane : lanes_) confirmed = lane->finish(end_ns, cpu_limit(), confirmed) && confirmed;
  if (pause_watch_) {
    if (confirmed) pause_watch_->finish();
    builder_.add_note(pause_watch_->pauses().describe());
  }
  if (!confirmed) builder_.add_note(describe(eventpipe::Ending::unanswered, endpoint_));
  importer_.finish(end_ns);
  cost_ns_ += meter_.take().cost_ns;
  account();
  return confirmed;
}

}  // namespace hotprobe::dotnet::live
