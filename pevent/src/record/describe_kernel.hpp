// The layouts of the kernel's records other than samples, and of their trailer.
#pragma once

#include "pevent/other_records.hpp"
#include "pevent/sideband_records.hpp"
#include "record/wire.hpp"

namespace pevent {

inline constexpr std::size_t max_build_id_size = 20;

// The trailer. A sample has the same fields in another order.
constexpr void describe(auto& v, SampleId& r) {
  const u64 type = v.layout.sample_type;
  if (type & sample_bit::tid) {
    v("pid", r.pid);
    v("tid", r.tid);
  }
  if (type & sample_bit::time) v("time", r.time);
  if (type & sample_bit::id) v("id", r.id);
  if (type & sample_bit::stream_id) v("stream_id", r.stream_id);
  if (type & sample_bit::cpu) {
    v("cpu", r.cpu);
    v.reserved(4);
  }
  if (type & sample_bit::identifier) v("identifier", r.identifier);
}

constexpr void describe_mapped_range(auto& v, auto& r) {
  v("pid", r.pid);
  v("tid", r.tid);
  v("addr", r.addr);
  v.hex("len", r.len);
  v.hex("pgoff", r.pgoff);
}

constexpr void describe(auto& v, Mmap& r) {
  describe_mapped_range(v, r);
  v.text("filename", r.filename);
}

constexpr void describe(auto& v, Mmap2& r) {
  describe_mapped_range(v, r);
  if (r.misc & misc_bit::mmap_build_id) {
    const u64 size = v.count("build_id", u8{}, r.build_id.size());
    v.require(size <= max_build_id_size, "build_id", "is longer than 20 bytes");
    v.reserved(3);
    v.bytes("build_id", r.build_id, size);
    v.reserved(max_build_id_size - std::min<u64>(size, max_build_id_size));
  } else {
    v("maj", r.maj);
    v("min", r.min);
    v("ino", r.ino);
    v("ino_generation", r.ino_generation);
  }
  v("prot", r.prot);
  v("flags", r.flags);
  v.text("filename", r.filename);
}

constexpr void describe(auto& v, Lost& r) {
  v("id", r.id);
  v("lost", r.lost);
}

constexpr void describe(auto& v, Comm& r) {
  v("pid", r.pid);
  v("tid", r.tid);
  v.text("comm", r.comm);
}

template <RecordType Type>
constexpr void describe(auto& v, TaskRecord<Type>& r) {
  v("pid", r.pid);
  v("ppid", r.ppid);
  v("tid", r.tid);
  v("ptid", r.ptid);
  v("time", r.time);
}

template <RecordType Type>
constexpr void describe(auto& v, ThrottleRecord<Type>& r) {
  v("time", r.time);
  v("id", r.id);
  v("stream_id", r.stream_id);
}

constexpr void describe(auto& v, Aux& r) {
  v("aux_offset", r.aux_offset);
  v("aux_size", r.aux_size);
  v("flags", r.flags);
}

constexpr void describe(auto& v, ItraceStart& r) {
  v("pid", r.pid);
  v("tid", r.tid);
}

constexpr void describe(auto& v, LostSamples& r) { v("lost", r.lost); }

constexpr void describe(auto& /*v*/, Switch& /*r*/) {}

constexpr void describe(auto& v, SwitchCpuWide& r) {
  v("next_prev_pid", r.next_prev_pid);
  v("next_prev_tid", r.next_prev_tid);
}

constexpr void describe(auto& v, Namespaces::Link& r) {
  v("dev", r.dev);
  v("ino", r.ino);
}

constexpr void describe(auto& v, Namespaces& r) {
  v("pid", r.pid);
  v("tid", r.tid);
  v.list("links", r.links, v.count("links", u64{}, r.links.size()));
}

constexpr void describe(auto& v, Ksymbol& r) {
  v("addr", r.addr);
  v("len", r.len);
  v("ksym_type", r.ksym_type);
  v("flags", r.flags);
  v.text("name", r.name);
}

constexpr void describe(auto& v, BpfEvent& r) {
  v("type", r.event_type);
  v("flags", r.flags);
  v("id", r.id);
  v.bytes("tag", r.tag, 8);
}

constexpr void describe(auto& v, Cgroup& r) {
  v("id", r.id);
  v.text("path", r.path);
}

constexpr void describe(auto& v, TextPoke& r) {
  v("addr", r.addr);
  const u64 old_len = v.count("old_bytes", u16{}, r.old_bytes.size());
  const u64 new_len = v.count("new_bytes", u16{}, r.new_bytes.size());
  v.bytes("old_bytes", r.old_bytes, old_len);
  v.bytes("new_bytes", r.new_bytes, new_len);
  v.align();
}

constexpr void describe(auto& v, AuxOutputHwId& r) { v("hw_id", r.hw_id); }

constexpr void describe(auto& v, CallchainDeferred& r) {
  v.hex("cookie", r.cookie);
  v.list("ips", r.ips, v.count("ips", u64{}, r.ips.size()));
}

}  // namespace pevent
