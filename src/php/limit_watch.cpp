#include "php/limit_watch.h"

#include <algorithm>
#include <csignal>
#include <ranges>

#include "base/clock.h"
#include "base/text.h"
#include "heap/totals.h"
#include "php/heap_graph.h"
#include "php/heap_taking.h"

namespace hotprobe::php {
namespace {

constexpr int64_t kLimitLookNs = kMillisecond;
constexpr int64_t kSteadyNs = 5 * kSecond;
constexpr uint64_t kAnalysesPerLimit = 6;
constexpr size_t kRowsOfEvidence = 3;
constexpr size_t kLongestError = 1024;
constexpr std::string_view kLimitError = "Allowed memory size of";

std::string list_largest(std::vector<heap::TypeTotal> types, int64_t heap::TypeTotal::* size,
                         int64_t all_bytes) {
  std::ranges::stable_sort(types, std::greater(), size);
  std::string text;
  for (const heap::TypeTotal& total : types | std::views::take(kRowsOfEvidence)) {
    if (total.*size < all_bytes / 20) break;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", total.type.name, format_bytes(total.*size));
  }
  return text;
}

// Empty if the heap went away under the copy.
std::vector<std::string> describe_holders(pid_t pid, const HeapOwner& owner) {
  ProcessMemory memory(pid);
  HeapCopy copy(memory, owner);
  if (!copy.copy(largest_affordable_heap())) return {};
  const Result<heap::Graph> graph = build_heap_graph(copy);
  if (!graph) return {};
  heap::Totals totals = heap::total_by_type(*graph);
  if (totals.unreachable_bytes > totals.bytes / 2) return {};
  std::vector<std::string> lines;
  if (const std::string roots = list_largest(totals.types, &heap::TypeTotal::held, totals.bytes);
      !roots.empty())
    lines.push_back(
        fmt::format("of {} shortly before, most was held by {}", format_bytes(totals.bytes), roots));
  lines.push_back("by type: " + list_largest(std::move(totals.types), &heap::TypeTotal::bytes, totals.bytes));
  return lines;
}

// They became zend_strings one after the other.
std::string read_error_text(Snapshot& snapshot, uint64_t member, bool is_counted) {
  const uint64_t address = snapshot.word(member).value_or(0);
  return valid_utf8(is_counted ? snapshot.string(address, kLongestError).value_or("")
                               : snapshot.c_string(address, kLongestError));
}

}  // namespace

LimitWatch::LimitWatch(pid_t pid, const HeapOwner& owner, uint64_t limit_bytes, uint64_t known_bytes)
    : pid_(pid),
      owner_(owner),
      limit_bytes_(limit_bytes),
      known_bytes_(known_bytes),
      grew_ns_(unix_ns()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool LimitWatch::is_steady() const {
  return unix_ns() - grew_ns_ >= kSteadyNs;
}

void LimitWatch::run(const std::stop_token& stop) {
  // They are to wake the thread that samples.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  ProcessMemory memory(pid_);
  Snapshot snapshot;
  for (bool goes_on = true; goes_on && !stop.stop_requested();) {
    snapshot.begin(memory);
    goes_on = look(snapshot);
    if (goes_on) sleep_ns(kLimitLookNs);
  }
  await_analysis();
  is_over_ = true;
}

bool LimitWatch::look(Snapshot& snapshot) {
  constexpr uint32_t kFatalError = 1, kTimedOut = 2, kFatalStatus = 255;
  const Layout& layout = *owner_.layout;
  const Globals& globals = owner_.globals;
  const auto number = [&](uint64_t address, size_t size) {
    const std::string_view bytes = snapshot.bytes(address, size);
    return bytes.empty() ? 0U : size == 1 ? field<uint8_t>(bytes, 0) : field<uint32_t>(bytes, 0);
  };
  const std::array<Range, 3> ranges{
      {owner_.place.figures(),
       {globals.executor + layout.executor_exit_status, sizeof(uint32_t)},
       {globals.core + layout.core_connection,
        layout.core_error_file + 2 * sizeof(uint64_t) - layout.core_connection}}};
  snapshot.fetch(ranges);
  if (number(globals.executor + layout.executor_exit_status, sizeof(uint32_t)) == kFatalStatus &&
      number(globals.core + layout.core_error_type, sizeof(uint32_t)) == kFatalError) {
    const std::string message =
        read_error_text(snapshot, globals.core + layout.core_error_message, layout.major >= 8);
    const std::string file = read_error_text(snapshot, globals.core + layout.core_error_file,
                                             std::pair(layout.major, layout.minor) >= std::pair(8U, 1U));
    const uint32_t line = number(globals.core + layout.core_error_line, sizeof(uint32_t));
    // Once the message is freed: an uncaught exception does not bail out, and a time-out leaves a mark.
    const bool was_it = message.empty()
                            ? number(globals.compiler + layout.compiler_bailed_out, 1) != 0 &&
                                  (number(globals.core + layout.core_connection, 1) & kTimedOut) == 0
                            : message.starts_with(kLimitError);
    if (was_it) {
      death_ = {unix_ns(),
                fmt::format("{} {}line {}",
                            message.empty() ? fmt::format("{} {} bytes exhausted", kLimitError, limit_bytes_)
                                            : message,
                            file.empty() ? "on " : fmt::format("in {} on ", file), line)};
      return false;
    }
  }
  const auto usage = owner_.place.usage_in(snapshot.rest_from(ranges.front()));
  // The peak begins anew with each request.
  if (!usage || usage->peak_bytes < highest_bytes_) return false;
  if (usage->peak_bytes > highest_bytes_ + limit_bytes_ / 1000) {
    grew_ns_ = unix_ns();
    highest_bytes_ = usage->peak_bytes;
  }
  if (usage->bytes >= std::max(known_bytes_, analysed_bytes_ + limit_bytes_ / kAnalysesPerLimit))
    begin_analysis(usage->bytes);
  return true;
}

void LimitWatch::begin_analysis(uint64_t bytes) {
  if (analysis_.valid() && analysis_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  await_analysis();
  analysed_bytes_ = bytes;
  analysis_ = std::async(std::launch::async, describe_holders, pid_, owner_);
}

void LimitWatch::await_analysis() {
  if (!analysis_.valid()) return;
  if (std::vector<std::string> found = analysis_.get(); !found.empty()) holders_ = std::move(found);
}

std::optional<LimitWatch::Death> LimitWatch::take_death() {
  thread_ = {};
  if (death_)
    death_->evidence =
        holders_.empty() ? std::vector<std::string>{"its heap was gone before it could be copied"} : holders_;
  return death_;
}

uint64_t LimitWatch::highest_bytes() {
  thread_ = {};
  return highest_bytes_;
}

}  // namespace hotprobe::php
