// The layouts of simpleperf's records.
#pragma once

#include "pevent/simpleperf.hpp"
#include "record/describe_sample.hpp"
#include "record/describe_trace.hpp"

namespace pevent {

struct VersionedEtmUnit {
  EtmInfo::Unit& unit;
  u64 version;
};

void describe(auto& v, VersionedEtmUnit& versioned) {
  EtmInfo::Unit& r = versioned.unit;
  v.hex("magic", r.magic);
  const bool ete = r.magic == EtmInfo::ete_magic;
  v.require(ete || r.magic == EtmInfo::etm4_magic, "magic", "is neither ETM4's nor ETE's");
  v("cpu", r.cpu);
  if (versioned.version != 0) v("nrtrcparams", r.nrtrcparams);
  v.hex("trcconfigr", r.trcconfigr);
  v.hex("trctraceidr", r.trctraceidr);
  v.hex("trcidr0", r.trcidr0);
  v.hex("trcidr1", r.trcidr1);
  v.hex("trcidr2", r.trcidr2);
  v.hex("trcidr8", r.trcidr8);
  v.hex("trcauthstatus", r.trcauthstatus);
  if (ete) v.hex("trcdevarch", r.trcdevarch);
  const u64 known = ete ? 8 : 7;
  if (r.nrtrcparams > known) v.list("more", r.more, r.nrtrcparams - known);
}

template <class V>
void describe(V& v, EtmInfo& r) {
  describe_trace_kind(v, TraceKind::coresight);
  v("version", r.version);
  u64 pmu_and_cpus = u64{r.pmu_type} << 32 | r.units.size();
  v.hex("pmu_type_and_cpus", pmu_and_cpus);
  if constexpr (V::reading) r.pmu_type = static_cast<u32>(pmu_and_cpus >> 32);
  v("snapshot", r.snapshot);
  v.list("units", r.units, static_cast<u32>(pmu_and_cpus), [&](EtmInfo::Unit& unit) {
    VersionedEtmUnit versioned{unit, r.version};
    v("units", versioned);
  });
}

namespace simpleperf {

void describe(auto& v, KernelSymbol& r) {
  const u64 size = v.count("kallsyms", u32{}, r.kallsyms.size());
  v.chars("kallsyms", r.kallsyms, size);
  v.pad(padded(size) - size);
}

void describe(auto& v, Dso& r) {
  v("dso_type", r.dso_type);
  v("dso_id", r.dso_id);
  v("min_vaddr", r.min_vaddr);
  v.text("name", r.name);
}

void describe(auto& v, Symbol& r) {
  v("addr", r.addr);
  v("len", r.len);
  v("dso_id", r.dso_id);
  v.text("name", r.name);
}

void describe(auto& v, Split& r) { v.bytes("data", r.data, v.rest(1, r.data.size())); }

void describe(auto& /*v*/, SplitEnd& /*r*/) {}

void describe(auto& v, EventId::Entry& r) {
  v("attr_index", r.attr_index);
  v("event_id", r.event_id);
}

void describe(auto& v, EventId& r) {
  v.list("entries", r.entries, v.count("entries", u64{}, r.entries.size()));
}

void describe(auto& v, Frames& r) {
  const u64 count = v.count("ips", u64{}, r.ips.size());
  v.list("ips", r.ips, count);
  v.list("sps", r.sps, count);
}

void describe(auto& v, CallChain& r) {
  v("pid", r.pid);
  v("tid", r.tid);
  v("chain_type", r.chain_type);
  v("time", r.time);
  describe(v, r.frames);
}

template <class V>
void describe(V& v, UnwindingResult& r) {
  v("time", r.time);
  v("used_time", r.used_time);
  v("error_code", r.error_code);
  v("error_addr", r.error_addr);
  v("stack_start", r.stack_start);
  v("stack_end", r.stack_end);
  if constexpr (V::reading) r.extended = v.more(1);
  if (!r.extended) return;
  v("abi", r.regs.abi);
  v.hex("regs_mask", r.regs_mask);
  describe_register_values(v, r.regs, r.regs_mask);
  describe_user_stack(v, r.stack, r.stack_used);
  if constexpr (V::reading) {
    if (v.more(1)) r.frames.emplace();
  }
  if (r.frames) describe(v, *r.frames);
}

void describe(auto& v, TracingData& r) {
  const u64 size = v.count("data", u32{}, r.data.size());
  v.bytes("data", r.data, size);
  v.pad(padded(size, 64) - size);
}

void describe(auto& v, Debug& r) {
  v("time", r.time);
  v.text("text", r.text);
}

}  // namespace simpleperf
}  // namespace pevent
