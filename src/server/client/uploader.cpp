#include "server/client/uploader.h"

#include <algorithm>

#include "base/messages.h"
#include "profile/file_format.h"

namespace hotprobe::server {
namespace {

constexpr int kAttempts = 4;
constexpr int64_t kFirstPauseNs = 250 * kMillisecond;
constexpr int64_t kLongestPauseNs = 10 * kSecond;
constexpr int64_t kUploadTimeoutNs = 30 * kSecond;
constexpr int64_t kIdleSenderNs = 3600 * kSecond;

}  // namespace

Result<> Uploader::check_access() {
  const UploadOutcome outcome = client_.try_access();
  if (outcome.kind == UploadOutcome::Kind::stored) return {};
  if (outcome.kind != UploadOutcome::Kind::later) return Failure(outcome.error);
  print_warning(outcome.error.message + "; recording anyway");
  return {};
}

Result<> Uploader::send(std::string_view file) {
  // A large file on a slow line gets as long as the server allows it.
  const int64_t timeout_ns = kUploadTimeoutNs + static_cast<int64_t>(file.size() >> 16) * kSecond;
  for (int attempt = 1;; ++attempt) {
    const UploadOutcome outcome = client_.upload(service_, labels_, file, timeout_ns);
    if (outcome.kind == UploadOutcome::Kind::stored) {
      profiles_ += outcome.profiles;
      duplicates_ += outcome.duplicates;
      return {};
    }
    if (outcome.kind != UploadOutcome::Kind::later || attempt == kAttempts ||
        outcome.error.error_number == ETIMEDOUT) {
      return Failure(outcome.error);
    }
    sleep_ns(std::min(outcome.retry_after_ns.value_or(kFirstPauseNs * attempt), kLongestPauseNs));
  }
}

std::string Uploader::page_url() const {
  return fmt::format("{}/?service={}", client_.url().text(), net::percent_encode(service_));
}

std::string Uploader::summary() const {
  if (profiles_ == 0) return fmt::format("The server had it already: {}", page_url());
  return fmt::format("Uploaded {} profile{}{}: {}", profiles_, profiles_ == 1 ? "" : "s",
                     duplicates_ > 0 ? fmt::format(", and the server had {} already", duplicates_) : "",
                     page_url());
}

void LiveUpload::add(const profile::Recording& chunk) {
  if (!uploader_) return;
  Result<std::string> file = profile::encode_file(chunk);
  if (!file) return count_unsent(file.error());
  const size_t bytes = file->size();
  if (!files_.push(std::move(*file), bytes)) return count_unsent({"the server does not keep up"});
  // Only now, because attaching forks.
  if (!sender_.joinable()) sender_ = std::thread([this] { send_all(); });
}

void LiveUpload::send_all() {
  for (;;) {
    const bool finishing = finishing_;
    const std::optional<std::string> file = files_.pop(kIdleSenderNs);
    if (!file && finishing) return;
    const Result<> sent = file ? uploader_->send(*file) : Result<>();
    if (sent) continue;
    count_unsent(sent.error());
    // The user is waiting now, so the rest is not tried.
    while (finishing_ && files_.pop(0)) count_unsent(sent.error());
  }
}

void LiveUpload::count_unsent(Error cause) {
  const std::lock_guard lock(mutex_);
  ++unsent_;
  last_error_ = std::move(cause);
}

void LiveUpload::stop() {
  finishing_ = true;
  files_.close();
  if (sender_.joinable()) sender_.join();
}

Result<> LiveUpload::finish() {
  if (!uploader_) return {};
  stop();
  if (unsent_ > 0) {
    return fail_with_fix(fmt::format("{} of the recording's chunks did not reach the server: {}", unsent_,
                                     last_error_.message),
                         "send the .hotprobe file with `hotprobe upload`; what has arrived counts only once");
  }
  print_notice(uploader_->summary());
  return {};
}

}  // namespace hotprobe::server
