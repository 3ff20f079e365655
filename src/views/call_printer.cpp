#include "views/call_printer.h"

#include <iterator>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/text.h"

namespace hotprobe::views {

using namespace profile;

namespace {

// PHP code outside any function takes no arguments.
bool is_top_level(std::string_view name) {
  return name == "{main}" || name.starts_with("{file:") || name.starts_with("{eval:");
}

constexpr size_t kFlushBytes = 64 << 10;
constexpr uint32_t kMaxIndentedLevels = 40;

class TreePrinter : public CallPrinter {
 public:
  explicit TreePrinter(const Options& options) : CallPrinter(options) {}

  void begin_request(const Lane& lane, const Request& request) override {
    start_line(lane, request.start_ns);
    out_ += fmt::format("{}{}{}  {}{}", strong_, printable(request.title()), plain_, faint_,
                        request.already_running ? "already running" : "started");
    if (!request.path.empty() && !request.script.empty()) out_ += ", " + printable(request.script);
    out_ += plain_;
    end_line();
  }

  void end_request(const Lane& lane, const Request& request, const RequestEnd& end) override {
    if (!end.finished) return;
    start_line(lane, end.end_ns);
    out_ += fmt::format("{}{}{}  ended{} after {}{}", strong_, printable(request.title()), plain_,
                        end.status != 0 ? fmt::format(" with status {}", end.status) : "",
                        request.already_running ? "more than " : "", time(end.end_ns - request.start_ns));
    end_line();
  }

  void enter(const Lane& lane, const Call& call, Values arguments) override {
    start_call(lane, call, call.start_ns, '>');
    if (call.resumed) {
      out_ += " resumed";
    } else if (options_.with_values && !is_top_level(call.callee->name)) {
      out_ += '(';
      out_ += arguments.text();
      out_ += ')';
    }
    if (call.callee->name == "{main}") out_ += ' ' + printable(call.callee->frame.file);
    if (!call.query.empty()) out_ += fmt::format("  {}{}{}", strong_, printable(call.query), plain_);
    if (!call.site_file.empty()) {
      auto [site, is_new] = files_.try_emplace(call.site_file.data());
      if (is_new) site->second = printable(call.site_file);
      fmt::format_to(std::back_inserter(out_), "  {}at {}:{}{}", faint_, site->second, call.site_line,
                     plain_);
    }
    end_line();
  }

  void leave(const Lane& lane, const Call& call, const CallEnd& end) override {
    start_call(lane, call, end.end_ns, '<');
    const std::string result = end.result.text();
    if (end.outcome == Outcome::threw) out_ += bad_;
    if (end.outcome != Outcome::returned) {
      out_ += ' ';
      out_ += to_string(end.outcome);
    }
    if (!result.empty()) {
      out_ += end.outcome == Outcome::returned ? " = " : " ";
      out_ += result;
    }
    if (end.outcome == Outcome::threw) out_ += plain_;
    const std::string total = time(end.end_ns - call.start_ns);
    if (end.outcome == Outcome::unfinished) {
      fmt::format_to(std::back_inserter(out_), "  {}at least {}{}", faint_, total, plain_);
    } else {
      fmt::format_to(std::back_inserter(out_), "  {}total {}, self {}{}", faint_, total, time(end.self_ns),
                     plain_);
    }
    if (!call.held_by.empty()) out_ += "  held by " + printable(call.held_by);
    end_line();
  }

  void drop(const Lane& lane, int64_t time_ns, uint64_t calls) override {
    start_line(lane, time_ns);
    out_ += fmt::format("{}... {} calls dropped{}", bad_, format_count(static_cast<int64_t>(calls)), plain_);
    end_line();
  }

 private:
  std::string time(int64_t duration_ns) const {
    return options_.resolution_ns == 0 ? format_call_time(duration_ns) : "~" + format_duration(duration_ns);
  }

  void add_time_of_day(int64_t time_ns) {
    if (time_ns / kMillisecond != millisecond_) {
      millisecond_ = time_ns / kMillisecond;
      time_of_day_ =
          fmt::format("{}{}.{:03}{} ", faint_, format_time(time_ns, "%H:%M:%S"), millisecond_ % 1000, plain_);
    }
    out_ += time_of_day_;
  }

  void start_line(const Lane& lane, int64_t time_ns) {
    if (first_lane_ == 0) {
      first_lane_ = lane.id;
      if (options_.resolution_ns != 0)
        out_ += fmt::format(
            "Sampled calls, at a resolution of {}; repeated calls from one line can look like one:\n",
            format_duration(options_.resolution_ns));
    }
    add_time_of_day(time_ns);
    options_.name_lanes |= lane.id != first_lane_;
    if (options_.name_lanes)
      fmt::format_to(std::back_inserter(out_), "{}[{}]{} ", faint_, lane.thread_id, plain_);
  }

