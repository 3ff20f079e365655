#include "dotnet/counters/decoder.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "dotnet/counters/number.h"

namespace hotprobe::dotnet::counters {
namespace {

// A target chooses its names, so what we remember of them is bounded.
constexpr size_t kMaxRemembered = 2000;
constexpr size_t kMaxProblems = 50;
constexpr size_t kMaxListed = 40;
constexpr size_t kMaxQuantiles = 16;
constexpr size_t kLongestText = 1024;
constexpr size_t kLongestQuote = 40;

std::string text_of(const nettrace::Value& payload, std::string_view field) {
  return valid_utf8(payload.text(field).substr(0, kLongestText));
}

// Up to .NET 10 the runtime declares these as counters, although they go down too.
bool is_level(std::string_view meter, std::string_view instrument) {
  return meter == kRuntimeSource &&
         (instrument == "dotnet.thread_pool.queue.length" || instrument == "dotnet.thread_pool.thread.count");
}

void remember(std::set<std::string>& names, std::string name) {
  if (names.size() < kMaxRemembered) names.insert(std::move(name));
}

std::string list(const std::set<std::string>& names) {
  std::string text;
  size_t listed = 0;
  for (const std::string& name : names) {
    if (++listed > kMaxListed) return text + ", …";
    text.append(text.empty() ? "" : ", ") += name;
  }
  return text;
}

}  // namespace

std::optional<size_t> Decoder::index_of(std::string_view source) const {
  const auto found = std::ranges::find_if(
      query_.sources, [lower = to_lower(source)](const Source& own) { return to_lower(own.name) == lower; });
  if (found == query_.sources.end()) return std::nullopt;
  return found - query_.sources.begin();
}

void Decoder::on_event(const nettrace::Event& event) {
  const bool of_meter = event.type->provider == kMetricsProvider;
  const auto source = event.type->name == "EventCounters" ? index_of(event.type->provider) : std::nullopt;
  if (!of_meter && !source) return;
  const auto payload = nettrace::decode_payload(event);
  if (!payload) return report(fmt::format("an event of {} is malformed", event.type->provider));
  const int64_t time_ns = info_.start_unix_ns + info_.ns_since_start(event.ticks);
  if (source) return add_event_counter(*source, *payload, time_ns);
  add_meter_event(event.type->name, *payload, time_ns);
}

void Decoder::on_loss(int64_t /*ticks*/, uint64_t /*count*/) {
  report("the runtime dropped events, so some values are missing");
}

void Decoder::add_event_counter(size_t source, const nettrace::Value& payload, int64_t time_ns) {
  Reading reading{.time_ns = time_ns,
                  .name = text_of(payload, "Name"),
                  .title = text_of(payload, "DisplayName"),
                  .unit = text_of(payload, "DisplayUnits"),
                  .is_rate = payload.text("CounterType") == "Sum",
                  .interval_seconds = static_cast<double>(query_.interval_seconds)};
  remember(states_[source].offered, reading.name);
  if (states_[source].has_meter && query_.sources[source].counters.empty()) return;

  // Its metadata reads "key:value,key:value".
  const std::string metadata = text_of(payload, "Metadata");
  for (std::string_view rest = metadata; !rest.empty();) {
    std::string_view value = take_until(rest, ',');
    const std::string_view key = take_until(value, ':');
    reading.tags += fmt::format("{}{}={}", reading.tags.empty() ? "" : ",", key, value);
  }
  // A source has one timer for all its listeners, and the shortest interval wins.
  std::string_view series = payload.text("Series");
  take_until(series, '=');
  if (const auto ms = parse_number<int>(series); ms > 0 && ms != query_.interval_seconds * 1000) {
    reading.interval_seconds = *ms / 1000.0;
    report(fmt::format("{} reports every {:g} s, because another tool has asked for that",
                       query_.sources[source].name, reading.interval_seconds));
  }
  const auto value = payload.number(reading.is_rate ? "Increment" : "Mean");
  if (value && std::isfinite(*value)) return add(source, std::move(reading), *value);
  report_unreadable(source, reading.name, value ? fmt::format("{}", *value) : "");
}

void Decoder::add_meter_event(std::string_view event, const nettrace::Value& payload, int64_t time_ns) {
  if (!payload.text("instrumentName").empty()) {
    const std::string meter = text_of(payload, "meterName");
    remember(meters_, meter);
    const auto source = index_of(meter);
    if (!source || query_.sources[*source].event_counters_only || meters_refused_) return;
    if (payload.text("sessionId") != query_.session || meter != query_.sources[*source].name) return;
    states_[*source].has_meter = true;
    remember(states_[*source].offered, text_of(payload, "instrumentName"));
    return add_meter_value(event, payload, *source, time_ns);
  }
  add_meter_problem(event, payload);
}

void Decoder::add_meter_value(std::string_view event, const nettrace::Value& payload, size_t source,
                              int64_t time_ns) {
  Reading reading{.time_ns = time_ns,
                  .name = text_of(payload, "instrumentName"),
                  .unit = text_of(payload, "unit"),
                  .tags = text_of(payload, "tags"),
                  .interval_seconds = static_cast<double>(query_.interval_seconds)};
  const bool is_up_down = event == "UpDownCounterRateValuePublished";
  const bool is_sum = is_up_down || event == "CounterRateValuePublished";
  if (payload.text("instrumentType").starts_with("UpDownCounter")) {
    remember(states_[source].relative, reading.name);
  } else if (event == "GaugeValuePublished") {
    add_text(source, std::move(reading), payload.text("lastValue"));
  } else if (is_sum && payload.find("value") != nullptr &&
             (is_up_down || is_level(query_.sources[source].name, reading.name))) {
    reading.is_relative = states_[source].relative.contains(reading.name);
    add_text(source, std::move(reading), payload.text("value"));
  } else if (is_sum) {
    reading.is_rate = true;
    reading.total = parse_in_any_culture(payload.text("value"));
    add_text(source, std::move(reading), payload.text("rate"));
  } else if (event == "HistogramValuePublished") {
    add_quantiles(source, reading, payload.text("quantiles"));
  }
}

void Decoder::add_quantiles(size_t source, const Reading& reading, std::string_view quantiles) {
  for (size_t i = 0; i < kMaxQuantiles && !quantiles.empty(); ++i) {
    const std::string_view pair = take_until(quantiles, ';');
    std::string_view value = pair;
    const auto quantile = parse_in_any_culture(take_until(value, '='));
    if (!quantile) {
      report_unreadable(source, reading.name, pair);
      continue;
    }
    Reading point = reading;
    point.tags += fmt::format("{}Percentile={:g}", point.tags.empty() ? "" : ",", *quantile * 100);
    add_text(source, std::move(point), value);
  }
}

void Decoder::add_meter_problem(std::string_view event, const nettrace::Value& payload) {
  if (event == "MultipleSessionsNotSupportedError" && payload.text("runningSessionId") != query_.session) {
    meters_refused_ = true;
    report("another tool is reading this process's meters, and only one can; EventCounters still work");
  } else if (event == "MultipleSessionsConfiguredIncorrectlyError" &&
             payload.text("clientId") == query_.client) {
    meters_refused_ = true;
    report(
        fmt::format("another tool is reading this process's meters; to share them, add --refresh-interval {} "
                    "--maxTimeSeries {} --maxHistograms {}",
                    text_of(payload, "expectedRefreshInterval"), text_of(payload, "expectedMaxTimeSeries"),
                    text_of(payload, "expectedMaxHistograms")));
  }
  if (meters_refused_) {
    for (SourceState& state : states_) state.has_meter = false;
  }
  if (payload.text("sessionId") != query_.session) return;
  if (event == "TimeSeriesLimitReached") {
    report(fmt::format("there are more than {} time series, and the rest are left out; raise --maxTimeSeries",
                       query_.most_time_series));
  } else if (event == "HistogramLimitReached") {
    report(fmt::format("there are more than {} histograms, and the rest are left out; raise --maxHistograms",
                       query_.most_histograms));
  } else if (event == "Error" || event == "ObservableInstrumentCallbackError") {
    std::string_view message = payload.text("errorMessage").substr(0, kLongestText);
    report(fmt::format("{}: {}", event == "Error" ? "the meters failed" : "an instrument's callback threw",
                       valid_utf8(trim(take_until(message, '\n')))));
  }
}

// Meters send numbers as text, which is empty where there is no value yet. Some runtimes, such as 8.0.0,
// write it in the app's culture.
void Decoder::add_text(size_t source, Reading reading, std::string_view text) {
  if (text.empty()) return;
  if (const auto value = parse_in_any_culture(text)) return add(source, std::move(reading), *value);
  report_unreadable(source, reading.name, text);
}

void Decoder::report_unreadable(size_t source, const std::string& name, std::string_view text) {
  std::set<std::string>& unreadable = states_[source].unreadable;
  if (!query_.sources[source].wants(name) || unreadable.contains(to_lower(name))) return;
  remember(unreadable, to_lower(name));
  report(fmt::format("{}[{}] gave '{}', which is not a finite number; such values are left out",
                     query_.sources[source].name, name, valid_utf8(text.substr(0, kLongestQuote))));
}

void Decoder::add(size_t source, Reading reading, double value) {
  if (!query_.sources[source].wants(reading.name)) return;
  remember(states_[source].given, to_lower(reading.name));
  reading.source = query_.sources[source].name;
  if (reading.title.empty()) reading.title = reading.name;
  reading.value = value;
  readings_.push_back(std::move(reading));
}

void Decoder::report(std::string problem) {
  if (reported_.size() < kMaxProblems && reported_.insert(problem).second)
    problems_.push_back(std::move(problem));
}

bool Decoder::found_any() const {
  for (size_t i = 0; i < states_.size(); ++i) {
    const auto wanted = [&](const std::string& name) { return query_.sources[i].wants(name); };
    if (std::ranges::any_of(states_[i].offered, wanted)) return true;
  }
  return false;
}

std::string Decoder::explain_absence(const Source& source) const {
  if (source.name == kRuntimeSource) {
    return "System.Runtime is silent: the app was built or started without EventSource support (trimmed, "
           "Native AOT, or EventSource.IsSupported=false), its native host has not run managed code yet, or "
           "it is suspended or hung";
  }
  std::string text = fmt::format(
      "{} is silent: the process has not created an EventSource with counters{} of exactly that name",
      source.name, source.event_counters_only || meters_refused_ ? "" : " or a Meter");
  if (meters_refused_ && !source.event_counters_only) text += ", and another tool has its meters";
  if (!meters_.empty() && !meters_refused_) text += "; its meters are " + list(meters_);
  return text;
}

std::vector<std::string> Decoder::explain_silence() const {
  std::vector<std::string> reasons;
  for (size_t i = 0; i < states_.size(); ++i) {
    const Source& source = query_.sources[i];
    const SourceState& state = states_[i];
    if (state.offered.empty()) {
      reasons.push_back(explain_absence(source));
      continue;
    }
    for (const std::string& name : state.unreadable) {
      if (!state.given.contains(name))
        reasons.push_back(fmt::format("{}[{}] has given no finite number", source.name, name));
    }
    if (source.counters.empty() && state.given.empty() && state.unreadable.empty()) {
      reasons.push_back(fmt::format("{} is silent: nothing has been recorded in its instruments ({})",
                                    source.name, list(state.offered)));
    }
    for (const std::string& counter : source.counters) {
      if (state.given.contains(to_lower(counter)) || state.unreadable.contains(to_lower(counter))) continue;
      reasons.push_back(
          state.offered.contains(counter)
              ? fmt::format("{}[{}] is silent: nothing has been recorded in it", source.name, counter)
              : fmt::format("{} has no counter {}; it has {}", source.name, counter, list(state.offered)));
    }
  }
  return reasons;
}

}  // namespace hotprobe::dotnet::counters
