#include "server/upload.h"

#include <algorithm>

#include "base/text.h"
#include "formats/gzip.h"
#include "formats/input.h"
#include "profile/chunk_body.h"
#include "profile/file_format.h"
#include "profile/labels.h"
#include "profile/redact.h"
#include "profile/units.h"
#include "server/footprint.h"
#include "server/limits.h"
#include "server/marks.h"
#include "server/packing.h"
#include "server/request_counts.h"
#include "server/sample_labels.h"
#include "server/timeline_codec.h"
#include "server/trace_ids.h"

namespace hotprobe::server {

using namespace profile;

namespace {

// Leaves room to add up the usage of as many profiles as a timeline may have.
constexpr uint64_t kMaxUsage = uint64_t{1} << 49;
constexpr uint64_t kMaxSampleCount = uint64_t{1} << 36;
constexpr int64_t kMaxDurationNs = 366 * (86'400 * kSecond);

Rejection unpacks_too_large(uint64_t most) {
  return past_limit(413, kUnpackedLimit, "the upload unpacks to more than the limit of {}",
                    format_bytes(most));
}

Labels labels_of(const Labels& given, const Recording& recording) {
  Labels labels = given;
  const auto adopt = [&](const std::string& name, const std::string& value) {
    if (!value.empty() && labels.size() < kMaxLabels && check_label(name, value))
      labels.try_emplace(name, value);
  };
  if (!recording.processes.empty()) {
    const Process& process = recording.processes.front();
    adopt("runtime", process.runtime);
    adopt("runtime_version", process.version);
    adopt("pid", process.pid != 0 ? std::to_string(process.pid) : "");
    for (const auto& [name, value] : process.labels) adopt(name, value);
  }
  if (unit_of(recording, Event::cpu) == Unit::count) labels[kUnitLabel] = "count";
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return labels;
}

uint64_t table_bytes(const Recording& chunk) {
  uint64_t bytes = bytes_in_side_tables(chunk) + chunk.samples.size() * sizeof(Sample) +
                   chunk.stacks.size() * sizeof(Stack);
  for (const Frame& frame : chunk.frames) bytes += frame.size_bytes();
  return bytes;
}

Outcome<Sums> sums_of(const Recording& recording) {
  Sums sums{.profiles = 1,
            .duration_ns = std::max<int64_t>(0, recording.end_ns - recording.start_ns),
            .rows = static_cast<int64_t>(recording.samples.size()),
            .partial = recording.partial_reason.empty() ? 0 : 1};
  uint64_t count = 0;
  for (const Sample& sample : recording.samples) {
    sums.weights[static_cast<size_t>(sample.event)] += sample.weight;
    count += sample.count;
  }
  for (const Loss& loss : recording.losses) sums.lost += static_cast<int64_t>(loss.count);
  const Usage& usage = recording.usage;
  const auto most_usage = static_cast<uint64_t>(
      std::max({usage.process_cpu_ns, usage.throttled_ns, usage.cost_ns.value_or(0), sums.lost}));
  if (sums.duration_ns > kMaxDurationNs || count > kMaxSampleCount ||
      std::max({most_usage, usage.quota_periods, usage.throttled_periods}) > kMaxUsage) {
    return reject(422, "a chunk's duration, usage or number of samples is beyond anything real");
  }
  return sums;
}

Outcome<int64_t> time_of(const Upload& upload, const Recording& recording) {
  const int64_t time_s = recording.start_ns / kSecond;
  if (time_s < kFirstRealTimeS) return upload.now_s;
  if (time_s > upload.now_s + kMaxClockLeadS) {
    return past_limit(422, "clock",
                      "the recording starts at {}, more than the limit of a day ahead of the server's clock",
                      format_iso8601(recording.start_ns));
  }
  if (time_s < upload.oldest_s) {
    return past_limit(422, "retention",
                      "the recording starts at {}, and the server's retention keeps nothing before {}",
                      format_iso8601(recording.start_ns), format_iso8601(upload.oldest_s * kSecond));
  }
  return time_s;
}

Outcome<> add_profile(Prepared& prepared, const Upload& upload, std::string_view as_sent,
                      Recording recording) {
  if (prepared.profiles.size() == kMaxChunksInUpload)
    return past_limit(413, "chunks", "the upload is past the limit of {} chunks", kMaxChunksInUpload);
  redact(recording);
  // A file comes in many spellings: gzipped or not, as it is or converted by `hotprobe upload`.
  const Result<std::string> content = encode_body(recording);
  if (!content) return past_limit(413, kUnpackedLimit, "a chunk is too large: {}", content.error().message);
  Profile& profile = prepared.profiles.emplace_back();
  profile.service = upload.service;
  profile.labels = labels_of(upload.labels, recording);
  profile.series_id = digest_of({upload.service, encode_labels(profile.labels)});
  profile.id = digest_of({bytes_of(profile.series_id), *content});
  profile.former_id = digest_of({bytes_of(profile.series_id), as_sent});
  if (!recording.processes.empty())
    profile.command = valid_utf8(std::string_view(recording.processes.front().command).substr(0, 1024));
  HP_OBTAIN(profile.time_s, time_of(upload, recording));
  HP_OBTAIN(profile.sums, sums_of(recording));
  prepared.partial = prepared.partial || !recording.partial_reason.empty();
  profile.trace_keys = trace_keys_of(recording);
  fold_request_count(recording);
  fold_marks(recording, profile.labels);
  fold_sample_labels(recording);
  profile.recording = std::move(recording);
  return {};
}

Outcome<Prepared> prepare_recording(const Upload& upload, std::string_view file, uint64_t unpacked_bytes) {
  Prepared prepared;
  FileReader reader(file);
  reader.limit_memory(unpacked_bytes);
  uint64_t copied_bytes = 0;
  for (;;) {
    Result<std::optional<Recording>> chunk = reader.next();
    if (!chunk && chunk.error().error_number == E2BIG) return unpacks_too_large(unpacked_bytes);
    if (!chunk) return reject(400, "{}", chunk.error().message);
    if (!*chunk) return prepared;
    if (reader.last_block().empty()) {
      if (prepared.profiles.empty()) return reject(400, "{}", (*chunk)->partial_reason);
      prepared.partial = true;
    } else {
      HP_REQUIRE(add_profile(prepared, upload, reader.last_block(), std::move(**chunk)));
      // Each profile has its own copy of the labels, however small its chunk is.
      copied_bytes += bytes_in(prepared.profiles.back().labels);
      if (copied_bytes > unpacked_bytes) return unpacks_too_large(unpacked_bytes);
    }
  }
}

Outcome<Prepared> prepare_import(const Upload& upload, std::string_view file, uint64_t unpacked_bytes) {
  Prepared prepared;
  Outcome<> added;
  Validator validator;
  uint64_t held_bytes = 0;
  const Digest content = digest_of({file});
  const Result<> read = formats::decode_profile(file, upload.importers, [&](Recording&& chunk) -> Result<> {
    // The importer bounds one chunk, but a trace has many.
    if (held_bytes > unpacked_bytes) {
      added = unpacks_too_large(unpacked_bytes);
      return fail("{}", added.error().message);
    }
    HP_CHECK(validator.check(chunk));
    held_bytes += table_bytes(chunk);
    added = add_profile(prepared, upload, fmt::format("{}{}", bytes_of(content), prepared.profiles.size()),
                        std::move(chunk));
    if (!added) return fail("{}", added.error().message);
    return {};
  });
  HP_REQUIRE(added);
  if (!read) return reject(400, "{}", read.error().message);
  return prepared;
}

}  // namespace

Outcome<Prepared> prepare(const Upload& upload, uint64_t unpacked_bytes) {
  std::string unpacked;
  std::string_view file = upload.body;
  if (file.empty()) return reject(400, "the body is empty; send a recording as the body of the request");
  for (int layer = 0; formats::is_gzip(file); ++layer) {
    if (layer == 2) return reject(400, "the body is gzipped more than twice");
    Result<std::string> inner = formats::gunzip(file, unpacked_bytes);
    if (!inner && inner.error().error_number == E2BIG) return unpacks_too_large(unpacked_bytes);
    if (!inner) return reject(400, "{}", inner.error().message);
    file = unpacked = std::move(*inner);
  }
  HP_OBTAIN(Prepared prepared, file.starts_with(kFileMagic) ? prepare_recording(upload, file, unpacked_bytes)
                                                            : prepare_import(upload, file, unpacked_bytes));
  if (prepared.profiles.empty()) return reject(400, "the recording has no chunk");
  return prepared;
}

}  // namespace hotprobe::server
