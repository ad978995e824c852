// Every record type that has a description. A new one needs a struct, a describe() and a line here.
#pragma once

#include "record/describe_kernel.hpp"
#include "record/describe_sample.hpp"
#include "record/describe_simpleperf.hpp"
#include "record/describe_trace.hpp"
#include "record/describe_user.hpp"

// A macro, because explicit instantiation cannot be driven by a list of types.
// clang-format off
#define PEVENT_RECORDS(X) \
  X(Mmap, "MMAP") \
  X(Lost, "LOST") \
  X(Comm, "COMM") \
  X(Exit, "EXIT") \
  X(Throttle, "THROTTLE") \
  X(Unthrottle, "UNTHROTTLE") \
  X(Fork, "FORK") \
  X(Read, "READ") \
  X(Sample, "SAMPLE") \
  X(Mmap2, "MMAP2") \
  X(Aux, "AUX") \
  X(ItraceStart, "ITRACE_START") \
  X(LostSamples, "LOST_SAMPLES") \
  X(Switch, "SWITCH") \
  X(SwitchCpuWide, "SWITCH_CPU_WIDE") \
  X(Namespaces, "NAMESPACES") \
  X(Ksymbol, "KSYMBOL") \
  X(BpfEvent, "BPF_EVENT") \
  X(Cgroup, "CGROUP") \
  X(TextPoke, "TEXT_POKE") \
  X(AuxOutputHwId, "AUX_OUTPUT_HW_ID") \
  X(CallchainDeferred, "CALLCHAIN_DEFERRED") \
  X(HeaderAttr, "ATTR") \
  X(HeaderEventType, "EVENT_TYPE") \
  X(HeaderTracingData, "TRACING_DATA") \
  X(BuildId, "BUILD_ID") \
  X(FinishedRound, "FINISHED_ROUND") \
  X(IdIndex, "ID_INDEX") \
  X(AuxtraceInfo, "AUXTRACE_INFO") \
  X(Auxtrace, "AUXTRACE") \
  X(AuxtraceError, "AUXTRACE_ERROR") \
  X(ThreadMap, "THREAD_MAP") \
  X(CpuMap, "CPU_MAP") \
  X(StatConfig, "STAT_CONFIG") \
  X(Stat, "STAT") \
  X(StatRound, "STAT_ROUND") \
  X(EventUpdate, "EVENT_UPDATE") \
  X(TimeConv, "TIME_CONV") \
  X(HeaderFeature, "FEATURE") \
  X(Compressed, "COMPRESSED") \
  X(FinishedInit, "FINISHED_INIT") \
  X(Compressed2, "COMPRESSED2") \
  X(BpfMetadata, "BPF_METADATA") \
  X(SchedstatCpu, "SCHEDSTAT_CPU") \
  X(SchedstatDomain, "SCHEDSTAT_DOMAIN") \
  X(simpleperf::KernelSymbol, "SIMPLEPERF_KERNEL_SYMBOL") \
  X(simpleperf::Dso, "SIMPLEPERF_DSO") \
  X(simpleperf::Symbol, "SIMPLEPERF_SYMBOL") \
  X(simpleperf::Split, "SIMPLEPERF_SPLIT") \
  X(simpleperf::SplitEnd, "SIMPLEPERF_SPLIT_END") \
  X(simpleperf::EventId, "SIMPLEPERF_EVENT_ID") \
  X(simpleperf::CallChain, "SIMPLEPERF_CALLCHAIN") \
  X(simpleperf::UnwindingResult, "SIMPLEPERF_UNWINDING_RESULT") \
  X(simpleperf::TracingData, "SIMPLEPERF_TRACING_DATA") \
  X(simpleperf::Debug, "SIMPLEPERF_DEBUG")
// clang-format on

namespace pevent {

// Calls `use` with an empty struct of the record's type, and `unknown` if there is none.
template <class Use, class Unknown>
auto with_body(const Record& record, Use use, Unknown unknown) {
  if (record.type == RecordType::auxtrace_info) {
    if (IntelPtInfo info; parse(record, info)) return use(IntelPtInfo{});
    if (EtmInfo info; parse(record, info)) return use(EtmInfo{});
  }
  switch (record.type) {
#define PEVENT_CASE(Body, name) \
  case Body::type:              \
    return use(Body{});
    PEVENT_RECORDS(PEVENT_CASE)
#undef PEVENT_CASE
  }
  return unknown();
}

}  // namespace pevent
