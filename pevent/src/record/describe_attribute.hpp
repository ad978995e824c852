// The layout of perf_event_attr, at every size.
#pragma once

#include "pevent/event.hpp"
#include "record/wire.hpp"

namespace pevent {

inline constexpr u32 first_attribute_size = 64, max_attribute_size = 4096;

inline u32 stored_size(const Attribute& attr) {
  return attr.size == 0 ? first_attribute_size : attr.size;
}

template <class V>
void describe(V& v, Attribute& r) {
  static constexpr u8 flag_widths[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2};
  v("type", r.type);
  v("size", r.size);
  const bool sensible = stored_size(r) >= first_attribute_size && r.size <= max_attribute_size;
  v.require(sensible, "attribute size", "is not between 64 and 4096");
  if (!sensible) return;
  v.hex("config", r.config);
  v("sample_period", r.sample_period);
  v.hex("sample_type", r.sample_type);
  v.hex("read_format", r.read_format);
  v.bit_fields("flags", r.flags, flag_widths);
  v("wakeup_events", r.wakeup_events);
  v("bp_type", r.bp_type);
  v.hex("config1", r.config1);

  // The struct has grown a word at a time.
  u32 left = stored_size(r) - first_attribute_size;
  const auto next_word = [&left] {
    if (left < 8) return false;
    left -= 8;
    return true;
  };
  if (next_word()) v.hex("config2", r.config2);
  if (next_word()) v.hex("branch_sample_type", r.branch_sample_type);
  if (next_word()) v.hex("sample_regs_user", r.sample_regs_user);
  if (next_word()) {
    v("sample_stack_user", r.sample_stack_user);
    v("clockid", r.clockid);
  }
  if (next_word()) v.hex("sample_regs_intr", r.sample_regs_intr);
  if (next_word()) {
    v("aux_watermark", r.aux_watermark);
    v("sample_max_stack", r.sample_max_stack);
    v.reserved(2);
  }
  if (next_word()) {
    v("aux_sample_size", r.aux_sample_size);
    v("aux_action", r.aux_action);
  }
  if (next_word()) v.hex("sig_data", r.sig_data);
  if (next_word()) v.hex("config3", r.config3);
  if (next_word()) v.hex("config4", r.config4);
  if (left == 0) return;
  Bytes tail = r.tail;
  v.bytes("tail", tail, left);
  if constexpr (V::reading) r.tail.assign(tail.begin(), tail.end());
}

}  // namespace pevent
