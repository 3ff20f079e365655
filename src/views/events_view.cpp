#include "views/events_view.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/messages.h"
#include "base/text.h"
#include "dotnet/events/catalog.h"
#include "dotnet/import/importer.h"
#include "dotnet/mono/decode.h"
#include "files/runtime_tables.h"
#include "formats/input.h"
#include "profile/runtime_spans.h"
#include "profile/units.h"
#include "views/event_list.h"
#include "views/json_views.h"
#include "views/tables.h"

namespace hotprobe::views {
namespace {

using namespace profile;
namespace nettrace = dotnet::nettrace;
using nettrace::Value;

struct EventRow {
  std::string provider;  // empty in a recording
  std::string event;
  uint32_t id = 0;
  uint64_t count = 0;
  uint64_t bytes = 0;

  std::string name() const { return provider.empty() ? event : provider + '/' + event; }
};

class StreamStats {
 public:
  explicit StreamStats(const EventsOptions& options) : filter_(to_lower(options.filter)) {}

  // Null if the filter leaves it out.
  EventRow* row_for(const EventRow& kind) {
    const std::string name = kind.name();
    if (!to_lower(name).contains(filter_)) return nullptr;
    return &rows_.try_emplace(name, kind).first->second;
  }

  std::vector<EventRow> commonest_first() const {
    std::vector<EventRow> sorted;
    sorted.reserve(rows_.size());
    for (const auto& [name, row] : rows_) sorted.push_back(row);
    std::ranges::stable_sort(sorted, std::greater(), &EventRow::count);
    return sorted;
  }

 private:
  std::string filter_;
  std::map<std::string, EventRow> rows_;
};

// Counts, or with a list prints.
class TraceWalker : public nettrace::Handler {
 public:
  TraceWalker(StreamStats& stats, EventList* list) : stats_(stats), list_(list) {}

  void on_start(const nettrace::TraceInfo& info) override { info_ = info; }

  void on_event(const nettrace::Event& event) override {
    const Kind& kind = kind_of(*event.type);
    if (list_ == nullptr) {
      if (kind.row == nullptr) return;
      ++kind.row->count;
      kind.row->bytes += event.payload.size();
      return;
    }
    const int64_t time_ns = info_.ns_since_start(event.ticks);
    if (kind.row != nullptr && list_->wants_more()) {
      const std::optional<Value> fields = fields_of(kind, event);
      list_->add({time_ns, event.thread, kind.name, fields ? &*fields : nullptr, event.payload});
    }
    if (event.sorted) list_->release_up_to(time_ns);
  }

  void on_sequence_point(int64_t /*ticks*/) override {
    if (list_ != nullptr) list_->release_up_to(INT64_MAX);
    kinds_.clear();  // version 6 may describe its events anew each time
  }

 private:
  struct Kind {
    EventRow* row = nullptr;
    std::string name;
    std::vector<nettrace::Field> fields;
  };

  std::optional<Value> fields_of(const Kind& kind, const nettrace::Event& event) const {
    if (auto fields = dotnet::mono::decode_event(event, info_.pointer_size)) return fields;
    if (kind.fields.empty() && !event.payload.empty()) return std::nullopt;
    return decode_payload(kind.fields, event.payload);
  }

  const Kind& kind_of(const nettrace::EventType& raw) {
    const auto [entry, is_new] = kinds_.try_emplace(raw.serial);
    if (is_new) {
      nettrace::EventType type = dotnet::events::described(raw, info_.pointer_size);
      if (const std::string_view name = dotnet::mono::event_name(raw); !name.empty()) type.name = name;
      const EventRow row{type.provider, type.name, type.id};
      entry->second = {stats_.row_for(row), row.name(), std::move(type.fields)};
    }
    return entry->second;
  }

  StreamStats& stats_;
  EventList* list_;
  nettrace::TraceInfo info_;
  std::unordered_map<uint64_t, Kind> kinds_;
};

// A recording's events are its samples and spans.
void walk_chunk(const Recording& chunk, int64_t origin_ns, StreamStats& stats, EventList* list) {
  const auto add = [&](std::string_view kind, uint64_t count, int64_t time_ns, ThreadIndex thread,
                       LabelSetId labels, const auto& own_fields) {
    EventRow* row = stats.row_for({.event = std::string(kind)});
    if (row != nullptr) row->count += count;
    if (row == nullptr || list == nullptr || !list->wants_more()) return;
    Value fields{.shape = Value::Shape::structure, .members = own_fields()};
    for (const auto& [key, text] : chunk.label_sets[labels])
      fields.members.push_back({.name = key, .scalar = text});
    list->add({time_ns - origin_ns, thread == kNoThread ? 0 : chunk.threads[thread].os_id, kind, &fields});
  };
  for (const Sample& sample : chunk.samples) {
    add(to_string(sample.event), sample.count, sample.time_ns, sample.thread, sample.labels, [&] {
      std::vector<Value> fields{
          {.name = std::string(to_string(unit_of(chunk, sample.event))), .scalar = sample.weight}};
      for (StackId at = sample.stack; at != kEmptyStack; at = chunk.stacks[at].caller) {
        const Frame& frame = chunk.frames[chunk.stacks[at].frame];
        fields.push_back({.name = is_type_frame(frame) ? "type" : "method", .scalar = frame.name()});
        if (!is_type_frame(frame)) break;
      }
      return fields;
    });
  }
  for (const Span& span : chunk.spans) {
    const std::string_view activity = analysis::attribute_text(chunk.label_sets[span.attributes], kActivity);
    add(span.thread == kNoThread ? span.name
        : activity.empty()       ? "call"
                                 : activity,
        1, span.start_ns, span.thread, span.attributes, [&] {
          return std::vector<Value>{{.name = "name", .scalar = span.name},
                                    {.name = "nanoseconds", .scalar = span.end_ns - span.start_ns}};
        });
  }
  if (list != nullptr) list->release_up_to(INT64_MAX);
}

class EventsView {
 public:
  explicit EventsView(const EventsOptions& options)
      : options_(options),
        stats_(options),
        list_(options.json, options.json ? SIZE_MAX : options.limit.value_or(SIZE_MAX)) {}

