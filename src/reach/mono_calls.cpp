#include "reach/mono_calls.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/messages.h"
#include "base/text.h"
#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/events/survey.h"
#include "dotnet/import/trace_file.h"
#include "dotnet/mono/call_tracer.h"
#include "dotnet/mono/callspec.h"
#include "dotnet/nettrace/reader.h"
#include "dotnet/providers/mono_requests.h"

namespace hotprobe::reach {
namespace {

namespace eventpipe = dotnet::eventpipe;
namespace mono = dotnet::mono;
namespace nettrace = dotnet::nettrace;

constexpr uint32_t kBufferMb = 64;  // about a million events, in a phone's memory
constexpr uint32_t kRundownBufferMb = 16;
constexpr int64_t kLeaseNs = 60 * kSecond;  // printing can wait for a pager
constexpr int64_t kIdleNs = 20 * kMillisecond;
constexpr int64_t kLatencyNs = kSecond;  // by then the runtime has sent an event
constexpr std::string_view kAnyCallspec = "YourApp";

const mono::Profile& calls_profile() {
  return *mono::find_profile("mono-calls");
}

std::string setting_for(std::string_view callspec) {
  return "MONO_DIAGNOSTICS=" + mono::diagnostics_value(calls_profile().keywords, callspec);
}

// Cart, Cart.Total and Cart::Total all find Shop.Cart.Total.
bool selects(const php::trace::Filter& filter, const profile::Frame& frame) {
  const std::string_view whole = frame.class_name;
  const std::string_view bare = whole.substr(0, whole.find('<'));
  const std::string_view last = bare.substr(bare.rfind('.') + 1);
  return filter.selects_call(whole, frame.function) || filter.selects_call(last, frame.function) ||
         filter.selects_call("", frame.name()) ||
         filter.selects_call("", fmt::format("{}.{}", last, frame.function));
}

mono::CallOptions call_options(const php::trace::Options& options) {
  return {.selects = [&options](const profile::Frame& frame) { return selects(options.filter, frame); },
          .max_depth = static_cast<uint32_t>(options.max_depth),
          .with_messages = options.with_values};
}

class Surveyor : public nettrace::Handler {
 public:
  explicit Surveyor(mono::CallTracer& tracer) : tracer_(tracer) {}
  void on_start(const nettrace::TraceInfo& info) override { start_ns = info.start_unix_ns; }
  void on_event(const nettrace::Event& event) override { tracer_.survey(event); }
  int64_t start_ns = 0;

 private:
  mono::CallTracer& tracer_;
};

class Feeder : public nettrace::Handler {
 public:
  Feeder(mono::CallTracer& tracer, int64_t start_ns, bool live)
      : tracer_(tracer), start_ns_(start_ns), live_(live) {}

  void on_start(const nettrace::TraceInfo& info) override { tracer_.on_start(info_ = info); }
  void on_loss(int64_t ticks, uint64_t count) override { tracer_.on_loss(ticks, count); }
  void on_event(const nettrace::Event& event) override {
    if (live_) {
      tracer_.survey(event);
    } else if (stop_requested()) {
      return;
    }
    tracer_.on_event(event, dotnet::events::event_time_ns(info_, start_ns_, event.ticks));
  }

 private:
  mono::CallTracer& tracer_;
  nettrace::TraceInfo info_;
  int64_t start_ns_;
  bool live_;
};

class MonoCalls : public CallSource {
 public:
  MonoCalls(mono::CallOptions options, profile::CallNames& names, profile::CallSink& sink)
      : tracer_(std::move(options), names, sink) {}

  std::vector<std::string> take_notes() override { return std::exchange(notes_, {}); }
  std::string partial_reason() const override { return partial_reason_; }
  std::string advice_on_drops() const override {
    return "the runtime dropped events, and no call is followed across such a gap; a narrower callspec helps";
  }
  std::string why_no_calls() const override { return "no call matched"; }

 protected:
  mono::CallTracer& tracer() { return tracer_; }
  const mono::CallTracer& tracer() const { return tracer_; }

  void finish(std::string partial_reason) {
    tracer_.finish();
    std::ranges::move(tracer_.notes(), std::back_inserter(notes_));
    partial_reason_ = std::move(partial_reason);
  }

 private:
  mono::CallTracer tracer_;
  std::vector<std::string> notes_;
  std::string partial_reason_;
};

class FileCalls : public MonoCalls {
 public:
  using MonoCalls::MonoCalls;

  Result<> open(const std::string& path) {
    fd_ = Fd(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd_) return fail_errno("cannot open it");
    HP_TRY(file_, dotnet::import::TraceFile::open(fd_.get(), ""));
    Surveyor surveyor(tracer());
    HP_CHECK(file_->read(surveyor));
    start_ns_ = surveyor.start_ns;
    if (tracer().saw_calls()) return {};
    return fail_with_fix(
        "it has no method enter and leave events",
        fmt::format("hotprobe collect --profile mono-calls records them from a MonoVM app that "
                    "started with {}; hotprobe report shows what it has",
                    setting_for(kAnyCallspec)));
  }

  bool run_briefly() override {
    Feeder feeder(tracer(), start_ns_, false);
    end_ = file_->read(feeder);
    return false;
  }

  Result<> stop(bool /*drain*/) override {
    finish(stop_requested() ? "reading was interrupted"
                            : end_.value_or(dotnet::import::TraceEnd{}).partial_reason);
    HP_CHECK(end_);
    return {};
  }

  std::optional<int64_t> start_ns() const override { return start_ns_; }

