// All that changes the database. Each function is called inside a transaction.
#pragma once

#include <map>

#include "server/sqlite/dictionary.h"
#include "server/sqlite/rollups.h"
#include "server/store.h"

namespace hotprobe::server::sqlite {

class Writer {
 public:
  explicit Writer(Database& database) : database_(database) {}

  // False if it is there already.
  Result<bool> add(const Profile& profile, int64_t now_s);

  struct Removal {
    Drop reason = Drop::size;
    std::string service;
    uint64_t profiles = 0;
  };
  // Does one short step of retention, and returns whether there was one to do.
  Result<bool> apply_retention(const Retention& retention, int64_t now_s, std::vector<Removal>& removals);

  // Removes a few of the selected profiles, and returns how many; 0 once none is left.
  Result<uint64_t> remove_some(const Selector& selector, int64_t now_s);

  // After a rollback they hold more than the database does.
  void forget_dictionaries() { dictionaries_.clear(); }
  // Forgets those that are idle, and then the least recently used as long as they take too much memory.
  void trim_dictionaries(int64_t now_s);

 private:
  struct OpenDictionary {
    DictionaryWriter writer;
    int64_t used_s = 0;
  };

  Result<int64_t> part_for(const Profile& profile, int64_t now_s);
  Result<> open_dictionary(int64_t part, int64_t now_s);
  Result<int64_t> series_for(int64_t part, const Profile& profile);
  Result<int64_t> process_list_for(int64_t part, const Profile& profile);
  // Returns how many profiles went.
  Result<uint64_t> remove_from(Scope scope, int64_t from_s, int64_t before_s, int64_t now_s);
  Result<> remove_part(int64_t part);

  Database& database_;
  std::map<int64_t, OpenDictionary> dictionaries_;
  uint64_t max_bytes_ = 0;
};

// Without the pages that are free.
Result<uint64_t> used_bytes(Database& database);

}  // namespace hotprobe::server::sqlite
