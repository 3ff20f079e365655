#include "views/why_view.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "analysis/causes.h"
#include "base/clock.h"
#include "base/text.h"
#include "views/finding_json.h"
#include "views/resident_view.h"
#include "views/tables.h"

namespace hotprobe::views {

using namespace analysis;

namespace {

constexpr size_t kEvidenceShown = 4;
constexpr size_t kOtherFindingsShown = 3;
constexpr size_t kTimeRows = 3;
constexpr size_t kNotesShown = 2;
constexpr size_t kLongestNote = 400;
constexpr size_t kReplicasNamed = 3;
constexpr uint64_t kNotableGainBytes = 16 << 20;

struct Shared {
  Finding finding;
  const Examined* worst = nullptr;
  std::vector<std::string> replicas;
};

std::vector<Shared> findings_of(std::span<const Examined> all) {
  std::vector<Shared> found;
  for (const Examined& examined : all) {
    for (Finding& finding : examined.summary->findings()) {
      auto same = std::ranges::find_if(found, [&](const Shared& other) {
        const Site& site = other.finding.site;
        return other.replicas.back() != examined.name && other.finding.kind == finding.kind &&
               site.method == finding.site.method && site.endpoint == finding.site.endpoint;
      });
      if (same == found.end()) same = found.insert(same, {finding, &examined});
      if (finding.lost_ns > same->finding.lost_ns)
        std::tie(same->finding, same->worst) = std::pair(finding, &examined);
      same->replicas.push_back(examined.name);
    }
  }
  std::ranges::stable_sort(found, comes_before, &Shared::finding);
  return found;
}

// A name from a target must stay one word when the line is pasted into a shell.
std::string as_shell_word(const std::string& word) {
  const auto is_plain = [](uint8_t c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:=@,").contains(c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string command_line_of(const NextStep& next, const Examined& examined) {
  std::vector<std::string> words = next.reads_recording() ? examined.recording : examined.target;
  if (words.empty()) words = {next.reads_recording() ? "FILE" : "TARGET"};
  words.insert(words.end(), next.flags.begin(), next.flags.end());
  std::ranges::transform(words, words.begin(), as_shell_word);
  return fmt::format("hotprobe {} {}", next.command, fmt::join(words, " "));
}

std::string name_replicas(const Shared& shared, size_t all) {
  if (all == 1) return "";
  const size_t count = shared.replicas.size();
  if (count == all) return fmt::format("in all {} replicas", all);
  return fmt::format("in {} of {} replicas: {}{}", count, all,
                     fmt::join(shared.replicas | std::views::take(kReplicasNamed), ", "),
                     count > kReplicasNamed ? ", …" : "");
}

void add_likely_cause(Page& page, const Shared& shared, size_t replicas) {
  Finding finding = shared.finding;
  finding.evidence.resize(std::min(finding.evidence.size(), kEvidenceShown));
  if (replicas > 1) finding.evidence.push_back(name_replicas(shared, replicas));
  add_findings(page, {&finding, 1});
  page.line({"Next: ", {command_line_of(finding.next, *shared.worst), Style::strong}}, 2);
}

void add_other_findings(Page& page, std::span<const Shared> others, size_t replicas) {
  if (!others.empty()) page.gap();
  for (const Shared& shared : others | std::views::take(kOtherFindingsShown)) {
    page.line({"Also: ", {shared.finding.title, Style::warning}});
    std::string where = describe_site(shared.finding.site);
    if (replicas > 1) where += (where.empty() ? "" : ", ") + name_replicas(shared, replicas);
    if (!where.empty()) page.line({{where, Style::faint}}, 2);
  }
  if (others.size() > kOtherFindingsShown)
    page.line(
        {{fmt::format("… {} more; --json has them all", others.size() - kOtherFindingsShown), Style::faint}});
}

std::vector<Ledger::Group> own_methods_of(const Summary& summary) {
  std::vector<Ledger::Group> methods = summary.ledger().grouped({}, &Charge::method);
  std::erase_if(methods, [](const Ledger::Group& group) { return group.first.empty(); });
  return methods;
}

void add_where_time_goes(Page& page, const Summary& summary) {
  const int64_t charged_ns = summary.ledger().total(Expense::cpu).weight;
  const int64_t cpu_ns = std::max(charged_ns, summary.total(profile::Event::cpu).weight);
  Table endpoints{{{"REQUESTS"}, {"MEAN"}, {"CPU"}, {"ENDPOINT", Fit::name}}};
  const std::vector<HotEndpoint> rows = summary.endpoints().busiest_first();
  for (const HotEndpoint& row : rows | std::views::take(kTimeRows)) {
    const std::optional<int64_t> mean_ns = row.durations.mean_ns();
    endpoints.rows.push_back({row.requests ? format_count(static_cast<int64_t>(*row.requests)) : "",
                              mean_ns ? format_duration(*mean_ns) : "",
                              format_duration(row.cpu_ns),
                              {row.name, Style::accent}});
  }
  Table methods{{{"CPU"}, {"SHARE"}, {"YOUR CODE, OR ELSE A PACKAGE", Fit::name}}};
  if (const int64_t compiling_ns = cpu_ns - charged_ns;
      charged_ns > 0 && compiling_ns > std::max(cpu_ns / 4, summary.duration_ns() / 50))
    methods.rows.push_back({format_duration(compiling_ns), format_share(compiling_ns, cpu_ns),
                            "[compiling, which ends once it has warmed up]"});
  const std::vector<Ledger::Group> own = own_methods_of(summary);
  for (const auto& [method, amount] : own | std::views::take(kTimeRows)) {
    const Site site = summary.ledger().site_of({.method = method});
    methods.rows.push_back({format_duration(amount.weight), format_share(amount.weight, cpu_ns),
                            describe_place(method, site.file, site.line)});
  }
  if (endpoints.rows.empty() && methods.rows.empty()) return;
  page.heading("Where the time goes");
  if (!endpoints.rows.empty()) page.table(endpoints);
  if (!methods.rows.empty()) page.table(methods);
}

void add_clean_bill(Page& page, const Summary& summary, size_t replicas) {
  const bool has_stacks = summary.has(profile::Event::cpu) || summary.has(profile::Event::wall);
  const bool is_idle = summary.duration_ns() > 0 && summary.endpoints().busiest_first().empty() &&
                       summary.ledger().total(Expense::cpu).weight < summary.duration_ns() / 50;
  page.gap();
  page.line({{replicas > 1 ? fmt::format("No fault found in {} replicas.", replicas) : "No fault found.",
              Style::good},
             !has_stacks ? " But there are no stacks of threads, so little could be."
             : is_idle   ? " It is healthy, and idle."
                         : " It looks healthy."});
  add_where_time_goes(page, summary);
}

// What limits the answer.
std::vector<std::string> doubts_about(const Summary& summary) {
  std::vector<std::string> doubts;
  const MemoryCourse& memory = summary.memory();
  if (const uint64_t gain = memory.part(profile::kGcHeap).gain();
      gain >= kNotableGainBytes && memory.live_heap().levels().size() < 3)
    doubts.push_back(
        fmt::format("the GC heap grew by {}, with too few collections to tell garbage from a leak. Look "
                    "longer with -d, or use heap",
                    format_bytes(gain)));
  if (!summary.facts().partial_reason.empty())
    doubts.push_back("it ended early: " + summary.facts().partial_reason);
  // The later ones say what is missing, and the first how it was sampled.
  for (const profile::Note& note : std::views::reverse(summary.facts().notes))
    doubts.push_back(note.text.substr(0, note.text.find('\n')));
  return doubts;
}

const Examined& leading(std::span<const Examined> all, std::span<const Shared> findings) {
  if (!findings.empty()) return *findings.front().worst;
  return *std::ranges::max_element(
      all, {}, [](const Examined& each) { return each.summary->ledger().total(Expense::cpu).weight; });
}

Json triggers_json(const Summary& summary) {
  Json triggers = Json::array();
  for (const Trigger& trigger : summary.marks().triggers())
    triggers.push_back({{"time_ns", trigger.time_ns}, {"rule", trigger.rule}, {"cause", trigger.cause}});
  return triggers;
}

std::string one_line(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

Page why_page(std::span<const Examined> all, Terminal terminal) {
  const std::vector<Shared> findings = findings_of(all);
  const Examined& lead = leading(all, findings);
  const Summary& summary = *lead.summary;
  Page page(terminal);
  if (all.size() > 1) page.line({{fmt::format("Of {} replicas, {}:", all.size(), lead.name), Style::faint}});
  add_process_lines(page, summary);
  const std::deque<Trigger>& triggers = summary.marks().triggers();
  for (const Trigger& trigger : triggers | std::views::take(2))
    page.line(
        {fmt::format("{} {}: {}", format_time(trigger.time_ns, "%H:%M:%S"), trigger.rule, trigger.cause)});
  if (findings.empty()) {
    add_clean_bill(page, summary, all.size());
  } else {
    add_likely_cause(page, findings.front(), all.size());
    add_other_findings(page, std::span(findings).subspan(1), all.size());
  }
  page.gap();
  if (summary.memory().latest()) add_resident_lines(page, *summary.memory().latest());
  const std::vector<std::string> doubts = doubts_about(summary);
  for (const std::string& doubt : doubts | std::views::take(kNotesShown))
    page.line({{"Note: ", Style::strong},
               doubt.size() > kLongestNote ? valid_utf8(doubt.substr(0, kLongestNote)) + "…" : doubt});
  page.line({{"Quality: ", Style::strong}, quality_line(summary.quality(), summary.facts())});
  return page;
}

std::string why_json(std::span<const Examined> all) {
  const std::vector<Shared> findings = findings_of(all);
  const Summary& summary = *leading(all, findings).summary;
  Json json = common_json(summary);
  json["findings"] = json["endpoints"] = json["methods"] = json["replicas"] = Json::array();
  for (const Shared& shared : findings) {
    Json& finding = json["findings"].emplace_back(finding_json(shared.finding));
    finding["next"] = command_line_of(shared.finding.next, *shared.worst);
    if (!shared.worst->name.empty()) finding["replicas"] = shared.replicas;
  }
  for (const HotEndpoint& row : summary.endpoints().busiest_first()) {
    const std::optional<int64_t> mean_ns = row.durations.mean_ns();
    json["endpoints"].push_back({{"name", row.name},
                                 {"requests", row.requests ? Json(*row.requests) : Json()},
                                 {"mean_ns", mean_ns ? Json(*mean_ns) : Json()},
                                 {"cpu_ns", row.cpu_ns}});
  }
  for (const auto& [method, amount] : own_methods_of(summary))
    json["methods"].push_back({{"name", method}, {"cpu_ns", amount.weight}});
  for (const Examined& each : all) {
    if (!each.name.empty()) json["replicas"].push_back(each.name);
  }
  json["memory"] = summary.memory().latest() ? resident_json(*summary.memory().latest()) : Json();
  json["triggers"] = triggers_json(summary);
  json["notes"] = doubts_about(summary);
  return one_line(json);
}

std::string event_gist(const Summary& summary, const std::string& folder, const std::string& pod, bool json) {
  const std::vector<Finding> findings = summary.findings();
  if (json) {
    Json line{{"folder", folder}, {"triggers", triggers_json(summary)}, {"findings", Json::array()}};
    if (!pod.empty()) line["pod"] = pod;
    for (const Finding& finding : findings) line["findings"].push_back(finding_json(finding));
    return one_line(line);
  }
  Page page;
  page.line({"Saved ", {folder, Style::strong}, pod.empty() ? "" : ", of " + pod});
  for (const Finding& finding : findings | std::views::take(kOtherFindingsShown))
    page.line({{"! " + finding.title, Style::warning}}, 2);
  return page.text();
}

}  // namespace hotprobe::views
