// One ClickHouse server, over HTTP.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "net/client.h"

namespace hotprobe::server::clickhouse {

using Version = int;  // 2602 is 26.2
constexpr Version kFirstModernVersion = 2200;

// Its SQL holds only our own words and numbers: all foreign text travels as RowBinary.
struct Statement {
  std::string sql;
  std::string_view rows;                              // for an INSERT
  std::map<std::string, std::vector<uint64_t>> sets;  // for `IN name`; too long for the text of a query
  net::Fields settings;
  // Each with the first version that gets it. An older one would refuse the statement.
  std::vector<std::tuple<Version, std::string, std::string>> newer_settings;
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
  bool is_modern() const { return version_ >= kFirstModernVersion; }

 private:
  Result<net::Client> borrow_client();

  net::Url url_;
  net::ClientOptions options_;
  std::atomic<Version> version_ = 0;
  std::mutex mutex_;
  std::vector<net::Client> idle_;
};

}  // namespace hotprobe::server::clickhouse
