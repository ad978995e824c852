// The layouts of perf's records about hardware trace.
#pragma once

#include "pevent/other_records.hpp"
#include "pevent/trace_records.hpp"
#include "record/wire.hpp"

namespace pevent {

// The start of an AUXTRACE_INFO that must be of one kind.
void describe_trace_kind(auto& v, TraceKind expected) {
  TraceKind kind = expected;
  v("kind", kind);
  v.require(kind == expected, "kind", "is that of another hardware trace");
  v.reserved(4);
}

void describe(auto& v, AuxtraceInfo& r) {
  v("kind", r.kind);
  v.reserved(4);
  v.list("words", r.words, v.rest(8, r.words.size()), [&](u64& word) { v.hex("words", word); });
}

void describe(auto& v, IntelPtInfo& r) {
  describe_trace_kind(v, TraceKind::intel_pt);
  v("pmu_type", r.pmu_type);
  v("time_shift", r.time_shift);
  v("time_mult", r.time_mult);
  v("time_zero", r.time_zero);
  v("cap_user_time_zero", r.cap_user_time_zero);
  v.hex("tsc_mask", r.tsc_mask);
  v.hex("noretcomp_mask", r.noretcomp_mask);
  v("switches", r.switches);
  v("snapshot_mode", r.snapshot_mode);
  v("per_cpu_mmaps", r.per_cpu_mmaps);
  if (!v.more(5 * sizeof(u64))) return;
  v.hex("mtc_mask", r.mtc_mask);
  v.hex("mtc_period_mask", r.mtc_period_mask);
  v("tsc_ctc_numerator", r.tsc_ctc_numerator);
  v("tsc_ctc_denominator", r.tsc_ctc_denominator);
  v.hex("cyc_mask", r.cyc_mask);
  if (!v.more(8)) return;
  v("max_nonturbo_ratio", r.max_nonturbo_ratio);
  if (!v.more(8)) return;
  if (v.count("filter", u64{}, r.filter.size()) != 0) v.text("filter", r.filter);
  if (v.more(8)) v("cap_event_trace", r.cap_event_trace);
}

void describe(auto& v, Auxtrace& r) {
  v("size", r.size);
  v("offset", r.offset);
  v.hex("reference", r.reference);
  v("idx", r.idx);
  v("tid", r.tid);
  v("cpu", r.cpu);
  v.reserved(4);
}

void describe(auto& v, AuxtraceError& r) {
  constexpr std::size_t message_size = 64;
  v("type", r.error_type);
  v("code", r.code);
  v("cpu", r.cpu);
  v("pid", r.pid);
  v("tid", r.tid);
  v("fmt", r.fmt);
  v("ip", r.ip);
  if (r.fmt >= 1) v("time", r.time);
  if (r.fmt < 2) return v.text("msg", r.msg);
  v.chars("msg", r.msg, message_size);
  v("machine_pid", r.machine_pid);
  v("vcpu", r.vcpu);
}

void describe(auto& v, IdIndex::Entry& r) {
  v("id", r.id);
  v("idx", r.idx);
  // Signed, so that "any" shows as -1.
  v("cpu", reinterpret_cast<std::int64_t&>(r.cpu));
  v("tid", reinterpret_cast<std::int64_t&>(r.tid));
}

void describe(auto& v, IdIndex::Guest& r) {
  v("machine_pid", r.machine_pid);
  v("vcpu", r.vcpu);
}

void describe(auto& v, IdIndex& r) {
  const u64 count = v.count("entries", u64{}, r.entries.size());
  v.list("entries", r.entries, count);
  if (v.more(1, !r.guests.empty())) v.list("guests", r.guests, count);
}

template <class V>
void describe(V& v, TimeConv& r) {
  v("time_shift", r.time_shift);
  v("time_mult", r.time_mult);
  v("time_zero", r.time_zero);
  if constexpr (V::reading) r.extended = v.more(1);
  if (!r.extended) return;
  v("time_cycles", r.time_cycles);
  v.hex("time_mask", r.time_mask);
  v("cap_user_time_zero", r.cap_user_time_zero);
  v("cap_user_time_short", r.cap_user_time_short);
  v.align();
}

template <RecordType Type>
void describe(auto& /*v*/, MarkerRecord<Type>& /*r*/) {}

}  // namespace pevent
