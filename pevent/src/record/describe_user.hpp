// The layouts of perf's own records, apart from those about hardware trace.
#pragma once

#include "pevent/other_records.hpp"
#include "record/describe_attribute.hpp"
#include "record/describe_kernel.hpp"

namespace pevent {

// perf pads names in its headers to this.
inline constexpr std::size_t name_unit = 64;

void describe(auto& v, HeaderAttr& r) {
  v("attr", r.attr);
  v.list("ids", r.ids, v.rest(8, r.ids.size()));
}

void describe(auto& v, HeaderEventType& r) {
  v("event_id", r.event_id);
  v.chars("name", r.name, v.rest(1, padded(r.name.size())));
}

// Unless it is enclosed, the data is the record's payload.
template <class V>
void describe(V& v, HeaderTracingData& r) {
  using Shape = HeaderTracingData::Shape;
  auto size = static_cast<u32>(r.shape == Shape::enclosed ? r.data.size() : padded(r.data.size()));
  v("size", size);
  if constexpr (V::reading) {
    r.shape = v.more(5) ? Shape::enclosed : v.more(1) ? Shape::padded : Shape::unpadded;
  }
  if (r.shape == Shape::padded) v.align();
  if (r.shape != Shape::enclosed) return;
  v.bytes("data", r.data, size);
  v.pad(padded(size, name_unit) - size);
}

template <class V>
void describe(V& v, BuildId& r) {
  const bool sized = (r.misc & misc_bit::build_id_size) != 0;
  v("pid", r.pid);
  v.bytes("build_id", r.id, max_build_id_size);
  const u64 size = v.count("build_id", u8{}, sized ? r.id.size() : 0);
  if constexpr (V::reading) {
    if (sized && size < r.id.size()) r.id = r.id.first(size);
  }
  v.reserved(3);
  v.text("filename", r.filename, name_unit);
}

void describe(auto& v, HeaderFeature& r) {
  v("feat_id", r.feat_id);
  v.bytes("data", r.data, v.rest(1, r.data.size()));
}

void describe(auto& v, ThreadMap::Entry& r) {
  v("pid", r.pid);
  v.chars("comm", r.comm, 16);
}

void describe(auto& v, ThreadMap& r) {
  v.list("entries", r.entries, v.count("entries", u64{}, r.entries.size()));
}

template <class V>
void describe_cpu_mask(V& v, CpuSet& r) {
  const u64 words = v.count("mask", u16{}, r.mask.size());
  v("long_size", r.long_size);
  v.require(r.long_size == 4 || r.long_size == 8, "long_size", "is neither 4 nor 8");
  if (r.long_size == 8) v.reserved(4);
  v.list("mask", r.mask, words, [&](u64& word) {
    if (r.long_size == 8) return v.hex("mask", word);
    auto half = static_cast<u32>(word);
    v.hex("mask", half);
    if constexpr (V::reading) word = half;
  });
}

void describe(auto& v, CpuSet& r) {
  v("encoding", r.encoding);
  switch (r.encoding) {
    case CpuSet::Encoding::list:
      v.list("cpus", r.cpus, v.count("cpus", u16{}, r.cpus.size()));
      break;
    case CpuSet::Encoding::mask:
      describe_cpu_mask(v, r);
      break;
    case CpuSet::Encoding::range:
      v("any_cpu", r.any_cpu);
      v.reserved(1);
      v("start_cpu", r.start_cpu);
      v("end_cpu", r.end_cpu);
      break;
  }
  v.align();
}

void describe(auto& v, CpuMap& r) { describe(v, r.cpus); }

void describe(auto& v, StatConfig::Term& r) {
  v("tag", r.tag);
  v("val", r.val);
}

void describe(auto& v, StatConfig& r) {
  v.list("terms", r.terms, v.count("terms", u64{}, r.terms.size()));
}

void describe(auto& v, Stat& r) {
  v("id", r.id);
  v("cpu", r.cpu);
  v("thread", r.thread);
  v("val", r.val);
  v("ena", r.ena);
  v("run", r.run);
}

void describe(auto& v, StatRound& r) {
  v("type", r.round_type);
  v("time", r.time);
}

void describe(auto& v, EventUpdate& r) {
  v("kind", r.kind);
  v("id", r.id);
  switch (r.kind) {
    case EventUpdate::Kind::unit:
      return v.text("unit", r.text);
    case EventUpdate::Kind::scale:
      return v("scale", r.scale);
    case EventUpdate::Kind::name:
      return v.text("name", r.text);
    case EventUpdate::Kind::cpus:
      return v("cpus", r.cpus);
  }
}

void describe(auto& v, Compressed& r) { v.bytes("data", r.data, v.rest(1, r.data.size())); }

void describe(auto& v, Compressed2& r) {
  v.bytes("data", r.data, v.count("data", u64{}, r.data.size()));
  v.align();
}

void describe(auto& v, BpfMetadata::Entry& r) {
  v.chars("key", r.key, 64);
  v.chars("value", r.value, 256);
}

void describe(auto& v, BpfMetadata& r) {
  v.chars("prog_name", r.prog_name, 512);
  v.list("entries", r.entries, v.count("entries", u64{}, r.entries.size()));
}

template <RecordType Type>
void describe(auto& v, SchedstatRecord<Type>& r) {
  v("timestamp", r.timestamp);
  v("cpu", r.cpu);
  v("version", r.version);
  if constexpr (Type == RecordType::schedstat_domain) {
    v("domain", r.domain);
  } else {
    v.reserved(2);
  }
  v.bytes("counters", r.counters, v.rest(1, r.counters.size()));
}

}  // namespace pevent