 private:
  Fd fd_;
  std::optional<dotnet::import::TraceFile> file_;
  int64_t start_ns_ = 0;
  Result<dotnet::import::TraceEnd> end_;
};

class LiveCalls : public MonoCalls {
 public:
  LiveCalls(Connection target, eventpipe::Session session, std::string setting, mono::CallOptions options,
            profile::CallNames& names, profile::CallSink& sink)
      : MonoCalls(std::move(options), names, sink),
        target_(std::move(target)),
        session_(std::move(session)),
        setting_(std::move(setting)) {}

  // The calls carry only ids. Our session names the methods that are compiled from its start on, and the
  // rundown of a second one names the others.
  Result<> begin() {
    HP_CHECK(target_.resume());
    if (!target_.resumes) return {};
    HP_TRY(const eventpipe::SafeRundown safe, eventpipe::safe_rundown(*target_.endpoint));
    const dotnet::ipc::TracingRequest request{
        .buffer_mb = kRundownBufferMb,
        .rundown = true,
        .rundown_keywords = safe.keywords,
        .providers = {{.name = std::string(dotnet::events::kRuntimeProvider),
                       .keywords = dotnet::events::kLoaderKeyword}}};
    HP_TRY(auto rundown, eventpipe::Session::start(*target_.endpoint, request, answer_deadline()));
    Surveyor surveyor(tracer());
    nettrace::Reader reader(surveyor);
    HP_CHECK(rundown.drain([&](std::string_view bytes) {
      session_.stream().renew();
      return reader.push(bytes);
    }));
    const mono::MethodTable& methods = tracer().methods();
    if (methods.is_mono() || methods.runtime_major() == 0) return {};
    return fail_with_fix(target_.endpoint->name() + " is CoreCLR, which has no events for single calls",
                         "hotprobe record samples it; an Android app gets MonoVM with UseMonoRuntime=true");
  }

  bool run_briefly() override {
    if (const std::string bytes = session_.read(); !bytes.empty()) {
      status_ = reader_.push(bytes);
      last_bytes_ns_ = unix_ns();
    } else {
      if (unix_ns() - last_bytes_ns_ > kLatencyNs) tracer().reach(unix_ns() - kLatencyNs);
      sleep_ns(kIdleNs);
    }
    return status_ && !session_.stream().ended();
  }

  Result<> stop(bool drain) override {
    std::string reason;
    if (status_) {
      const Result<eventpipe::Ending> ending =
          session_.drain([&](std::string_view bytes) { return drain ? reader_.push(bytes) : Result<>(); });
      if (!ending) status_ = Failure(ending.error());
      if (ending && !reader_.finished()) reason = eventpipe::describe(*ending, *target_.endpoint);
    }
    finish(status_ ? reason : "the runtime's stream is damaged");
    return status_;
  }

  std::optional<int64_t> start_ns() const override { return start_ns_; }

  std::string why_no_calls() const override {
    if (tracer().saw_calls()) return MonoCalls::why_no_calls();
    const std::string hazard = mono::callspec_hazard(target_.info.major());
    return fmt::format(
        "{}; the app must have started with {}, and code compiled ahead of time is not traced{}{}",
        tracer().saw_provider() ? "no method that the app's callspec selects was called"
                                : "MonoVM's profiler sent nothing, so it is off or the app was idle",
        setting_, hazard.empty() ? "" : "; but ", hazard);
  }

 private:
  Connection target_;
  eventpipe::Session session_;
  std::string setting_;
  int64_t start_ns_ = unix_ns();  // a phone's own clock can be anywhere
  int64_t last_bytes_ns_ = start_ns_;
  Feeder feeder_{tracer(), start_ns_, true};
  nettrace::Reader reader_{feeder_};
  Result<> status_;
};

}  // namespace

bool names_trace_file(const std::string& target) {
  if (target.empty() || parse_number<uint64_t>(target) || to_lower(target) == "all") return false;
  struct stat status{};
  return target == "-" || to_lower(target).contains(".nettrace") ||
         (stat(target.c_str(), &status) == 0 && !S_ISDIR(status.st_mode));
}

Result<std::string> setting_for_callspec(std::string_view typed) {
  HP_TRY(const mono::Callspec callspec, mono::parse_callspec(typed));
  for (const std::string& warning : callspec.warnings) print_warning(warning);
  return setting_for(callspec.text);
}

Result<std::unique_ptr<CallSource>> open_call_file(const std::string& path,
                                                   const php::trace::Options& options,
                                                   profile::CallNames& names, profile::CallSink& sink) {
  mono::CallOptions calls = call_options(options);
  calls.process.command = valid_utf8(base_name(path));
  auto source = std::make_unique<FileCalls>(std::move(calls), names, sink);
  if (auto opened = source->open(path); !opened) return wrap(std::move(opened).error(), path);
  return source;
}

Result<std::unique_ptr<CallSource>> start_mono_calls(Connection target, const std::string& setting,
                                                     const php::trace::Options& options,
                                                     profile::CallNames& names, profile::CallSink& sink) {
  if (!setting.empty()) {
    print_notice("The app must have started with " + setting);
    if (const std::string hazard = mono::callspec_hazard(target.info.major()); !hazard.empty())
      print_warning(hazard);
  }
  const dotnet::ipc::TracingRequest request{.buffer_mb = kBufferMb,
                                            .providers = dotnet::providers::providers_of(calls_profile())};
  HP_TRY(auto session,
         eventpipe::Session::start(*target.endpoint, request, answer_deadline(), {.lease_ns = kLeaseNs}));
  mono::CallOptions calls = call_options(options);
  calls.runtime_major = target.info.major();
  calls.process = {.command = target.info.command_line, .version = target.info.version};
  auto source = std::make_unique<LiveCalls>(std::move(target), std::move(session),
                                            setting.empty() ? setting_for(kAnyCallspec) : setting,
                                            std::move(calls), names, sink);
  HP_CHECK(source->begin());
  return source;
}

}  // namespace hotprobe::reach
