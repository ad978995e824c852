// Packs the frequent kinds of records, and gives all records back in order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "timeline/sideband.hpp"

namespace ptsb::flow {

// Adds perf records to a sideband, in file order.
class RecordPacker {
 public:
  explicit RecordPacker(Sideband& sideband) : sideband_(sideband) {}

  void add(const SidebandRecord& record);

 private:
  [[nodiscard]] bool can_pack(const SidebandRecord& record) const;
  void pack(const SidebandRecord& record, SidebandRecord& first);

  Sideband& sideband_;
  std::span<std::uint8_t> room_;  // the rest of the last block
};

// Merges the packed records with the others, which put_in_order() must have sorted.
class RecordsInOrder {
 public:
  explicit RecordsInOrder(const Sideband& sideband) : records_(sideband.records) {}

  // Null at the end. The record is valid until the next call.
  const SidebandRecord* next();
  // The index in Sideband::records of the last record, or of the one that it was packed with.
  [[nodiscard]] std::size_t index() const { return index_; }

 private:
  // The next of the records that are packed with one record. Its time has been read.
  struct Cursor {
    Tick tick{};
    std::uint32_t logged = 0, index = 0;
    const std::uint8_t* at = nullptr;
    std::uint64_t offset = 0;  // of the record before
  };

  void unpack(Cursor& cursor);
  void replace_earliest(const Cursor& cursor);

  std::span<const SidebandRecord> records_;
  std::size_t next_whole_ = 0, index_ = 0;
  std::vector<Cursor> heap_;  // the earliest first
  SidebandRecord unpacked_;
};

}  // namespace ptsb::flow
