#include "cli/flags/sample_choice.h"

#include <algorithm>
#include <ctime>

#include "analysis/endpoints.h"
#include "analysis/excerpt.h"
#include "base/clock.h"
#include "base/messages.h"
#include "base/text.h"
#include "cli/flags/own_option.h"
#include "profile/own_code.h"
#include "profile/validate.h"

namespace hotprobe::cli {

using namespace profile;

namespace {

// A larger number of seconds is a date.
constexpr int64_t kFirstUnixS = 1'000'000'000;

struct Moment {
  int64_t ns = 0;
  bool from_start = true;
  int64_t unix_ns(int64_t start_ns) const { return from_start ? start_ns + ns : ns; }
};

Result<Moment> parse_moment(const std::string& text, int64_t unless_given_ns) {
  if (text.empty()) return Moment{unless_given_ns, false};
  std::optional<int64_t> seconds = parse_date(text);
  if (!seconds && parse_number<int64_t>(text) >= kFirstUnixS) seconds = parse_number<int64_t>(text);
  if (seconds) return Moment{std::clamp<int64_t>(*seconds, 0, kMaxQuantity / kSecond) * kSecond, false};
  if (const auto offset_ns = parse_duration(text)) return Moment{std::min(*offset_ns, kMaxQuantity - 1)};
  return fail_usage(
      "'{}' is not a time in a file; write 10s for ten seconds after its start, or 2026-03-01T14:00", text);
}

// A traceparent has it between its first two dashes.
Result<std::string> parse_trace_id(const std::string& text) {
  const std::string lower = to_lower(trim(text));
  const std::vector<std::string_view> parts = split(lower, '-');
  const std::string_view id = parts[parts.size() == 4 ? 1 : 0];
  const bool is_id = (parts.size() == 1 || parts.size() == 4) && (id.size() == 32 || id.size() == 16) &&
                     id.find_first_not_of("0123456789abcdef") == npos;
  if (!is_id && !text.empty())
    return fail_usage("'{}' is not a trace id, which has 32 hex digits, or a span id, which has 16", text);
  return std::string(id);
}

Failure no_such_endpoint(const files::Input& input, const std::string& pattern, bool has_endpoints) {
  if (!has_endpoints)
    return fail(
        "{} has no endpoints: only the samples of ASP.NET Core and of a PHP server know their request",
        input.name);
  return fail_with_fix(fmt::format("{} has no samples of the endpoint {}", input.name, pattern),
                       "hotprobe report --view endpoints lists those that it has");
}

}  // namespace

std::optional<int64_t> parse_date(const std::string& text) {
  for (const char* pattern :
       {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    tm date{.tm_isdst = -1};
    const char* rest = strptime(text.c_str(), pattern, &date);
    if (rest != nullptr && *rest == '\0') return mktime(&date);
    if (rest != nullptr && std::string_view(rest) == "Z") return timegm(&date);
  }
  return std::nullopt;
}

Result<std::optional<analysis::SlowRequests>> choose_slow_requests(const std::string& text) {
  if (text.empty()) return std::nullopt;
  HP_TRY(const int64_t least_ns, parse_duration(text));
  return analysis::SlowRequests(least_ns);
}

Result<> check_slow_requests(const analysis::SlowRequests& chosen, const std::string& text) {
  const std::optional<int64_t> longest_ns = chosen.longest_ns();
  if (!longest_ns)
    return fail_with_fix("the recording has no requests to choose from", "for .NET, record with -e requests");
  if (*longest_ns >= parse_duration(text).value_or(0)) return {};
  return fail("no request took {}; the longest took {}", text, format_duration(*longest_ns));
}

void SampleChoice::add_to(Command& command) {
  command.option("--endpoint", "PATTERN", endpoints, "Only these requests, such as /cart or 'POST /api/*'");
  command.option("--trace-id", "ID", trace_id, "Only the request with this trace id, traceparent or span id");
  command.option("--slower-than", "TIME", slower_than,
                 "Only the requests that took this long, such as 500ms");
  add_own_option(command, own);
  command.option(
      "--from", "TIME", range.from,
      "2026-03-01T14:00 or Unix seconds; 10s is after a file's start, and 2h before now on a server");
  command.option("--to", "TIME", range.to, "The same; by default all is read");
}

Result<> SampleChoice::read(const files::Input& input, std::optional<Event> needed,
                            const formats::ChunkHandler& handle) const {
  const bool crops = range.is_set() && !input.bytes;
  HP_TRY(const Moment from, parse_moment(crops ? range.from : "", 0));
  HP_TRY(const Moment to, parse_moment(crops ? range.to : "", INT64_MAX));
  HP_TRY(const std::string trace, parse_trace_id(trace_id));
  HP_TRY(auto slow, choose_slow_requests(slower_than));
  bool has_trace = trace.empty();
  std::optional<int64_t> start_ns;
  int64_t end_ns = 0;
  bool in_range = false, has_endpoints = false, matched = endpoints.empty(), owns = own.empty();
  const auto is_wanted = [&](const Labels& labels) {
    has_endpoints = has_endpoints || !analysis::endpoint_of(labels).empty();
    return std::ranges::any_of(
        endpoints, [&](const auto& pattern) { return analysis::endpoint_matches(pattern, labels); });
  };
  const auto handle_all = [&](std::vector<Recording> chunks) -> Result<> {
    for (Recording& chunk : chunks) HP_CHECK(handle(std::move(chunk)));
    return {};
  };
  HP_CHECK(files::read_input(input, needed, [&](Recording&& chunk) -> Result<> {
    if (!start_ns) start_ns = chunk.start_ns;
    end_ns = std::max(end_ns, chunk.end_ns);
    if (crops) {
      if (from.unix_ns(*start_ns) >= to.unix_ns(*start_ns)) return fail_usage("--from must be before --to");
      if (!chunk.samples.empty() && std::ranges::all_of(chunk.samples, [&](const Sample& sample) {
            return sample.thread == kNoThread && sample.time_ns <= *start_ns;
          }))
        return fail("the samples of {} have no times to choose by", input.name);
      if (!analysis::crop(chunk, from.unix_ns(*start_ns), to.unix_ns(*start_ns))) return {};
    }
    in_range = true;
    if (!endpoints.empty()) matched = analysis::keep_labelled(chunk, is_wanted) || matched;
    if (!trace.empty()) has_trace = analysis::keep_trace(chunk, trace) || has_trace;
    owns = claim_own_code(chunk.frames, own) || owns;
    return slow ? handle_all(slow->add(std::move(chunk))) : handle(std::move(chunk));
  }));
  if (slow) HP_CHECK(handle_all(slow->finish()));
  if (crops && !in_range) {
    return fail("{} has nothing in that range: it lasts {} from {}", input.name,
                format_duration(std::max<int64_t>(0, end_ns - start_ns.value_or(0))),
                format_time(start_ns.value_or(0)));
  }
  if (!matched) return no_such_endpoint(input, endpoints.front(), has_endpoints);
  if (slow) HP_CHECK(check_slow_requests(*slow, slower_than));
  if (!has_trace) {
    return fail_with_fix(fmt::format("{} has nothing of the trace {}", input.name, trace),
                         "a short request seldom gets a sample; record -e requests keeps each");
  }
  if (!owns)
    print_warning(fmt::format("no method, assembly or file of {} matches --own {}", input.name, own.front()));
  return {};
}

}  // namespace hotprobe::cli
