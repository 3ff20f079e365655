#include "server/parameters.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "profile/labels.h"
#include "profile/trace_id.h"
#include "server/limits.h"

namespace hotprobe::server {
namespace {

constexpr std::array kShortLabels{"namespace", "pod", "container", "node", "version", "runtime"};

std::string shown(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, 64)), text.size() > 64 ? "..." : "");
}

Outcome<> check_service(std::string_view name) {
  if (name.size() > kMaxServiceBytes)
    return past_limit(422, "label-size", "the service's name is past the limit of {} bytes",
                      kMaxServiceBytes);
  if (valid_utf8(name) != name) return reject(400, "the service's name is not UTF-8");
  return {};
}

std::optional<int64_t> parse_time(std::string_view text, int64_t now_s) {
  if (text == "now") return now_s;
  if (text.starts_with("now-")) text.remove_prefix(3);
  if (text.starts_with('-')) {
    const Result<int64_t> ago_ns = parse_duration(text.substr(1));
    return ago_ns ? std::optional(std::max<int64_t>(0, now_s - *ago_ns / kSecond)) : std::nullopt;
  }
  const auto seconds = parse_number<int64_t>(take_until(text, '.'));
  return text.find_first_not_of("0123456789") == std::string_view::npos ? seconds : std::nullopt;
}

Outcome<> accept_label(std::string_view name, std::string_view value) {
  const Result<> valid = profile::check_label(name, value);
  if (valid) return {};
  if (profile::label_fits(name, value)) return reject(400, "{}", valid.error().message);
  return past_limit(422, "label-size", "{}", valid.error().message);
}

}  // namespace

std::vector<std::string> Parameters::take(std::string_view name) {
  std::vector<std::string> values;
  for (auto& [key, value] : fields_) {
    if (key == name) values.push_back(std::move(value));
  }
  std::erase_if(fields_, [&](const auto& field) { return field.first == name; });
  return values;
}

Outcome<std::optional<std::string>> Parameters::text(std::string_view name) {
  const std::vector<std::string> values = take(name);
  if (values.size() > 1) return reject(400, "the parameter {} is given more than once", name);
  if (values.empty() || values.front().empty()) return std::nullopt;
  return values.front();
}

Outcome<std::string> Parameters::choice(std::string_view name,
                                        std::initializer_list<std::string_view> choices) {
  HP_OBTAIN(const auto given, text(name));
  std::string value = to_lower(given.value_or(std::string(*choices.begin())));
  if (std::ranges::count(choices, value) > 0) return value;
  return reject(400, "{} is not a {}; use one of {}", shown(*given), name, fmt::join(choices, ", "));
}

Outcome<std::optional<int64_t>> Parameters::time(std::string_view name) {
  HP_OBTAIN(const auto given, text(name));
  if (!given) return std::nullopt;
  if (const auto time_s = parse_time(*given, now_s_)) return time_s;
  return reject(400, "{} is not a time for '{}'; use Unix seconds, now, or one such as -1h", shown(*given),
                name);
}

Outcome<std::optional<profile::Event>> Parameters::event() {
  HP_OBTAIN(const auto given, text("event"));
  if (!given) return std::nullopt;
  if (const auto known = profile::parse_event(*given)) return known;
  return reject(400, "{} is not an event; use cpu, wall, alloc, lock or exception", shown(*given));
}

Outcome<std::optional<uint64_t>> Parameters::trace() {
  HP_OBTAIN(const auto given, text("trace_id"));
  if (!given) return std::nullopt;
  if (const auto number = profile::parse_trace_number(*given)) return number;
  return reject(400, "{} is not a trace id; give its 32 or 16 hex digits, a traceparent, or Datadog's number",
                shown(*given));
}

Outcome<std::string> Parameters::service() {
  HP_OBTAIN(const auto name, text("service"));
  if (!name) return reject(400, "name a service with the parameter service=NAME");
  HP_REQUIRE(check_service(*name));
  return *name;
}

Outcome<profile::Labels> Parameters::labels(const std::string& prefix) {
  std::vector<std::string> pairs = take(prefix + "label");
  for (const char* name : kShortLabels) {
    for (const std::string& value : take(prefix + name)) pairs.push_back(fmt::format("{}={}", name, value));
  }
  if (pairs.size() > kMaxLabels)
    return past_limit(422, "labels", "{} labels are past the limit of {}", pairs.size(), kMaxLabels);
  profile::Labels labels;
  for (std::string_view value : pairs) {
    if (!value.contains('=')) return reject(400, "the label {} is not NAME=VALUE", shown(value));
    const std::string name(take_until(value, '='));
    HP_REQUIRE(accept_label(name, value));
    if (labels.try_emplace(name, value).first->second != value)
      return reject(400, "the label {} has two values", shown(name));
  }
  return labels;
}

Outcome<Selector> Parameters::with_range(Selector selector, const std::string& prefix) {
  HP_OBTAIN(const auto from_s, time(prefix + "from"));
  HP_OBTAIN(const auto to_s, time(prefix + "to"));
  selector.from_s = from_s.value_or(selector.from_s);
  selector.to_s = std::min(to_s.value_or(selector.to_s), kEndOfTimeS);
  if (selector.from_s > kEndOfTimeS) return reject(400, "'{}from' is too large for Unix seconds", prefix);
  if (selector.from_s > selector.to_s) return reject(400, "'{0}from' is after '{0}to'", prefix);
  return selector;
}

Outcome<Selector> Parameters::selector(bool needs_service) {
  Selector selector{.to_s = kEndOfTimeS};
  if (needs_service) {
    HP_OBTAIN(selector.service, service());
  }
  HP_OBTAIN(selector.labels, labels());
  return with_range(std::move(selector), "");
}

Outcome<Selector> Parameters::base_selector(const Selector& after) {
  Selector base = after;
  HP_OBTAIN(const auto name, text("base_service"));
  if (name) base.service = name;
  HP_REQUIRE(check_service(base.service.value_or("")));
  HP_OBTAIN(const profile::Labels changed, labels("base_"));
  for (const auto& [key, value] : changed) base.labels[key] = value;
  return with_range(std::move(base), "base_");
}

Outcome<> Parameters::finish() const {
  if (fields_.empty()) return {};
  return reject(400, "{} is not a parameter of this route; a label is written label=NAME=VALUE",
                shown(fields_.front().first));
}

}  // namespace hotprobe::server
