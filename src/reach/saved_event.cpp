#include "reach/saved_event.h"

#include "files/runtime_tables.h"
#include "views/why_view.h"

namespace hotprobe::reach {
namespace {

Result<> save_text(const std::filesystem::path& path, std::string_view text) {
  HP_TRY(AtomicFile file, AtomicFile::create(path));
  HP_CHECK(file.write(text));
  return file.commit();
}

}  // namespace

SavedEvent::SavedEvent(std::filesystem::path path, files::Outputs outputs)
    : path_(std::move(path)),
      outputs_(std::move(outputs)),
      summary_(files::frame_rules(), {.only_findings = true}) {}

Result<std::unique_ptr<SavedEvent>> SavedEvent::begin(const watch::EventFolder& folder,
                                                      std::span<const watch::Firing> firings) {
  std::vector<std::string_view> names;
  for (const watch::Firing& firing : firings) names.push_back(firing.rule.name());
  HP_TRY(std::filesystem::path path, folder.add(firings.front().time_ns, names));
  Result<files::Outputs> opened =
      files::Outputs::open({path / watch::kRecordingFile, path / watch::kReportFile}, {});
  if (std::error_code ignored; !opened) std::filesystem::remove(path, ignored);
  HP_TRY(files::Outputs outputs, std::move(opened));
  return std::unique_ptr<SavedEvent>(new SavedEvent(std::move(path), std::move(outputs)));
}

Result<> SavedEvent::add(profile::Recording chunk) {
  summary_.add(chunk);
  return outputs_.add(std::move(chunk));
}

Result<> SavedEvent::break_off(std::string reason) {
  profile::Recording last;
  last.start_ns = last.end_ns = summary_.facts().end_ns;
  last.set_interruption({std::move(reason)});
  return add(std::move(last));
}

Result<> SavedEvent::add_dump(std::string_view text) const {
  return save_text(path_ / watch::kDumpFile, text);
}

Result<> SavedEvent::finish(const std::vector<std::string>& target, const std::string& pod, bool json) {
  const Result<> finished = outputs_.finish();
  const std::array examined{
      views::Examined{.summary = &summary_, .recording = {path_ / watch::kRecordingFile}, .target = target}};
  HP_CHECK(save_text(path_ / watch::kFindingsFile, views::why_page(examined, {}).text()));
  HP_CHECK(save_text(path_ / watch::kFindingsJsonFile, views::why_json(examined)));
  HP_CHECK(finished);
  return views::print_result(views::event_gist(summary_, path_, pod, json));
}

}  // namespace hotprobe::reach