  Result<> print(const std::string& path) {
    const formats::ChunkHandler summarise = [&](const Recording& chunk) -> Result<> {
      summary_.add(chunk);
      return {};
    };
    const auto add_chunk = [&](Recording&& chunk) -> Result<> {
      summary_.add(chunk);
      HP_CHECK(begin_list());
      walk_chunk(chunk, summary_.facts().start_ns, stats_, options_.list ? &list_ : nullptr);
      return {};
    };
    // A trace has events that no chunk keeps, so they are counted and listed from the file itself.
    std::vector<formats::Importer> table{dotnet::import::importer()};
    table[0].read = [&](int fd, std::string_view start, const formats::ChunkHandler&) -> Result<> {
      HP_TRY(const auto trace, dotnet::import::TraceFile::open(fd, start));
      HP_CHECK(dotnet::import::import_nettrace(trace, summarise));
      TraceWalker counter(stats_, nullptr);
      HP_CHECK(trace.read(counter));
      if (!options_.list) return {};
      HP_CHECK(begin_list());
      TraceWalker lister(stats_, &list_);
      HP_CHECK(trace.read(lister));
      return {};
    };
    table.insert(table.end(), files::importers().begin(), files::importers().end());
    HP_CHECK(formats::read_profile(path, table, add_chunk));
    HP_CHECK(begin_list());
    HP_CHECK(list_.finish());
    if (summary_.quality().partial)
      print_warning(fmt::format("{} is partial: {}", path, summary_.facts().partial_reason));
    const std::vector<EventRow> rows = stats_.commonest_first();
    if (rows.empty() && !options_.filter.empty())
      print_warning(fmt::format("no event has '{}' in its name", options_.filter));
    if (options_.json) return print_json(rows);
    if (!options_.list) return print_table(rows);
    if (summary_.quality().lost > 0)
      print_warning(plural(summary_.quality().lost, "event") + " could not be listed, having been lost");
    return {};
  }

 private:
  // The list comes first, because it is streamed.
  Result<> begin_list() {
    if (!options_.list || std::exchange(list_begun_, true)) return {};
    return print_result(options_.json ? R"({"events":[)" : "     SECONDS  THREAD  EVENT\n");
  }

  Result<> print_json(const std::vector<EventRow>& rows) const {
    std::string text;
    for (const EventRow& row : rows) {
      text += fmt::format(R"({}{{"name":{},"count":{})", text.empty() ? "" : ",", json_string(row.name()),
                          row.count);
      if (!row.provider.empty())
        text += fmt::format(R"(,"provider":{},"event":{},"id":{},"bytes":{})", json_string(row.provider),
                            json_string(row.event), row.id, row.bytes);
      text += '}';
    }
    const std::string document = rows_json(summary_, "events", '[' + text + ']');
    return print_result(options_.list ? "]," + document.substr(1) : document);
  }

  Result<> print_table(const std::vector<EventRow>& rows) const {
    const size_t limit = options_.limit.value_or(SIZE_MAX);
    uint64_t total = 0;
    Table table{{{"COUNT"}, {"PAYLOAD"}, {"EVENT", Fit::name}, {"PROVIDER", Fit::name}}};
    for (const EventRow& row : rows) {
      total += row.count;
      if (table.rows.size() < limit)
        table.rows.push_back({format_count(row.count),
                              row.provider.empty() ? "" : format_bytes(row.bytes),
                              row.event,
                              {row.provider, Style::faint}});
    }
    Page page;
    add_process_lines(page, summary_);
    page.heading("Events", fmt::format("{} of {}; --list prints each", plural(total, "event"),
                                       plural(rows.size(), "kind")));
    page.table(table);
    add_more_line(page, rows.size(), limit);
    add_quality(page, summary_);
    return page.print();
  }

  const EventsOptions& options_;
  analysis::Summary summary_{files::frame_rules()};
  StreamStats stats_;
  EventList list_;
  bool list_begun_ = false;
};

}  // namespace

Result<> print_events(const std::string& path, const EventsOptions& options) {
  return EventsView(options).print(path);
}

}  // namespace hotprobe::views
