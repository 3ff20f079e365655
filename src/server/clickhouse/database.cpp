#include "server/clickhouse/database.h"

#include <algorithm>

#include "server/clickhouse/row_binary.h"

namespace hotprobe::server::clickhouse {
namespace {

constexpr Version kFirstVersionThatAlwaysDeduplicates = 2602;
constexpr int64_t kRetryPauseNs = 50 * kMillisecond;
constexpr int64_t kQuorumWaitNs = 5 * kSecond;
// ClickHouse's own "too slow" must arrive before we give the node up for dead.
constexpr int64_t kAnswerGraceNs = 2 * kSecond;

// Reading and writing in the same order of replicas lets a query see what was just acknowledged.
void add_replica_settings(net::Fields& settings) {
  settings.emplace_back("load_balancing", "in_order");
  settings.emplace_back("connect_timeout_with_failover_ms", "1000");
  settings.emplace_back("max_replica_delay_for_distributed_queries", "2");
  // Whatever the account's profile says: an answer without a shard would be wrong, and not say so.
  settings.emplace_back("skip_unavailable_shards", "0");
}

}  // namespace

Database::Database(Address address) : address_(std::move(address)) {
  for (const net::Url& url : address_.nodes) members_.emplace_back(url, address_.ca_file);
}

// Tables are made and trimmed node by node, which needs no DDL queue and does not wait for a dead node.
Result<> Database::check_cluster(Node& node) const {
  HP_TRY(const std::string answer,
         node.run(fmt::format("SELECT count() FROM system.clusters WHERE cluster = '{}'", address_.cluster)));
  uint64_t nodes = 0;
  HP_CHECK(read_rows<uint64_t>(answer, [&](uint64_t count) { nodes = count; }));
  if (nodes == 0) return fail("ClickHouse at {} has no cluster named {}", node.name(), address_.cluster);
  if (nodes > members_.size()) {
    return fail("the cluster {} has {} nodes, and the address must name them all, not {}", address_.cluster,
                nodes, members_.size());
  }
  return {};
}

Result<> Database::prepare(Member& member) {
  if (member.prepared) return {};
  HP_CHECK(member.node.learn_version());
  if (!address_.cluster.empty()) HP_CHECK(check_cluster(member.node));
  for (const std::string& sql : create_statements(address_, member.node.is_modern())) {
    // The first try can collide with another server that is starting too.
    if (member.node.run(sql)) continue;
    sleep_ns(10 * kRetryPauseNs);
    HP_CHECK(member.node.run(sql));
  }
  member.prepared = true;
  return {};
}

Result<> Database::prepare() {
  Result<> outcome;
  for (Member& member : members_) {
    Result<> prepared = prepare(member);
    if (outcome) outcome = std::move(prepared);
  }
  return prepared_nodes().empty() ? outcome : Result<>();
}

std::vector<Node*> Database::prepared_nodes() {
  std::vector<Node*> nodes;
  for (Member& member : members_) {
    if (member.prepared) nodes.push_back(&member.node);
  }
  return nodes;
}

Result<std::string> Database::run_on(Member& member, const Statement& statement, Deadline deadline) {
  HP_CHECK(prepare(member));
  for (const Deadline wait_limit = Deadline::after(kQuorumWaitNs);; sleep_ns(kRetryPauseNs)) {
    Result<std::string> answer = member.node.run(statement, deadline);
    if (answer || answer.error().error_number == E2BIG) return answer;
    if (answer.error().error_number == EAGAIN && !wait_limit.passed()) continue;
    // It may come back with an empty disk, or as another version.
    member.prepared = false;
    return answer;
  }
}

// Every statement may run twice, so a failure on one node is simply tried on the next.
Result<std::string> Database::run_anywhere(const Statement& statement, bool stop_if_costly) {
  const Deadline deadline = Deadline::after(statement.deadline.remaining_ns() + kAnswerGraceNs);
  std::string first_cause;
  const size_t first = preferred_;
  for (size_t tried = 0; tried < members_.size() && !deadline.passed(); ++tried) {
    size_t index = (first + tried) % members_.size();
    Result<std::string> answer = run_on(members_[index], statement, deadline);
    if (answer) return answer;
    if (stop_if_costly && answer.error().error_number == E2BIG)
      return too_costly("the time or memory that ClickHouse allows");
    if (tried == 0) first_cause = answer.error().message;
    preferred_.compare_exchange_strong(index, (index + 1) % members_.size());
  }
  return fail("{}", first_cause);
}

Result<std::string> Database::select(Statement statement, const QueryLimits* limits) {
  if (limits != nullptr) statement.deadline = limits->deadline;
  add_replica_settings(statement.settings);
  statement.settings.emplace_back("max_execution_time",
                                  std::to_string(statement.deadline.remaining_ns() / kSecond + 1));
  statement.newer_settings.emplace_back(kFirstModernVersion, "do_not_merge_across_partitions_select_final",
                                        "1");
  if (limits == nullptr) return run_anywhere(statement, false);

  HP_CHECK(limits->check_time());
  Result<> within_limits;
  // Twice while it grows, because it is then copied.
  statement.admit = [&](size_t bytes) { return (within_limits = limits->spend(2 * bytes)).has_value(); };
  Result<std::string> answer = run_anywhere(statement, true);
  HP_CHECK(within_limits);
  if (answer) limits->give_back(answer->size());
  return answer;
}

Result<> Database::insert(const Table& table, std::string_view rows) {
  if (rows.empty()) return {};
  Statement statement{
      .sql = fmt::format("INSERT INTO {} FORMAT RowBinary", name_of(table)),
      .rows = rows,
      // ClickHouse's memory of blocks would swallow rows that come again after their day was dropped.
      .settings = {{"insert_distributed_sync", "1"}, {"insert_deduplicate", "0"}},
      .newer_settings = {{kFirstModernVersion, "max_partitions_per_insert_block", "0"},
                         {kFirstModernVersion, "async_insert", "0"},
                         {kFirstVersionThatAlwaysDeduplicates, "deduplicate_insert", "disable"}}};
  add_replica_settings(statement.settings);
  if (address_.quorum > 1) {
    statement.settings.emplace_back("insert_quorum", std::to_string(address_.quorum));
    statement.settings.emplace_back("insert_quorum_timeout", std::to_string(kQuorumWaitNs / kMillisecond));
  }
  HP_CHECK(run_anywhere(statement, false));
  return {};
}

}  // namespace hotprobe::server::clickhouse
