// Takes uploads from many threads within bounded memory, and commits those that arrive together as one batch.
#pragma once

#include "server/gate.h"
#include "server/limits.h"
#include "server/quota.h"
#include "server/upload.h"

namespace hotprobe::server {

struct Receipt {
  size_t profiles = 0;
  size_t duplicates = 0;
  bool partial = false;
  int64_t from_s = INT64_MAX;
  int64_t to_s = 0;
  profile::Labels labels;  // of its first profile
  bool has_own_time = true;
};

class Ingest {
 public:
  Ingest(Store& store, const Limits& limits, DropLog& drops);

  // Returns once the upload is durable.
  Outcome<Receipt> accept(const Upload& upload);

  size_t active_series() const { return series_.size(); }

 private:
  struct Job {
    const std::vector<Profile>* profiles = nullptr;
    bool is_late = false;
    std::optional<Result<size_t>> added;
  };

  Outcome<> admit_series(const Upload& upload, const std::vector<Profile>& profiles);
  // Returns the number of samples that have lost their path.
  uint64_t admit_endpoints(const Upload& upload, std::vector<Profile>& profiles);
  Result<size_t> commit(Job job);
  Result<std::vector<size_t>> write(const std::vector<Job*>& jobs);

  Store& store_;
  Limits limits_;
  DropLog& drops_;
  Quota series_;
  Quota endpoints_;
  Quota details_;
  Gate uploads_;
  Gate large_uploads_;

  std::mutex mutex_;
  std::condition_variable due_;
  std::condition_variable written_;
  std::vector<Job*> queue_;
  bool writing_ = false;
};

}  // namespace hotprobe::server
