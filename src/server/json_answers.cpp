#include "server/json_answers.h"

#include <nlohmann/json.hpp>
#include <set>

#include "analysis/quality.h"

namespace hotprobe::server {

using namespace analysis;
using namespace profile;
using nlohmann::json;

namespace {

std::string text_of(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace) + "\n";
}

json change_json(const Change& change) {
  return {{"before", change.before}, {"after", change.after}, {"noise", change.noise}};
}

}  // namespace

std::string problem_json(const Problem& problem) {
  json out{{"error", problem.message}};
  if (!problem.limit.empty()) out["limit"] = problem.limit;
  return text_of(out);
}

std::string receipt_json(const std::string& service, const Receipt& receipt) {
  return text_of({{"service", service},
                  {"profiles", receipt.profiles},
                  {"duplicates", receipt.duplicates},
                  {"partial", receipt.partial},
                  {"labels", receipt.labels},
                  {"from", receipt.from_s},
                  {"to", receipt.to_s}});
}

std::string session_json(const Rights& rights, bool open) {
  return text_of({{"read", rights.read}, {"write", rights.write}, {"open", open}});
}

std::string processes_json(const std::vector<Series>& series) {
  json rows = json::array();
  std::map<std::string, std::set<std::string>> values;
  for (const Series& each : series) {
    rows.push_back(
        {{"labels", each.labels}, {"command", each.command}, {"first", each.first_s}, {"last", each.last_s}});
    for (const auto& [name, value] : each.labels) values[name].insert(value);
  }
  return text_of({{"processes", std::move(rows)}, {"labels", values}});
}

std::string removal_json(uint64_t profiles) {
  return text_of({{"profiles", profiles}});
}

std::string ranking_json(std::span<const Rank> ranks) {
  json rows = json::array();
  for (const Rank& rank : ranks) {
    json row{{"name", rank.service},
             {"cores", rank.cores},
             {"version", rank.version},
             {"former_version", rank.former_version}};
    if (rank.growth) row["growth"] = *rank.growth;
    rows.push_back(std::move(row));
  }
  return text_of({{"services", std::move(rows)}});
}

std::string traces_json(std::span<const TracePlace> places) {
  json rows = json::array();
  for (const auto& [service, from_s, to_s] : places)
    rows.push_back({{"service", service}, {"from", from_s}, {"to", to_s}});
  return text_of({{"places", std::move(rows)}});
}

std::string marks_json(const std::set<Mark>& marks) {
  json rows = json::array();
  for (const Mark& mark : marks)
    rows.push_back(
        {{"time", mark.time_s}, {"rule", mark.rule}, {"cause", mark.cause}, {"labels", mark.labels}});
  return text_of({{"marks", std::move(rows)}});
}

std::string chart_json(const Chart& chart) {
  json points = json::array();
  for (const auto& [time_s, sums] : chart.points) {
    json point{
        {"time", time_s}, {"profiles", sums.profiles}, {"duration", sums.duration_ns}, {"lost", sums.lost}};
    for (size_t event = 0; event < kEventCount; ++event)
      point[std::string(to_string(static_cast<Event>(event)))] = sums.weights[event];
    points.push_back(std::move(point));
  }
  json out{{"from", chart.from_s},
           {"to", chart.to_s},
           {"step", chart.step_s},
           {"unit", to_string(chart.plain_counts ? Unit::count : Unit::nanoseconds)},
           {"points", std::move(points)}};
  for (const auto& [value, weights] : chart.parts) {
    json own = json::array();
    for (const auto& [time_s, weight] : weights) own.push_back({{"time", time_s}, {"weight", weight}});
    out["parts"].push_back({{"value", value}, {"points", std::move(own)}});
  }
  return text_of(out);
}

std::string profile_json(const std::string& service, const Merged& merged, analysis::FrameRules rules,
                         Event event) {
  const Recording& recording = merged.recording;
  CallTree tree(rules);
  const std::vector<StackId> nodes = tree.add(recording);
  NodeTallies tallies(tree.nodes().size());
  int64_t total = 0;
  for (const Sample& sample : recording.samples) {
    if (sample.event != event) continue;
    tallies[nodes[sample.stack]] += {sample.weight, sample.count};
    total += sample.weight;
  }
  json rows = json::array();
  for (const HotMethod& method : hot_methods(tree, tallies)) {
    rows.push_back({{"name", method.frame.name()},
                    {"module", method.frame.module},
                    {"self", method.self.weight},
                    {"total", method.total.weight}});
  }
  const Quality quality = quality_of(recording);
  return text_of({{"service", service},
                  {"event", to_string(event)},
                  {"unit", to_string(unit_of(recording, event))},
                  {"from", recording.start_ns / kSecond},
                  {"to", recording.end_ns / kSecond},
                  {"profiles", merged.sums.profiles},
                  {"total", total},
                  {"quality",
                   {{"samples", quality.samples},
                    {"lost", quality.lost},
                    {"truncated", quality.truncated},
                    {"unnamed", quality.unnamed},
                    {"partial", quality.partial}}},
                  {"rows", std::move(rows)}});
}

std::string diff_json(Diff diff, Event event, Unit unit) {
  std::ranges::stable_partition(diff.rows, [](const MethodDiff& row) {
    return (!row.self.noise && row.self.delta() > 0) ||
           (!row.as_user_leaf.noise && row.as_user_leaf.delta() > 0);
  });
  json rows = json::array();
  for (const MethodDiff& row : diff.rows) {
    rows.push_back({{"name", row.frame.name()},
                    {"module", row.frame.module},
                    {"presence", row.presence == Presence::appeared   ? "appeared"
                                 : row.presence == Presence::vanished ? "vanished"
                                                                      : "both"},
                    {"self", change_json(row.self)},
                    {"total", change_json(row.total)},
                    {"your_code", change_json(row.as_user_leaf)}});
  }
  json smallest = json::array();
  for (const auto& [share, change] : diff.smallest)
    smallest.push_back({{"share", share}, {"change", change}});
  return text_of({{"event", to_string(event)},
                  {"unit", to_string(unit)},
                  {"by", to_string(diff.basis)},
                  {"smallest_changes", std::move(smallest)},
                  {"before_factor", diff.scaling.factor},
                  {"overall", change_json(diff.overall)},
                  {"rows", std::move(rows)}});
}

}  // namespace hotprobe::server