  void start_call(const Lane& lane, const Call& call, int64_t time_ns, char arrow) {
    start_line(lane, time_ns);
    out_.append(2 * (std::min(call.depth, kMaxIndentedLevels) + 1), ' ');
    if (call.depth > kMaxIndentedLevels) out_ += fmt::format("({}) ", call.depth + 1);
    if (call.callee->id >= names_.size()) names_.resize(call.callee->id + 1);
    std::string& name = names_[call.callee->id];
    if (name.empty()) name = printable(call.callee->name);
    out_ += arrow;
    out_ += ' ';
    out_ += name;
  }

  uint64_t first_lane_ = 0;
  int64_t millisecond_ = -1;
  std::string time_of_day_;
  std::vector<std::string> names_;  // escaped once, by callee
  std::unordered_map<const char*, std::string> files_;
  const std::string_view strong_ = options_.colour ? "\x1b[1m" : "";
  const std::string_view faint_ = options_.colour ? "\x1b[2m" : "";
  const std::string_view bad_ = options_.colour ? "\x1b[31m" : "";
  const std::string_view plain_ = options_.colour ? "\x1b[0m" : "";
};

class JsonPrinter : public CallPrinter {
 public:
  explicit JsonPrinter(const Options& options) : CallPrinter(options) {}

  void begin_request(const Lane& lane, const Request& request) override {
    start("request", lane, request.start_ns);
    add_request(request);
    add("already_running", request.already_running);
    finish();
  }

  void end_request(const Lane& lane, const Request& request, const RequestEnd& end) override {
    start("request_end", lane, end.end_ns);
    add_request(request);
    if (end.status != 0) add("status", end.status);
    add("finished", end.finished);
    add_length(end.end_ns - request.start_ns, end.finished && !request.already_running);
    finish();
  }

  void enter(const Lane& lane, const Call& call, Values arguments) override {
    start("enter", lane, call.start_ns);
    add_call(call);
    if (options_.with_values && !call.resumed) add("arguments", json_string(arguments.text()));
    if (call.resumed) add("resumed", true);
    if (!call.site_file.empty()) {
      add("site_file", json_string(call.site_file));
      add("site_line", call.site_line);
    }
    finish();
  }

  void leave(const Lane& lane, const Call& call, const CallEnd& end) override {
    start("exit", lane, end.end_ns);
    add_call(call);
    add("outcome", json_string(to_string(end.outcome)));
    if (!end.result.bytes.empty()) add("result", json_string(end.result.text()));
    const bool is_whole = end.outcome != Outcome::unfinished;
    add_length(end.end_ns - call.start_ns, is_whole);
    is_whole ? add("self_ns", end.self_ns) : add("self_ns", "null");
    finish();
  }

  void drop(const Lane& lane, int64_t time_ns, uint64_t calls) override {
    start("dropped", lane, time_ns);
    add("calls", calls);
    finish();
  }

 private:
  template <typename Value>
  void add(std::string_view key, const Value& value) {
    fmt::format_to(std::back_inserter(out_), ",\"{}\":{}", key, value);
  }

  void start(std::string_view type, const Lane& lane, int64_t time_ns) {
    fmt::format_to(std::back_inserter(out_), R"({{"type":"{}","pid":{},"thread":{},"time_ns":{})", type,
                   lane.process.pid, lane.thread_id, time_ns);
    if (options_.resolution_ns != 0) add("resolution_ns", options_.resolution_ns);
  }

  void add_length(int64_t seen_ns, bool is_whole) {
    if (!is_whole) add("total_ns", "null");
    add(is_whole ? "total_ns" : "at_least_ns", seen_ns);
  }

  void add_request(const Request& request) {
    add("method", json_string(request.method));
    add("path", json_string(request.path));
    add("script", json_string(request.script));
  }

  void add_call(const Call& call) {
    add("name", json_string(call.callee->name));
    add("depth", call.depth);
    if (!call.query.empty()) add("query", json_string(call.query));
    if (!call.held_by.empty()) add("held_by", json_string(call.held_by));
  }

  void finish() {
    out_ += '}';
    end_line();
  }
};

}  // namespace

std::unique_ptr<CallPrinter> CallPrinter::create(const Options& options) {
  if (options.json) return std::make_unique<JsonPrinter>(options);
  return std::make_unique<TreePrinter>(options);
}

void CallPrinter::end_line() {
  out_ += '\n';
  if (out_.size() >= kFlushBytes) flush();
}

const Result<>& CallPrinter::flush() {
  if (status_ && !out_.empty()) status_ = options_.print(out_);
  out_.clear();
  return status_;
}

std::string format_call_time(int64_t duration_ns) {
  if (duration_ns < kMicrosecond) return fmt::format("{} ns", duration_ns);
  if (duration_ns < 100 * kMicrosecond)
    return fmt::format("{}.{} µs", duration_ns / 1000, duration_ns / 100 % 10);
  return format_duration(duration_ns);
}

}  // namespace hotprobe::views
