// What the header of a perf.data says about the processor and about how perf recorded.
#pragma once

#include "pevent/reader.hpp"
#include "recording/perf_input.hpp"

namespace ptsb::flow {

pt_config processor_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info);
TraceSettings trace_settings_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info);
Coverage coverage_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info);
// `path` is the one that the reader opened.
code::RecordedFacts code_facts_in(const pevent::Reader& reader, const std::string& path);

}  // namespace ptsb::flow
