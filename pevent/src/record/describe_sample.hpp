// The layouts of SAMPLE and READ.
#pragma once

#include "pevent/sample.hpp"
#include "record/wire.hpp"

namespace pevent {

// The fixed-size start of a sample, which is all that sorting and filtering need.
void describe_sample_start(auto& v, SampleId& id, Address& ip, Address& addr) {
  const u64 type = v.layout.sample_type;
  if (type & sample_bit::identifier) v("identifier", id.identifier);
  if (type & sample_bit::ip) v("ip", ip);
  if (type & sample_bit::tid) {
    v("pid", id.pid);
    v("tid", id.tid);
  }
  if (type & sample_bit::time) v("time", id.time);
  if (type & sample_bit::addr) v("addr", addr);
  if (type & sample_bit::id) v("id", id.id);
  if (type & sample_bit::stream_id) v("stream_id", id.stream_id);
  if (type & sample_bit::cpu) {
    v("cpu", id.cpu);
    v.reserved(4);
  }
}

template <class V>
void describe(V& v, ReadValues& r) {
  const u64 format = v.layout.read_format;
  const auto times = [&] {
    if (format & read_bit::time_enabled) v("time_enabled", r.time_enabled);
    if (format & read_bit::time_running) v("time_running", r.time_running);
  };
  if (format & read_bit::group) {
    const u64 count = v.count("counters", u64{}, r.counters.size());
    times();
    return v.list("counters", r.counters, count);
  }
  // Without a group, the times come between the counter's value and its id.
  if constexpr (V::reading) r.counters.resize(1);
  v.require(r.counters.size() == 1, "counters", "must be exactly one without a group");
  if (r.counters.size() != 1) return;
  v("value", r.counters[0].value);
  times();
  describe_counter_source(v, r.counters[0]);
}

void describe_counter_source(auto& v, ReadValues::Counter& r) {
  if (v.layout.read_format & read_bit::id) v("id", r.id);
  if (v.layout.read_format & read_bit::lost) v("lost", r.lost);
}

void describe(auto& v, ReadValues::Counter& r) {
  v("value", r.value);
  describe_counter_source(v, r);
}

void describe(auto& v, Read& r) {
  v("pid", r.pid);
  v("tid", r.tid);
  v("read", r.values);
}

void describe(auto& v, Branch& r) {
  // mispred, predicted, in_tx, abort, cycles, type, spec, new_type, priv, reserved
  static constexpr u8 flag_widths[] = {1, 1, 1, 1, 16, 4, 2, 4, 3, 31};
  v("from", r.from);
  v("to", r.to);
  v.bit_fields("flags", r.flags, flag_widths);
}

template <class V>
void describe(V& v, BranchStack& r) {
  const u64 count = v.count("branch_stack", u64{}, r.entries.size());
  if ((v.layout.branch_sample_type & branch_bit::hw_index) && (r.hw_idx || count != 0)) {
    auto index = static_cast<std::int64_t>(r.hw_idx.value_or(0));
    v("hw_idx", index);
    if constexpr (V::reading) r.hw_idx = static_cast<u64>(index);
  }
  v.list("entries", r.entries, count);
  if (v.layout.branch_sample_type & branch_bit::counters) v.list("counters", r.counters, count);
}

void describe_register_values(auto& v, Registers& r, u64 mask) {
  v.list("values", r.values, static_cast<u64>(std::popcount(mask)),
         [&](u64& value) { v.hex("values", value); });
}

struct MaskedRegisters {
  Registers& registers;
  u64 mask;
};

void describe(auto& v, MaskedRegisters& r) {
  v("abi", r.registers.abi);
  if (r.registers.abi != 0) describe_register_values(v, r.registers, r.mask);
}

void describe_user_stack(auto& v, Bytes& stack, u64& used) {
  const u64 size = v.count("stack_user", u64{}, padded(stack.size()));
  if (size == 0) return;
  v.bytes("stack_user", stack, size);
  v("stack_user_used", used);
  v.require(used <= size, "stack_user_used", "is more than the stack");
}

void describe(auto& v, Sample& r) {
  const u64 type = v.layout.sample_type;
  MaskedRegisters user{r.regs_user, v.layout.sample_regs_user};
  MaskedRegisters interrupt{r.regs_intr, v.layout.sample_regs_intr};

  describe_sample_start(v, r.id, r.ip, r.addr);
  if (type & sample_bit::period) v("period", r.period);
  if (type & sample_bit::read) v("read", r.read);
  if (type & sample_bit::callchain) {
    v.list("callchain", r.callchain, v.count("callchain", u64{}, r.callchain.size()));
  }
  if (type & sample_bit::raw) {
    v.bytes("raw", r.raw, v.count("raw", u32{}, padded(r.raw.size() + 4) - 4));
  }
  if (type & sample_bit::branch_stack) v("branch_stack", r.branch_stack);
  if (type & sample_bit::regs_user) v("regs_user", user);
  if (type & sample_bit::stack_user) describe_user_stack(v, r.stack_user, r.stack_user_used);
  // The kernel reverses the struct's members on big-endian machines, so one word does for both.
  if (type & sample_bit::weight_struct) {
    v.hex("weight_struct", r.weight);
  } else if (type & sample_bit::weight) {
    v("weight", r.weight);
  }
  if (type & sample_bit::data_src) v.hex("data_src", r.data_src);
  if (type & sample_bit::transaction) v.hex("transaction", r.transaction);
  if (type & sample_bit::regs_intr) v("regs_intr", interrupt);
  if (type & sample_bit::phys_addr) v.hex("phys_addr", r.phys_addr);
  if (type & sample_bit::cgroup) v("cgroup", r.cgroup);
  if (type & sample_bit::data_page_size) v("data_page_size", r.data_page_size);
  if (type & sample_bit::code_page_size) v("code_page_size", r.code_page_size);
  if (type & sample_bit::aux) v.bytes("aux", r.aux, v.count("aux", u64{}, padded(r.aux.size())));
}

}  // namespace pevent
