#include "profile/chunk_body.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::profile {
namespace {

// A row takes far more room in memory than in a file, so the size of the body alone is no useful bound.
constexpr uint64_t kMaxTableBytes = uint64_t{1} << 30;
constexpr uint64_t kLabelBytes = 96;

// Stored in files: add, never renumber.
enum class Section : uint8_t {
  facts = 1,
  processes,
  threads,
  frames,
  stacks,
  label_sets,
  samples,
  spans,
  counters,
  losses,
  owners,
  requests,
  outcomes,
  contexts,
};
constexpr auto kLastSection = Section::contexts;

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

// Writer and Reader have the same functions, so that transfer() states the layout once for both.
class Writer {
 public:
  std::string take() { return std::exchange(out_, {}); }
  bool too_large() const { return table_bytes_ > kMaxTableBytes; }

  void value(Number auto number) { append_uleb128(out_, static_cast<uint64_t>(number)); }
  void value(double number) { append_raw(out_, number); }
  void value(const std::string& text) {
    value(text.size());
    out_ += text;
  }
  void value(const std::optional<int64_t>& number) {
    value(number.has_value());
    value(number.value_or(0));
  }
  void value(const Labels& labels) {
    table_bytes_ += labels.size() * kLabelBytes;
    value(labels.size());
    for (const auto& [key, text] : labels) {
      value(key);
      value(text);
    }
  }
  template <typename Row>
  void size(const std::vector<Row>& rows) {
    table_bytes_ += rows.size() * sizeof(Row);
    value(rows.size());
  }
  // Zigzag, because a difference may be negative.
  void difference(Number auto number, uint64_t base) {
    const uint64_t step = static_cast<uint64_t>(number) - base;
    append_zigzag(out_, step);
  }

 private:
  std::string out_;
  uint64_t table_bytes_ = 0;
};

class Reader {
 public:
  explicit Reader(uint64_t most_bytes) : most_bytes_(most_bytes) {}
  void start(std::string_view section) { in_ = ByteReader(section); }
  bool ok() const { return in_.ok(); }
  bool too_large() const { return table_bytes_ > most_bytes_; }
  uint64_t table_bytes() const { return table_bytes_; }

  void value(Number auto& number) { narrow(in_.uleb128(), number); }
  void value(double& number) { number = in_.read<double>(); }
  void value(std::string& text) { text = valid_utf8(in_.bytes(in_.uleb128())); }
  void value(std::optional<int64_t>& number) {
    bool present = false;
    value(present);
    value(number.emplace());
    if (!present) number.reset();
  }
  void value(Labels& labels) {
    for (size_t left = read_count(kLabelBytes); left > 0; --left) {
      std::string key;
      value(key);
      value(labels[key]);
    }
  }
  template <typename Row>
  void size(std::vector<Row>& rows) {
    rows.assign(read_count(sizeof(Row)), Row{});
  }
  void difference(Number auto& number, uint64_t base) { narrow(base + in_.zigzag(), number); }

 private:
  template <Number T>
  void narrow(uint64_t wide, T& number) {
    number = static_cast<T>(wide);
    if (static_cast<uint64_t>(number) != wide) in_.invalidate();
  }

  size_t read_count(uint64_t row_bytes) {
    const uint64_t count = in_.uleb128();
    if (count <= in_.remaining()) table_bytes_ += count * row_bytes;
    if (count > in_.remaining() || too_large()) in_.invalidate();
    return in_.ok() ? count : 0;
  }

