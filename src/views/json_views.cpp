#include "views/json_views.h"

#include <cmath>

#include "analysis/activity.h"
#include "analysis/busy_methods.h"
#include "base/text.h"
#include "files/runtime_tables.h"
#include "profile/request_spans.h"
#include "profile/units.h"
#include "views/finding_json.h"
#include "views/json.h"
#include "views/memory_view.h"
#include "views/resident_view.h"

namespace hotprobe::views {

using namespace analysis;
using namespace profile;

namespace {

// ASCII only, so that no name can steer the terminal that shows it.
std::string text_of(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

// Row by row: as one tree of values, a large table would take ten times the memory of its text.
std::string list_text(const auto& rows, const auto& to_json) {
  std::string text = "[";
  for (const auto& row : rows) text.append(text.size() > 1 ? "," : "") += text_of(to_json(row));
  return text + ']';
}

std::string document(const Json& head,
                     std::initializer_list<std::pair<std::string_view, std::string>> lists) {
  std::string text = text_of(head);
  text.pop_back();
  for (const auto& [key, list] : lists) text.append(fmt::format(",\"{}\":", key)) += list;
  return text + "}\n";
}

double percent(double part, double whole) {
  return whole > 0 ? std::round(1e6 * part / whole) / 1e4 : 0;
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json frame_json(const Frame& frame) {
  Json json{{"name", frame.name()},
            {"function", frame.function},
            {"class", frame.class_name},
            {"assembly", frame.module},
            {"raw_name", frame.raw_name},
            {"kind", to_string(frame.kind)},
            {"own", is_user_frame(frame, files::frame_rules())}};
  if (!frame.file.empty()) json["file"] = frame.file;
  if (frame.line != 0) json["line"] = frame.line;
  return json;
}

Json quality_json(const Summary& summary) {
  constexpr std::array kCleanupNames{"not_checked", "verified",    "untouched",
                                     "inert_copy",  "target_gone", "unconfirmed"};
  const Quality& quality = summary.quality();
  const Recording& facts = summary.facts();
  const std::optional<double> cost = cost_share(facts);
  return {{"samples", quality.samples},
          {"lost", quality.lost},
          {"truncated", quality.truncated},
          {"unnamed", quality.unnamed},
          {"partial", quality.partial},
          {"stripped", quality.stripped},
          {"partial_reason", quality.partial ? Json(facts.partial_reason) : Json()},
          {"empty_reason", quality.samples == 0 ? Json(why_empty(quality, facts)) : Json()},
          {"losses", summary.losses_by_reason()},
          {"cost_ns", or_null(facts.usage.cost_ns)},
          {"cost_percent", cost ? Json(percent(*cost, 1)) : Json()},
          {"longest_pause_ns", facts.usage.longest_pause_ns},
          {"cleanup", kCleanupNames[std::to_underlying(facts.cleanup)]}};
}

Json process_json(const Recording& facts) {
  if (facts.processes.empty()) return {};
  const Process& process = facts.processes.front();
  const Usage& usage = facts.usage;
  return {{"pid", process.pid},
          {"ns_pid", process.ns_pid},
          {"runtime", process.runtime},
          {"version", process.version},
          {"command", process.command},
          {"labels", process.labels},
          {"cpu_ns", usage.process_cpu_ns},
          {"cpu_limit", usage.cpu_limit},
          {"quota_periods", usage.quota_periods},
          {"throttled_periods", usage.throttled_periods},
          {"throttled_ns", usage.throttled_ns}};
}

Json head_json(const Summary& summary, std::vector<Finding> deadlocks = {}) {
  const Recording& facts = summary.facts();
  Json findings = Json::array();
  for (const Finding& finding : summary.findings(std::move(deadlocks)))
    findings.push_back(finding_json(finding));
  return {{"quality", quality_json(summary)},
          {"process", process_json(facts)},
          {"engine", facts.engine},
          {"start_ns", facts.start_ns},
          {"duration_ns", summary.duration_ns()},
          {"notes", facts.note_texts()},
          {"findings", findings}};
}

void add_event(Json& head, const Summary& summary, Event event) {
  head["event"] = to_string(event);
  head["unit"] = to_string(unit_of(summary.facts(), event));
  head["total"] = summary.total(event).weight;
}

// Also puts into the head what the shares are of, and what was left out.
std::string methods_text(Json& head, const Summary& summary, Event event, bool include_idle) {
  BusyMethods shown{summary.methods(event), summary.total(event)};
  if (!include_idle) shown = without_idle(std::move(shown.methods), shown.total);
  const int64_t total = shown.total.weight;
  head["total"] = total;
  if (event == Event::wall) head["idle_ns"] = shown.idle.weight;
  std::multimap<std::string, Detail> details;
  for (const Detail& detail : summary.details().of(event)) details.emplace(detail.subject, detail);
  return list_text(shown.methods, [&](const HotMethod& method) {
    Json row = frame_json(method.frame);
    for (auto [entry, end] = details.equal_range(method.frame.function);
         entry != end && is_type_frame(method.frame); ++entry) {
      const Detail& detail = entry->second;
      if (event == Event::alloc) row["large_bytes"] = detail.weight;
      if (event == Event::exception)
        row["messages"].push_back({{"text", detail.text}, {"count", detail.weight}});
    }
    row.update({{"self", method.self.weight},
                {"total", method.total.weight},
                {"self_percent", percent(method.self.weight, total)},
                {"total_percent", percent(method.total.weight, total)},
                {"self_samples", method.self.samples},
                {"total_samples", method.total.samples}});
    return row;
  });
}

Json thread_json(const Thread& thread) {
  return {{"name", thread.name}, {"id", thread.id}, {"os_id", thread.os_id}, {"ns_id", thread.ns_id}};
}

std::string threads_text(const Summary& summary) {
  return list_text(summary.threads().busiest_first(), [&](const HotThread* thread) {
    Json intervals = Json::array();
    for (const auto& [start_ns, end_ns, state] : thread->intervals) {
      intervals.push_back({{"start_ns", start_ns}, {"end_ns", end_ns}, {"state", to_string(state)}});
    }
    Json row = thread_json(thread->thread);
    row.update({{"cpu_ns", thread->cpu_ns},
                {"cpu_percent", percent(thread->cpu_ns, summary.duration_ns())},
                {"running_ns", thread->running_ns},
                {"runnable_ns", thread->runnable_ns},
                {"waiting_ns", thread->waiting_ns}});
    row["intervals"] = std::move(intervals);
    return row;
  });
}

Json lifecycle_json(const HotThread* known) {
  const Thread& thread = known->thread;
  Json row = thread_json(thread);
  row.update({{"created_ns", thread.start_ns},
              {"created_exact", thread.start_exact},
              {"destroyed_ns", thread.ended ? Json(thread.end_ns) : Json()},
              {"destroyed_exact", thread.end_exact}});
  return row;
}

std::string stacks_text(const Summary& summary, Event event, bool include_idle) {
  return list_text(summary.stacks(event, include_idle), [&](const HotStack& stack) {
    Json row = frame_json(summary.tree().leaf(stack.stack));
    row.update({{"size", stack.size},
                {"total_ns", stack.total_ns},
                {"longest_ns", stack.longest_ns},
                {"running_ns", stack.running_ns},
                {"runnable_ns", stack.runnable_ns},
                {"own_ns", stack.own_ns},
                {"threads", stack.threads},
                {"stays", stack.stays},
                {"idle", stack.idle}});
    for (const Frame* frame : summary.tree().path(stack.stack)) row["frames"].push_back(frame->name());
    return row;
  });
}

Json endpoint_json(const HotEndpoint& row) {
  return {{"name", row.name},
          {"cpu_ns", row.cpu_ns},
          {"wall_ns", row.wall_ns},
          {"runnable_ns", row.runnable_ns},
          {"waiting_ns", row.waiting_ns},
          {"samples", row.samples},
          {"requests", or_null(row.requests)},
          {"mean_ns", or_null(row.durations.mean_ns())},
          {"p95_ns", or_null(row.durations.quantile_ns(0.95))},
          {"longest_ns", or_null(row.longest_ns)}};
}

Json request_json(const TimedRequest& row) {
  Json steps = Json::array();
  for (const RequestStep& step : row.steps)
    steps.push_back({{"kind", to_string(step.kind)},
                     {"name", step.name},
                     {"start_ns", step.start_ns},
                     {"duration_ns", step.duration_ns},
                     {"status", text_or_null(step.status)}});
  return {{"name", row.name},
          {"start_ns", row.start_ns},
          {"duration_ns", row.duration_ns},
          {"status", or_null(parse_number<int>(row.status))},
          {"finished", row.status != kUnfinishedStatus},
          {"trace_id", text_or_null(row.context.trace_id)},
          {"span_id", row.context.span_id},
          {"cpu_ns", row.time_ns(RequestStep::Kind::cpu)},
          {"queries", row.count(RequestStep::Kind::query)},
          {"query_ns", row.time_ns(RequestStep::Kind::query)},
          {"steps", std::move(steps)}};
}

Json query_json(const HotQuery& row) {
  return {{"name", row.name},
          {"count", or_null(row.count)},
          {"estimated_count", or_null(row.estimated_count)},
          {"time_ns", row.time_ns},
          {"longest_ns", or_null(row.longest_ns)},
          {"per_request", or_null(row.per_request())},
          {"caller", text_or_null(row.caller())},
          {"endpoint", text_or_null(row.endpoint)},
          {"method", text_or_null(row.method)},
          {"place", text_or_null(row.place)}};
}

std::string memory_document(Json head, const Summary& summary) {
  const auto point_json = [](const MemoryPoint& point) {
    return Json{{"time_ns", point.time_ns},
                {"bytes", point.bytes},
                {"peak_bytes", point.peak_bytes},
                {"limit_bytes", or_null(point.limit_bytes)}};
  };
  const auto growth_json = [](const HotMethod& method) {
    return Json{{"name", method.frame.name()}, {"growth_bytes", method.as_user_leaf.weight}};
  };
  const auto pages_json = [](const PageGrowth& row) {
    return Json{{"name", text_or_null(row.site.method)},
                {"growth_bytes", row.bytes},
                {"heap", row.is_native ? "native" : "gc"},
                {"file", text_or_null(row.site.file)},
                {"line", row.site.line != 0 ? Json(row.site.line) : Json()}};
  };
  const auto level_json = [](const Level& level) {
    return Json{{"time_ns", level.time_ns}, {"bytes", level.bytes}};
  };
  const std::vector<MemoryPoint>& points = summary.workers().memory();
  head["memory"] = summary.memory().latest() ? resident_json(*summary.memory().latest()) : Json();
  return document(head, {{"points", list_text(points, point_json)},
                         {"resident", list_text(summary.memory().resident().levels(), level_json)},
                         {"rows", points.empty() ? list_text(growth_by_pages(summary), pages_json)
                                                 : list_text(growth_by_function(summary), growth_json)}});
}

Json lock_wait_json(const Detail& row) {
  return {{"name", row.subject}, {"time_ns", row.weight}, {"held_by", row.text}};
}

Json frames_json(const CallTree& tree, StackId node) {
  Json frames = Json::array();
  for (const Frame* frame : tree.path(node)) frames.push_back(frame_json(*frame));
  return frames;
}

Json gc_tally_json(const GcTally& tally, Json row) {
  row.update({{"count", tally.collections},
              {"pauses", tally.pauses},
              {"pause_ns", tally.pause_ns},
              {"longest_ns", tally.longest_ns}});
  return row;
}

std::string gc_document(Json head, const Summary& summary) {
  const GcTotals& gc = summary.gc();
  head["gc"] =
      gc_tally_json(gc.total(), {{"pause_percent", percent(gc.total().pause_ns, summary.duration_ns())},
                                 {"median_ns", gc.pause_at_quantile(0.5)},
                                 {"p99_ns", gc.pause_at_quantile(0.99)}});
  const auto named = [](const auto& entry) { return gc_tally_json(entry.second, {{"name", entry.first}}); };
  const auto collection = [](const Collection& each) {
    return Json{{"number", or_null(each.number)},
                {"generation", or_null(each.generation)},
                {"reason", each.reason},
                {"kind", each.kind},
                {"start_ns", each.start_ns},
                {"end_ns", each.end_ns},
                {"pause_ns", each.tally.pause_ns},
                {"heap_bytes", or_null(each.heap_bytes)},
                {"promoted_bytes", or_null(each.promoted_bytes)}};
  };
  return document(head, {{"rows", list_text(gc.by_generation(), named)},
                         {"reasons", list_text(gc.by_reason(), named)},
                         {"collections", list_text(gc.oldest_first(), collection)}});
}

std::string startup_document(Json head, const StartupSteps& startup) {
  for (const StepKind kind : {StepKind::jit, StepKind::assembly, StepKind::type}) {
    const StepTotal total = startup.total(kind);
    head["totals"][std::string(to_string(kind))] = {{"names", total.names},
                                                    {"count", total.count},
                                                    {"time_ns", total.time_ns},
                                                    {"code_bytes", total.code_bytes}};
  }
  const auto step_json = [](const Step* step) {
    Json row{{"name", step->name},
             {"kind", to_string(step->kind)},
             {"start_ns", step->first_ns},
             {"time_ns", step->time_ns},
             {"count", step->count}};
    if (step->kind == StepKind::jit)
      row.update({{"code_bytes", step->code_bytes}, {"il_bytes", step->il_bytes}, {"tier", step->tier}});
    return row;
  };
  return document(head, {{"rows", list_text(startup.in_order(), step_json)}});
}

Json change_json(const Change& change) {
  return {{"before", std::round(change.before)},
          {"after", change.after},
          {"delta", std::round(change.delta())},
          {"noise", change.noise}};
}

}  // namespace

std::string view_json(const Summary& summary, const ViewOptions& options) {
  Json head = head_json(summary);
  const View view = options.view == View::summary ? View::methods : options.view;
  head["view"] = kViewNames[std::to_underlying(view)];
  if (view == View::gc) return gc_document(std::move(head), summary);
  if (view == View::startup) return startup_document(std::move(head), summary.startup());
  if (view == View::threads) return document(head, {{"rows", threads_text(summary)}});
  if (view == View::endpoints)
    return document(head, {{"rows", list_text(summary.endpoints().busiest_first(), endpoint_json)}});
  if (view == View::requests)
    return document(head, {{"rows", list_text(summary.requests().slowest_first(), request_json)}});
  if (view == View::queries)
    return document(head, {{"rows", list_text(summary.queries().longest_first(), query_json)}});
  if (view == View::memory) return memory_document(head, summary);
  if (view == View::locks)
    return document(head, {{"rows", list_text(summary.details().of(Event::wall), lock_wait_json)}});
  if (view == View::lifecycle) {
    return document(head, {{"rows", list_text(summary.threads().oldest_first(), lifecycle_json)}});
  }
  const Event event = view == View::stacks ? options.stack_event(summary) : options.method_event(summary);
  add_event(head, summary, event);
  const std::string rows = view == View::stacks ? stacks_text(summary, event, options.include_idle)
                                                : methods_text(head, summary, event, options.include_idle);
  return document(head, {{"rows", rows}});
}

std::string rows_json(const Summary& summary, std::string_view view, const std::string& rows) {
  Json head = head_json(summary);
  head["view"] = view;
  return document(head, {{"rows", rows}});
}

std::string top_json(const Summary& summary, Event event) {
  Json head = head_json(summary);
  add_event(head, summary, event);
  const std::string rows = methods_text(head, summary, event, false);
  return document(head, {{"rows", rows}, {"threads", threads_text(summary)}});
}

Json common_json(const Summary& summary) {
  return head_json(summary);
}

std::string dump_json(const Summary& summary, std::span<const ThreadGroup> groups, const Waits& waits) {
  const auto group_json = [&](const ThreadGroup& group) {
    Json json{{"count", group.threads.size()}, {"cpu_ns", group.cpu_ns}, {"idle", group.idle}};
    for (const HotThread* row : group.threads) {
      Json thread = thread_json(row->thread);
      thread.update({{"state", to_string(row->last_state)},
                     {"cpu_ns", row->cpu_ns},
                     {"endpoint", text_or_null(row->last_endpoint)},
                     {"held_by", text_or_null(row->last_holder)}});
      json["threads"].push_back(std::move(thread));
    }
    json["frames"] = frames_json(summary.tree(), group.node);
    return json;
  };
  const auto await_json = [](const AwaitGroup& group) {
    Json json{{"count", group.count},
              {"endpoint", text_or_null(group.endpoint)},
              {"awaited", text_or_null(group.awaited)},
              {"idle", is_idle(group, files::frame_rules())}};
    for (const Frame& frame : group.frames) json["frames"].push_back(frame_json(frame));
    return json;
  };
  const auto party_json = [&](uint32_t ns_id) {
    const HotThread* row = find_thread(summary, ns_id);
    if (row == nullptr) return ns_id == 0 ? Json() : Json{{"ns_id", ns_id}};
    Json json = thread_json(row->thread);
    json.update({{"state", to_string(row->last_state)},
                 {"frames", frames_json(summary.tree(), row->last_wall_node)}});
    return json;
  };
  const auto lock_json = [&](const AwaitedLock& lock) {
    Json json{{"kind", lock.kind},
              {"type", text_or_null(lock.type)},
              {"owner", party_json(lock.owner)},
              {"held_by", text_or_null(last_holder(summary, lock))}};
    for (const uint32_t waiter : lock.waiters) json["waiters"].push_back(party_json(waiter));
    return json;
  };
  Json head = head_json(summary, find_deadlocks(summary, waits.locks));
  for (const std::string& note : waits.notes) head["notes"].push_back(note);
  return document(head, {{"groups", list_text(groups, group_json)},
                         {"awaits", list_text(waits.awaits, await_json)},
                         {"locks", list_text(waits.locks, lock_json)}});
}

std::string callers_json(const Summary& summary, Event event, const CallTree& tree,
                         std::span<const Caller> callers) {
  Json head = head_json(summary);
  head["view"] = "callers";
  add_event(head, summary, event);
  const auto row_json = [&](const Caller& caller) {
    Json row = frame_json(tree.frames()[caller.frame]);
    row.update(
        {{"depth", caller.depth}, {"total", caller.tally.weight}, {"total_samples", caller.tally.samples}});
    return row;
  };
  return document(head, {{"rows", list_text(callers, row_json)}});
}

std::string diff_json(const Summary& before, const Summary& after, Event event, const Diff& diff) {
  const auto side = [&](const Summary& summary) {
    Json json = head_json(summary);
    add_event(json, summary, event);
    json["requests"] = or_null(summary.facts().usage.requests);
    return json;
  };
  Json smallest = Json::array();
  for (const auto& [share, change] : diff.smallest)
    smallest.push_back({{"share", share}, {"change", change}});
  const Json head{{"before", side(before)},
                  {"after", side(after)},
                  {"by", to_string(diff.basis)},
                  {"normalised_by", diff.basis == Basis::share ? "total" : to_string(diff.basis)},
                  {"smallest_changes", smallest},
                  {"before_factor", diff.scaling.factor},
                  {"overall", change_json(diff.overall)}};
  const auto row_json = [](const MethodDiff& method) {
    constexpr std::array kPresenceNames{"both", "new", "vanished"};
    Json row = frame_json(method.frame);
    row.update({{"status", kPresenceNames[std::to_underlying(method.presence)]},
                {"noise", method.noise()},
                {"self", change_json(method.self)},
                {"total", change_json(method.total)},
                {"your_code", change_json(method.as_user_leaf)}});
    return row;
  };
  return document(head, {{"rows", list_text(diff.rows, row_json)}});
}

}  // namespace hotprobe::views
