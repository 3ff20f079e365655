// One ClickHouse server, over HTTP.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "net/client.h"

namespace hotprobe::server::clickhouse {

// Its SQL holds only our own words and numbers: all foreign text travels as RowBinary.
struct Statement {
  std::string sql;
  std::string_view rows;                              // for an INSERT
  std::map<std::string, std::vector<uint64_t>> sets;  // for `IN name`; too long for the text of a query
  net::Fields settings;
  net::Fields modern_settings;  // an old server would refuse the statement for these
  Deadline deadline = Deadline::after(30 * kSecond);
  std::function<bool(size_t bytes)> admit;  // asked for each piece of the answer; a no gives E2BIG
};

// Error::error_number is E2BIG if ClickHouse ran out of time or memory, EAGAIN if it only needs a moment, and
// EFBIG if a partition is larger than it lets anyone drop.
Error error_of_answer(int status, std::string_view body);

// Any number of threads may use it.
class Node {
 public:
  Node(net::Url url, const std::string& ca_file);

  std::string name() const { return url_.address.text(); }
  Result<std::string> run(const Statement& statement, Deadline deadline);
  Result<std::string> run(std::string sql);

  Result<> learn_version();
  int major_version() const { return major_version_; }
  bool is_modern() const;

 private:
  Result<net::Client> borrow_client();

  net::Url url_;
  net::ClientOptions options_;
  std::atomic<int> major_version_ = 0;
  std::mutex mutex_;
  std::vector<net::Client> idle_;
};

}  // namespace hotprobe::server::clickhouse
