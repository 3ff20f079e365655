#include "reach/counters.h"

#include "base/messages.h"
#include "base/text.h"
#include "dotnet/counters/decoder.h"
#include "dotnet/counters/warm_up.h"
#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/nettrace/reader.h"
#include "reach/connection.h"

namespace hotprobe::reach {
namespace {

namespace counters = dotnet::counters;
namespace eventpipe = dotnet::eventpipe;
namespace nettrace = dotnet::nettrace;

constexpr uint32_t kCounterBufferMb = 10;
// Both come on top of two intervals, because a rate needs two looks.
constexpr int64_t kExplainAfterNs = 3 * kSecond;
constexpr int64_t kGiveUpAfterNs = 10 * kSecond;

class Monitor {
 public:
  Monitor(const counters::Query& query, RunLength length, const Listener<CountersRequest>& answer)
      : decoder_(query),
        intervals_ns_(2 * kSecond * query.interval_seconds),
        length_(length),
        answer_(answer) {
    length_.begin();
  }

  Result<eventpipe::Ending> run(eventpipe::Session& session) {
    auto ending =
        session.run([&](std::string_view bytes) { return reader_.push(bytes); }, [&] { return !carry_on(); });
    pass_on();
    if (!shown_) return Failure(shown_.error());
    return ending;
  }

  // Warns of what stayed silent, and fails if that is everything.
  Result<> conclude() {
    const bool too_short = length_.elapsed_ns() < intervals_ns_;
    if (readings_ > 0) {
      if (!explained_ && !too_short) explain();
      return {};
    }
    std::string reasons;
    for (const std::string& reason : decoder_.explain_silence())
      reasons += (reasons.empty() ? "" : ". ") + reason;
    return fail("no counter gave a value in {}: {}", format_duration(length_.elapsed_ns()),
                too_short ? "the first can take two refresh intervals" : reasons);
  }

 private:
  bool carry_on() {
    pass_on();
    const int64_t overdue_ns = length_.elapsed_ns() - intervals_ns_;
    if (!explained_ && overdue_ns > kExplainAfterNs && (length_.is_timed() || decoder_.found_any()))
      explain();
    const bool hopeless = !length_.is_timed() && overdue_ns > kGiveUpAfterNs && !decoder_.found_any();
    return shown_ && !hopeless && !length_.is_over() && answer_.wants_more();
  }

  void pass_on() {
    for (const std::string& problem : decoder_.take_problems()) warn(problem);
    const std::vector<counters::Reading> readings = decoder_.take_readings();
    readings_ += readings.size();
    if (shown_ && !readings.empty()) shown_ = answer_(readings);
  }

  void warn(const std::string& text) {
    if (shown_) shown_ = answer_(CountersRequest::Problem{text});
  }

  void explain() {
    explained_ = true;
    for (const std::string& reason : decoder_.explain_silence()) warn(reason);
  }

  counters::Decoder decoder_;
  nettrace::Reader reader_{decoder_};
  int64_t intervals_ns_;
  RunLength length_;
  const Listener<CountersRequest>& answer_;
  Result<> shown_;
  size_t readings_ = 0;
  bool explained_ = false;
};

}  // namespace

Result<> serve(const Target& target, const CountersRequest& request,
               const Listener<CountersRequest>& answer) {
  HP_TRY(const Connection runtime, connect(target));
  counters::Query query = request.query;
  query.address(runtime.info.major());
  HP_TRY(const uint32_t buffer_mb,
         eventpipe::choose_buffer_mb(*runtime.endpoint, {kCounterBufferMb, 1, request.force}));
  HP_CHECK(counters::warm_up(runtime.peer(), query.providers(), request.force, stop_requested));
  HP_TRY(auto session,
         eventpipe::Session::start(
             *runtime.endpoint, {.buffer_mb = buffer_mb, .providers = query.providers()}, answer_deadline()));
  HP_CHECK(runtime.resume());
  print_notice(fmt::format("Reading the counters of {}{}; Ctrl-C stops.", runtime.description,
                           request.length.describe()));
  HP_CHECK(answer(Reached{runtime.description}));

  Monitor monitor(query, request.length, answer);
  const Result<eventpipe::Ending> ending = monitor.run(session);
  Result<> concluded = ending ? monitor.conclude() : Failure(ending.error());
  const bool exited = runtime.report_command(ending == eventpipe::Ending::runtime_ended);
  if (ending && *ending != eventpipe::Ending::stopped && !exited)
    print_warning("the counters ended early: " + describe(*ending, *runtime.endpoint));
  return concluded;
}

}  // namespace hotprobe::reach
