// The nodes of an address as one database: any of them can answer for all.
#pragma once

#include <deque>

#include "server/clickhouse/node.h"
#include "server/clickhouse/schema.h"
#include "server/store.h"

namespace hotprobe::server::clickhouse {

// Any number of threads may use it.
class Database {
 public:
  explicit Database(Address address);

  const Address& address() const { return address_; }
  std::string name_of(const Table& table) const { return shared_name(address_, table); }

  // Creates the tables on every node that can be reached and may lack them. Fails if no node has them.
  Result<> prepare();
  // Those that had the tables when they last answered.
  std::vector<Node*> prepared_nodes();

  // Gives RowBinary. With `limits`, running out of time or memory is the query's fault: too_costly(). The
  // answer stays charged to them.
  Result<std::string> select(Statement statement, const QueryLimits* limits = nullptr);
  // Returns once the shards have the rows.
  Result<> insert(const Table& table, std::string_view rows);

 private:
  struct Member {
    Member(const net::Url& url, const std::string& ca_file) : node(url, ca_file) {}
    Node node;
    std::atomic<bool> prepared = false;
  };

  Result<> prepare(Member& member);
  Result<> check_cluster(Node& node) const;
  Result<std::string> run_on(Member& member, const Statement& statement, Deadline deadline);
  Result<std::string> run_anywhere(const Statement& statement, bool stop_if_costly);

  Address address_;
  std::deque<Member> members_;
  // Stays with the node that answered last, because one that has just come back is behind.
  std::atomic<size_t> preferred_ = 0;
};

}  // namespace hotprobe::server::clickhouse
