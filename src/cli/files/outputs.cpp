#include "cli/files/outputs.h"

#include <algorithm>

#include "base/text.h"
#include "formats/chrome_trace.h"
#include "formats/folded.h"
#include "formats/html.h"
#include "formats/pprof.h"
#include "formats/speedscope.h"
#include "profile/file_format.h"

namespace hotprobe::cli {

using namespace profile;

Result<Format> format_for(const std::string& path) {
  constexpr auto kExtensions = std::to_array<std::pair<std::string_view, Format>>({
      {".hotprobe", Format::hotprobe},
      {".html", Format::html},
      {".pprof", Format::pprof},
      {".pb.gz", Format::pprof},
      {".speedscope.json", Format::speedscope},
      {".folded", Format::folded},
      {".trace.json", Format::chrome_trace},
      {".chromium.json", Format::chrome_trace},  // as dotnet-trace names it
  });
  // The dot lets a plain "trace.json" count too.
  const std::string name = "." + to_lower(base_name(path));
  std::string known;
  for (const auto& [extension, format] : kExtensions) {
    if (name.ends_with(extension) && path.contains('.')) return format;
    known.append(known.empty() ? "" : ", ") += extension;
  }
  return fail_usage("cannot tell the format of '{}'; end its name with one of {}", path, known);
}

Result<Outputs> Outputs::open(const std::vector<std::string>& paths, const Options& options) {
  for (const std::string& path : paths) HP_CHECK(format_for(path));
  Outputs outputs;
  outputs.options_ = options;
  for (const std::string& path : paths) {
    if (std::ranges::count(outputs.outputs_, path, [](const Output& o) { return o.file.path(); }) > 0)
      continue;
    HP_TRY(const Format format, format_for(path));
    HP_TRY(AtomicFile file, AtomicFile::create(path));
    if (format == Format::hotprobe) {
      HP_CHECK(file.write(encode_file_header()));
    } else if (format == Format::speedscope) {
      outputs.speedscope_ =
          std::make_shared<formats::SpeedscopeWriter>(options.only_event ? options.event : std::nullopt);
    } else if (format != Format::pprof && format != Format::folded) {
      outputs.merger_.emplace(Merger::Keep::everything);
    } else if (!outputs.merger_) {
      outputs.merger_.emplace(Merger::Keep::totals);
    }
    outputs.outputs_.push_back({std::move(file), format});
  }
  return outputs;
}

Result<> Outputs::add(const Recording& chunk) {
  if (merger_) merger_->add(chunk);
  return append(chunk);
}

Result<> Outputs::add(Recording&& chunk) {
  Result<> appended = append(chunk);
  if (merger_) merger_->add(std::move(chunk));
  return appended;
}

Result<> Outputs::append(const Recording& chunk) {
  if (speedscope_) speedscope_->add(chunk);
  std::optional<Result<std::string>> encoded;
  Result<> outcome;
  for (Output& output : outputs_) {
    if (output.format != Format::hotprobe || output.failed) continue;
    if (!encoded) encoded = encode_chunk(chunk);
    Result<> written = *encoded ? output.file.write(**encoded) : Failure(encoded->error());
    if (written && options_.live) written = output.file.commit();
    output.failed = !written;
    if (outcome) outcome = written;
  }
  return outcome;
}

Result<> Outputs::complete(Output& output) const {
  const formats::Sink sink = [&](std::string_view bytes) { return output.file.write(bytes); };
  const std::optional<Event> only = options_.only_event ? options_.event : std::nullopt;
  switch (output.format) {
    case Format::hotprobe:
      return sink(encode_file_end());
    case Format::html: {
      HP_TRY(const std::string page, formats::to_html(merger_->merged(), options_.event));
      return sink(page);
    }
    case Format::pprof:
      return formats::write_pprof(merger_->merged(), only, sink);
    case Format::speedscope:
      return speedscope_->write(sink);
    case Format::folded:
      return formats::write_folded(merger_->merged(), options_.event, sink);
    case Format::chrome_trace:
      return formats::write_chrome_trace(merger_->merged(), only, sink);
  }
  return {};
}

Result<> Outputs::finish() {
  Result<> outcome;
  for (Output& output : outputs_) {
    if (output.failed) continue;
    Result<> written = complete(output);
    if (written) written = output.file.commit();
    if (written) saved_.push_back(output.file.path());
    if (outcome) outcome = written;
  }
  return outcome;
}

}  // namespace hotprobe::cli
