#include "watch/rule.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "analysis/causes.h"
#include "base/text.h"

namespace hotprobe::watch {
namespace {

using Kind = Rule::Kind;

constexpr size_t kMaxRules = 32;
constexpr size_t kMaxRuleBytes = 200;
constexpr std::string_view kDefaultRules = "cpu>90%,memory>90%,request>5s,gc>500ms,finding,crash,oom";

struct Form {
  std::string_view name;
  std::string_view example;
};
// In the order of Rule::Kind.
constexpr auto kForms = std::to_array<Form>({{"cpu", "'cpu>80%' of its limit, or 'cpu>1.5' cores"},
                                             {"memory", "'memory>90%' of its limit, or 'memory>500MB'"},
                                             {"request", "'request>2s'"},
                                             {"gc", "'gc>200ms'"},
                                             {"finding", "finding, or finding=deadlock"},
                                             {"method", "'method=Shop.Orders.*'"},
                                             {"signal", "signal"},
                                             {"exit", "exit"},
                                             {"crash", "crash"},
                                             {"oom", "oom"}});
constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"mem", "memory"}, {"rss", "memory"}, {"gc-pause", "gc"}, {"stack", "method"}, {"oom-kill", "oom"}});

std::optional<double> positive_number(std::string_view text) {
  double value = 0;
  text = trim(text);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() && value > 0 && value < 1e6
             ? std::optional(value)
             : std::nullopt;
}

bool has_unit(std::string_view value) {
  return !value.empty() && std::isalpha(static_cast<uint8_t>(value.back())) != 0;
}

// A bare number would be bytes or seconds where megabytes or milliseconds were meant.
bool read_level(std::string_view value, Rule& rule) {
  if (rule.kind <= Kind::memory && value.ends_with('%')) {
    rule.is_share = true;
    rule.level = positive_number(value.substr(0, value.size() - 1)).value_or(0) / 100;
    return rule.level > 0 && rule.level <= 1;
  }
  if (rule.kind == Kind::cpu) rule.level = positive_number(value).value_or(0);
  if (rule.kind == Kind::memory && has_unit(value))
    rule.level = static_cast<double>(parse_size(value).value_or(0));
  if (rule.kind > Kind::memory && has_unit(value))
    rule.level = static_cast<double>(parse_duration(value).value_or(0));
  return rule.level > 0;
}

Result<Rule> parse_rule(std::string_view text) {
  if (text.size() > kMaxRuleBytes) return fail_usage("a rule may have at most {} bytes", kMaxRuleBytes);
  const size_t sign = std::min(text.find_first_of("<>=:"), text.size());
  std::string name = to_lower(trim(text.substr(0, sign)));
  for (const auto& [synonym, word] : kSynonyms) {
    if (name == synonym) name = word;
  }
  const auto* form = std::ranges::find(kForms, name, &Form::name);
  if (form == kForms.end()) {
    return fail_usage(
        "'{}' is not a rule; write, for example, 'cpu>80%', 'memory>500MB', 'request>2s', 'gc>200ms', "
        "finding, "
        "'method=Shop.Orders.*', signal, exit, crash or oom",
        text);
  }
  Rule rule{.kind = static_cast<Kind>(form - kForms.begin()), .text = std::string(text)};
  const bool has_value = sign < text.size();
  const std::string_view value =
      trim(text.substr(has_value ? sign + (text.substr(sign).starts_with(">=") ? 2 : 1) : sign));
  bool is_valid = !has_value;
  if (rule.kind <= Kind::gc) is_valid = has_value && text[sign] != '<' && read_level(value, rule);
  if (rule.kind == Kind::method || (rule.kind == Kind::finding && has_value)) {
    rule.pattern = rule.kind == Kind::method ? std::string(value) : to_lower(value);
    is_valid = !value.empty() && (text[sign] == '=' || text[sign] == ':');
  }
  if (!is_valid) {
    return fail_usage(
        "the rule '{}' does not parse; write {}{}", text, form->example,
        has_value || rule.kind > Kind::gc ? "" : " (in quotes, since a shell takes > for itself)");
  }
  if (const auto kinds = analysis::finding_kinds();
      rule.kind == Kind::finding && has_value && std::ranges::count(kinds, rule.pattern) == 0)
    return fail_usage("'{}' is not a kind of finding; write finding=deadlock, or another of {}", value,
                      fmt::join(kinds, ", "));
  return rule;
}

}  // namespace

std::string_view Rule::name() const {
  return kForms[std::to_underlying(kind)].name;
}

Result<std::vector<Rule>> parse_rules(std::string_view list) {
  std::vector<Rule> rules;
  while (!list.empty() && rules.size() <= kMaxRules) {
    const std::string_view text = trim(take_until(list, ','));
    if (to_lower(text) == "default") {
      HP_TRY(std::vector<Rule> defaults, parse_rules(kDefaultRules));
      for (Rule& rule : defaults) {
        rule.is_default = true;
        rules.push_back(std::move(rule));
      }
    } else if (!text.empty()) {
      HP_TRY(rules.emplace_back(), parse_rule(text));
    }
  }
  if (rules.size() > kMaxRules) return fail_usage("there may be at most {} rules", kMaxRules);
  return rules;
}

void prepare_options(std::span<const Rule> rules, runtime::Options& options) {
  if (rules.empty()) return;
  options.vitals = std::max(options.vitals, runtime::Vitals::levels);
  options.longest_wait_ns = std::min(options.longest_wait_ns, 500 * kMillisecond);
  for (const Rule& rule : rules) {
    options.is_thorough = options.is_thorough || rule.kind == Kind::request || rule.kind == Kind::finding ||
                          rule.kind == Kind::memory;
    // Timing each request costs the target more than all the rest.
    if (rule.kind == Kind::request && !rule.is_default)
      options.events.requests = options.takes_what_works = true;
    const auto awaits = [&](std::string_view kind) {
      return rule.kind == Kind::finding && rule.pattern == kind;
    };
    if ((rule.kind == Kind::gc && !rule.is_default) || awaits(analysis::kind::kGrowingHeap) ||
        awaits(analysis::kind::kLargeAllocations))
      options.events.gc = options.takes_what_works = true;
    if (awaits(analysis::kind::kGrowingHeap) || awaits(analysis::kind::kNativeLeak))
      options.vitals = runtime::Vitals::split;
  }
}

}  // namespace hotprobe::watch
