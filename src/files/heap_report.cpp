#include "files/heap_report.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <system_error>

namespace hotprobe::files {
namespace {

Result<HeapReport> totals_of(HeapFile& file, int dump) {
  HeapReport report{.subject = file.describe(dump)};
  HP_TRY(const heap::Graph graph, file.take(dump));
  HP_CHECK(report.describe(graph, ""));
  return report;
}

}  // namespace

Result<> HeapReport::describe(const heap::Graph& graph, const std::string& why, bool explains_largest) {
  // Each takes a walk through the whole heap.
  constexpr size_t kTypesExplained = 8;
  notes = graph.notes;
  totals = heap::total_by_type(graph);
  std::vector<heap::TypeTotal> largest = explains_largest ? totals.types : std::vector<heap::TypeTotal>();
  std::erase_if(largest, [](const heap::TypeTotal& total) { return total.type.is_root(); });
  std::ranges::stable_sort(largest, std::greater(), &heap::TypeTotal::bytes);
  for (const heap::TypeTotal& total : largest | std::views::take(kTypesExplained)) {
    if (Result<heap::Paths> found = heap::find_paths(graph, total.type.name))
      paths_to_largest.push_back(std::move(*found));
  }
  if (why.empty()) return {};
  HP_TRY(paths, heap::find_paths(graph, why));
  return {};
}

void HeapReport::compare_with(const HeapReport& earlier) {
  base = earlier.totals;
  base_subject = earlier.subject;
  for (const std::string& note : earlier.notes) notes.push_back("in the base, " + note);
  growth = heap::find_growth(*base, totals);
}

void HeapReport::add(const HeapReport& other) {
  heap::add_totals(totals, other.totals);
  for (const std::string& note : other.notes) {
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }
  if (other.pause.duration_ns > pause.duration_ns) pause = other.pause;
  if (other.resident && (!resident || other.resident->bytes > resident->bytes)) resident = other.resident;
}

Result<HeapReport> report_on(const std::string& path, int dump) {
  HP_TRY(HeapFile file, HeapFile::read(path, {dump}));
  return totals_of(file, dump);
}

Result<HeapReport> report_on(const HeapQuestion& question) {
  const bool holds_base = question.base == nullptr && question.base_dump > 0;
  std::set wanted{question.dump};
  if (holds_base) wanted.insert(question.base_dump);
  HP_TRY(HeapFile file, HeapFile::read(question.path, wanted));
  HeapReport report{
      .subject = file.describe(question.dump), .dumps = file.dumps(), .dump = file.resolve(question.dump)};
  const auto time_of = [&](int dump) { return dump > 0 ? report.dumps[dump - 1].unix_ns : 0; };

  HeapReport own_base;
  if (holds_base) {
    if (question.base_dump == report.dump) return fail_usage("dump {} cannot be its own base", report.dump);
    HP_TRY(own_base, totals_of(file, question.base_dump));
  }
  HP_TRY(const heap::Graph graph, file.take(question.dump));
  if (question.save) question.save(graph, time_of(report.dump));
  HP_CHECK(report.describe(graph, question.why, question.explains_largest));
  if (question.base == nullptr && !holds_base) return report;

  report.compare_with(holds_base ? own_base : *question.base);
  std::error_code ignored;
  if (report.dump == 0 || !std::filesystem::is_regular_file(question.path, ignored)) return report;
  HP_TRY(report.sites,
         find_allocation_sites(question.path, report.growth, holds_base ? time_of(question.base_dump) : 0,
                               time_of(report.dump)));
  return report;
}

Result<> within_memory(const std::function<Result<>()>& work) {
  Result<> out_of_memory = fail_with_fix("the heap needs more memory than hotprobe may take",
                                         "raise its memory limit (in the chart, agent.resources), or run it "
                                         "where it has more; in its target's container it takes only "
                                         "half of what is left, unless --force is given");
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  } catch (const std::system_error&) {  // no room for a thread's stack
    return out_of_memory;
  }
}

}  // namespace hotprobe::files
