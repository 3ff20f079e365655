#include "cli/remote/uploader.h"

#include <algorithm>

#include "cli/terminal/messages.h"
#include "profile/file_format.h"
#include "profile/labels.h"

namespace hotprobe::cli {
namespace {

constexpr int kAttempts = 4;
constexpr int64_t kFirstPauseNs = 250 * kMillisecond;
constexpr int64_t kLongestPauseNs = 10 * kSecond;
constexpr int64_t kUploadTimeoutNs = 30 * kSecond;
constexpr size_t kMostQueuedBytes = 64 << 20;

}  // namespace

Result<Uploader> Uploader::open(const ServerLink& link) {
  if (!link.is_set()) return fail_usage("name the server with --server URL");
  if (link.service.empty()) return fail_usage("name the service with --service NAME");
  HP_TRY(profile::Labels labels, profile::parse_labels(link.labels));
  HP_TRY(server::Client client, link.connect());
  return Uploader(std::move(client), link.service, std::move(labels));
}

Result<> Uploader::check_access() {
  const server::UploadOutcome outcome = client_.try_access();
  if (outcome.kind == server::UploadOutcome::Kind::stored) return {};
  if (outcome.kind != server::UploadOutcome::Kind::later) return Failure(outcome.error);
  print_warning(outcome.error.message + "; recording anyway");
  return {};
}

Result<> Uploader::send(std::string_view file) {
  // A large file on a slow line gets as long as the server allows it.
  const int64_t timeout_ns = kUploadTimeoutNs + static_cast<int64_t>(file.size() >> 16) * kSecond;
  for (int attempt = 1;; ++attempt) {
    const server::UploadOutcome outcome = client_.upload(service_, labels_, file, timeout_ns);
    if (outcome.kind == server::UploadOutcome::Kind::stored) {
      profiles_ += outcome.profiles;
      duplicates_ += outcome.duplicates;
      return {};
    }
    if (outcome.kind != server::UploadOutcome::Kind::later || attempt == kAttempts ||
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

void LiveUpload::add_options(Command& command, ServerLink& link) {
  link.add_to(command, "Also send it to this hotprobe server, as it is recorded",
              "Label it, such as version=1.4");
}

Result<std::unique_ptr<LiveUpload>> LiveUpload::open(const ServerLink& link) {
  HP_CHECK(link.check());
  auto upload = std::make_unique<LiveUpload>();
  if (!link.is_set()) return upload;
  HP_TRY(upload->uploader_, Uploader::open(link));
  HP_CHECK(upload->uploader_->check_access());
  return upload;
}

void LiveUpload::add(const profile::Recording& chunk) {
  if (!uploader_) return;
  Result<std::string> file = profile::encode_file(chunk);
  const std::lock_guard lock(mutex_);
  if (!file || queued_bytes_ > kMostQueuedBytes) {
    ++unsent_;
    last_error_ = file ? Error{"the server does not keep up"} : file.error();
    return;
  }
  queued_bytes_ += file->size();
  files_.push_back(std::move(*file));
  changed_.notify_one();
  // Only now, because attaching forks.
  if (!sender_.joinable()) sender_ = std::thread([this] { send_all(); });
}

void LiveUpload::send_all() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return finishing_ || !files_.empty(); });
    if (files_.empty()) return;
    const std::string file = std::move(files_.front());
    files_.pop_front();
    queued_bytes_ -= file.size();
    lock.unlock();
    const Result<> sent = uploader_->send(file);
    lock.lock();
    if (sent) continue;
    ++unsent_;
    last_error_ = sent.error();
    // The user is waiting now.
    if (finishing_) unsent_ += std::exchange(files_, {}).size();
  }
}

void LiveUpload::stop() {
  if (!sender_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    finishing_ = true;
  }
  changed_.notify_one();
  sender_.join();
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

}  // namespace hotprobe::cli
