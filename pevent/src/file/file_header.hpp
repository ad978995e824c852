// The layout of perf.data around its records.
#pragma once

#include <array>
#include <optional>

#include "pevent/features.hpp"
#include "record/wire.hpp"

namespace pevent {

// "PERFILE2" in a little-endian file.
inline constexpr u64 file_magic = 0x32454c4946524550;
inline constexpr u64 pipe_header_size = 16, old_file_header_size = 72, file_header_size = 104;
inline constexpr u32 feature_count = 256;

// Empty unless the bytes start with the magic.
inline std::optional<ByteOrder> order_of_magic(Bytes bytes) {
  for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
    if (bytes.size() >= sizeof file_magic && load<u64>(bytes.data(), order) == file_magic)
      return order;
  }
  return {};
}

struct Extent {
  static constexpr u64 stored_size = 16;
  u64 offset = 0, size = 0;

  [[nodiscard]] bool inside(Bytes file) const {
    return offset <= file.size() && size <= file.size() - offset;
  }
  [[nodiscard]] Bytes of(Bytes file) const { return file.subspan(offset, size); }
};

void describe(auto& v, Extent& r) {
  v("section offset", r.offset);
  v("section size", r.size);
}

struct FileHeader {
  u64 magic = file_magic, size = file_header_size;
  u64 attr_size = 0;  // with the Extent of the event's ids
  Extent attrs{}, data{}, event_types{};
  std::array<u64, feature_count / 64> features{};

  [[nodiscard]] bool has(Feature feature) const {
    return (features[raw(feature) / 64] >> raw(feature) % 64 & 1) != 0;
  }
  void set(Feature feature) { features[raw(feature) / 64] |= u64{1} << raw(feature) % 64; }
};

void describe(auto& v, FileHeader& r) {
  v("magic", r.magic);
  v("header size", r.size);
  if (r.size == pipe_header_size) return;
  v("attribute size", r.attr_size);
  v("attributes", r.attrs);
  v("data", r.data);
  v("event types", r.event_types);
  if (r.size == old_file_header_size) return;
  for (u64& word : r.features) v("feature bits", word);
}

}  // namespace pevent
