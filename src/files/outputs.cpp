#include "files/outputs.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "analysis/call_digest.h"
#include "base/text.h"
#include "files/runtime_tables.h"
#include "formats/chrome_calls.h"
#include "formats/chrome_trace.h"
#include "formats/folded.h"
#include "formats/html.h"
#include "formats/pprof.h"
#include "formats/speedscope.h"
#include "profile/call_spans.h"
#include "profile/file_format.h"

namespace hotprobe::files {

using namespace profile;

namespace {

// A device or a pipe keeps its mode.
Result<> keep_to_owner(const AtomicFile& file) {
  struct stat status{};
  if (fstat(file.fd(), &status) != 0 || (S_ISREG(status.st_mode) && fchmod(file.fd(), 0600) != 0))
    return fail_errno("cannot keep others from reading {}", file.path());
  return {};
}

}  // namespace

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
  std::optional<Merger::Keep> keep;  // the most that any format needs
  for (const std::string& path : paths) {
    if (std::ranges::count(outputs.outputs_, path, [](const Output& o) { return o.file.path(); }) > 0)
      continue;
    HP_TRY(const Format format, format_for(path));
    HP_TRY(AtomicFile file, AtomicFile::create(path, options.readers));
    if (format == Format::hotprobe) {
      HP_CHECK(file.write(encode_file_header()));
    } else if (format == Format::speedscope) {
      outputs.speedscope_ =
          std::make_shared<formats::SpeedscopeWriter>(options.only_event ? options.event : std::nullopt);
    } else if (format != Format::pprof && format != Format::folded) {
      keep = Merger::Keep::everything;
    } else {
      keep = std::min(keep.value_or(Merger::Keep::totals),
                      format == Format::pprof ? Merger::Keep::totals_by_context : Merger::Keep::totals);
    }
    outputs.outputs_.push_back({std::move(file), format});
  }
  if (keep) outputs.merger_.emplace(*keep);
  return outputs;
}

// Calls are too many to be merged whole.
void Outputs::prepare_for(const Recording& first_chunk) {
  if (!holds_calls(first_chunk)) return;
  const auto wants = [&](Format format) { return std::ranges::count(outputs_, format, &Output::format) > 0; };
  for (Output& output : outputs_) {
    if (output.format == Format::chrome_trace) output.calls = std::make_shared<formats::ChromeCallWriter>();
  }
  merger_.reset();
  if (!wants(Format::html) && !wants(Format::pprof) && !wants(Format::folded)) return;
  merger_.emplace(wants(Format::html) ? Merger::Keep::everything : Merger::Keep::totals);
  digest_ =
      std::make_shared<analysis::CallDigest>(wants(Format::html) ? analysis::CallDigest::kMaxPageCalls : 0);
}

Result<> Outputs::add(const Recording& chunk) {
  Result<> appended = append(chunk);
  if (digest_) {
    merger_->add(digest_->add(chunk));
  } else if (merger_) {
    merger_->add(chunk);
  }
  return appended;
}

Result<> Outputs::add(Recording&& chunk) {
  if (digest_ || holds_calls(chunk)) return add(std::as_const(chunk));
  Result<> appended = append(chunk);
  if (merger_) merger_->add(std::move(chunk));
  return appended;
}

Result<> Outputs::append(const Recording& chunk) {
  if (!std::exchange(has_chunks_, true)) prepare_for(chunk);
  if (speedscope_) speedscope_->add(chunk);
  const bool is_private = holds_values(chunk);
  std::optional<Result<std::string>> encoded;
  const auto append_to = [&](Output& output) -> Result<> {
    if (is_private) HP_CHECK(keep_to_owner(output.file));
    if (output.calls)
      return output.calls->add(chunk, [&](std::string_view bytes) { return output.file.write(bytes); });
    if (output.format != Format::hotprobe) return {};
    if (!encoded) encoded = encode_chunk(chunk);
    if (!*encoded) return Failure(encoded->error());
    HP_CHECK(output.file.write(**encoded));
    return options_.live ? output.file.commit() : Result<>();
  };
  Result<> outcome;
  for (Output& output : outputs_) {
    if (output.failed) continue;
    const Result<> written = append_to(output);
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
      HP_TRY(const std::string page, formats::to_html(merger_->merged(), frame_rules(), options_.event));
      return sink(page);
    }
    case Format::pprof:
      return formats::write_pprof(merger_->merged(), only, sink);
    case Format::speedscope:
      return speedscope_->write(sink);
    case Format::folded:
      return formats::write_folded(merger_->merged(), options_.event, sink);
    case Format::chrome_trace:
      if (output.calls) return output.calls->finish(sink);
      return formats::write_chrome_trace(merger_->merged(), only, sink);
  }
  return {};
}

Result<> Outputs::finish() {
  if (digest_) merger_->add(digest_->finish());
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

}  // namespace hotprobe::files
