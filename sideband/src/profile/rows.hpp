// Finds the row of a profile that a frame or an instruction belongs to.
#pragma once

#include <map>
#include <tuple>

#include "profile/tally.hpp"
#include "sideband/lookup_cache.hpp"

namespace ptsb::profiles {

class Rows {
 public:
  // Instructions of a block that are in the same row.
  struct Part {
    Row* row = nullptr;
    std::uint32_t instructions = 0;
  };

  // Both must outlive this.
  Rows(const Symbols& symbols, const ProfileOptions& options)
      : symbols_(symbols), options_(options) {}

  // By function, binary or thread.
  Row& of(const Frame& frame, const Thread& thread) {
    if (options_.by == ProfileOptions::By::thread) return of(thread);
    return *by_frame_.get(frame.function, {}, [&] { return &find(frame); });
  }
  // By line or file. Null for a point in no file.
  Row* of(const CodePoint& point);
  // The same. It is valid until the next call.
  std::span<const Part> parts_of(const Run& run, Pid process);

  // A new thread starts after the system call that made it, so that function was not called again.
  [[nodiscard]] bool starts_midway(const Frame& frame) const {
    return frame.kind == Frame::Kind::started && symbols_.symbol(frame.at).offset != 0;
  }

  void for_each(const auto& visit) const {
    for (const auto& entry : by_name_) visit(entry.second);
    by_thread_.for_each(visit);
  }

 private:
  Row& of(const Thread& thread);
  Row& find(const Frame& frame);
  Row& find(const CodePoint& point);
  Row& named(ProfileRow names);
  [[nodiscard]] std::string shown(std::string_view function) const;

  const Symbols& symbols_;
  const ProfileOptions& options_;
  std::map<std::tuple<std::string, std::string, std::string, std::uint32_t>, Row> by_name_;
  ThreadMap<Row> by_thread_;
  LookupCache<Row*> by_frame_, by_point_;
  LookupCache<std::vector<Part>> parts_;
};

// For a table whose rows stand for those of another.
class RowCopies {
 public:
  // It has the names of `original`, and at first no counts.
  Row& of(const Row& original);
  [[nodiscard]] std::vector<ProfileRow> sorted() const;

 private:
  std::map<const Row*, Row> rows_;
};

// Most self instructions first, then most total instructions, and then by name.
bool comes_before(const ProfileRow& one, const ProfileRow& other);

}  // namespace ptsb::profiles