  uint64_t most_bytes_;
  ByteReader in_{{}};
  uint64_t table_bytes_ = 0;
};

void values(auto& io, auto&... fields) {
  (io.value(fields), ...);
}

void list(auto& io, auto& rows) {
  io.size(rows);
  for (auto& row : rows) io.value(row);
}

// One field of every row, then the next field: like values lie together and compress well.
void columns(auto& io, auto& rows, auto... members) {
  const auto column = [&](auto member) {
    for (auto& row : rows) io.value(row.*member);
  };
  (column(members), ...);
}

void difference_columns(auto& io, auto& rows, auto... members) {
  const auto column = [&](auto member) {
    uint64_t previous = 0;
    for (auto& row : rows) {
      io.difference(row.*member, previous);
      previous = row.*member;
    }
  };
  (column(members), ...);
}

void table(auto& io, auto& rows, auto... members) {
  io.size(rows);
  columns(io, rows, members...);
}

void transfer(auto& io, Section section, auto& chunk) {
  switch (section) {
    case Section::facts: {
      auto& usage = chunk.usage;
      values(io, chunk.start_ns, chunk.end_ns, chunk.engine, chunk.cleanup, chunk.partial_reason);
      list(io, chunk.events);
      table(io, chunk.notes, &Note::text);
      values(io, usage.cpu_limit, usage.has_quota, usage.process_cpu_ns, usage.quota_periods,
             usage.throttled_periods, usage.throttled_ns, usage.cost_ns, usage.longest_pause_ns);
      break;
    }
    case Section::processes:
      table(io, chunk.processes, &Process::pid, &Process::ns_pid, &Process::start_ns, &Process::command,
            &Process::runtime, &Process::version, &Process::labels);
      for (auto& process : chunk.processes) table(io, process.modules, &Module::path, &Module::build_id);
      break;
    case Section::threads:
      table(io, chunk.threads, &Thread::id, &Thread::process, &Thread::os_id, &Thread::ns_id, &Thread::name,
            &Thread::start_exact, &Thread::end_exact, &Thread::ended);
      difference_columns(io, chunk.threads, &Thread::start_ns, &Thread::end_ns);
      break;
    case Section::frames:
      table(io, chunk.frames, &Frame::function, &Frame::class_name, &Frame::module, &Frame::file,
            &Frame::line, &Frame::kind, &Frame::raw_name);
      break;
    case Section::stacks:
      table(io, chunk.stacks, &Stack::frame);
      difference_columns(io, chunk.stacks, &Stack::caller);
      break;
    case Section::label_sets:
      list(io, chunk.label_sets);
      break;
    case Section::samples:
      table(io, chunk.samples, &Sample::event, &Sample::state, &Sample::thread, &Sample::stack,
            &Sample::weight, &Sample::count, &Sample::labels);
      difference_columns(io, chunk.samples, &Sample::time_ns);
      break;
    case Section::spans:
      table(io, chunk.spans, &Span::thread, &Span::name, &Span::attributes);
      difference_columns(io, chunk.spans, &Span::start_ns, &Span::end_ns);
      break;
    case Section::counters:
      table(io, chunk.counters, &Counter::name, &Counter::value);
      difference_columns(io, chunk.counters, &Counter::time_ns);
      break;
    case Section::losses:
      table(io, chunk.losses, &Loss::reason, &Loss::count);
      difference_columns(io, chunk.losses, &Loss::start_ns, &Loss::end_ns);
      break;
    case Section::owners:
      columns(io, chunk.frames, &Frame::owner);
      break;
    case Section::requests:
      io.value(chunk.usage.requests);
      break;
    case Section::outcomes:
      io.value(chunk.end_reason);
      columns(io, chunk.notes, &Note::kind);
      break;
    case Section::contexts:
      table(io, chunk.contexts, &Context::trace_id, &Context::span_id, &Context::parent);
      columns(io, chunk.samples, &Sample::context);
      columns(io, chunk.spans, &Span::context);
      break;
  }
}

// Without the section `outcomes`, these words stand for the kinds. They are a part of the format.
NoteKind implied_kind(const Note& note) {
  if (note.text.contains("names are missing")) return NoteKind::missing_names;
  return note.text.starts_with("left out are ") ? NoteKind::left_out : NoteKind::other;
}

EndReason implied_end_reason(const Recording& chunk) {
  return chunk.partial_reason == "the process exited" ? EndReason::target_gone : EndReason::other;
}

// So a chunk that an older release stored keeps its bytes, by which a server knows a repeated upload.
bool is_left_out(Section section, const Recording& chunk) {
  if (section == Section::requests) return !chunk.usage.requests;
  if (section == Section::contexts) return chunk.contexts.size() == 1;
  if (section == Section::outcomes) {
    return chunk.end_reason == implied_end_reason(chunk) &&
           std::ranges::all_of(chunk.notes, [](const Note& note) { return note.kind == implied_kind(note); });
  }
  return section == Section::owners &&
         std::ranges::all_of(chunk.frames, [](const Frame& frame) { return frame.owner == Owner::unknown; });
}

Failure too_large(uint64_t most_bytes) {
  return Failure(
      Error{.message = fmt::format("its tables need more than {} of memory", format_bytes(most_bytes)),
            .error_number = E2BIG});
}

}  // namespace

Result<std::string> encode_body(const Recording& chunk) {
  std::string body;
  Writer writer;
  for (uint8_t id = 1; id <= std::to_underlying(kLastSection); ++id) {
    if (is_left_out(static_cast<Section>(id), chunk)) continue;
    transfer(writer, static_cast<Section>(id), chunk);
    const std::string section = writer.take();
    append_uleb128(body, id);
    append_uleb128(body, section.size());
    body += section;
  }
  if (writer.too_large()) return too_large(kMaxTableBytes);
  return body;
}

Result<Recording> decode_body(std::string_view body) {
  uint64_t budget = kMaxTableBytes;
  return decode_body(body, budget);
}

Result<Recording> decode_body(std::string_view body, uint64_t& budget) {
  const uint64_t most_bytes = std::min(budget, kMaxTableBytes);
  Recording chunk;
  Reader reader(most_bytes);
  uint64_t previous_id = 0;
  for (ByteReader sections(body); !sections.at_end();) {
    const uint64_t id = sections.uleb128();
    reader.start(sections.bytes(sections.uleb128()));
    if (!sections.ok() || id <= std::exchange(previous_id, id)) return fail("its sections are malformed");
    // Later writers may add sections, and fields at the end of a section.
    if (id <= std::to_underlying(kLastSection)) transfer(reader, static_cast<Section>(id), chunk);
    if (reader.too_large()) return too_large(most_bytes);
    if (!reader.ok()) return fail("section {} is malformed", id);
    if (id == std::to_underlying(Section::facts)) {
      chunk.end_reason = implied_end_reason(chunk);
      for (Note& note : chunk.notes) note.kind = implied_kind(note);
    }
  }
  budget -= reader.table_bytes();
  return chunk;
}

}  // namespace hotprobe::profile
