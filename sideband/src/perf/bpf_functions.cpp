#include "perf/bpf_functions.hpp"

#include "pevent/other_records.hpp"
#include "pevent/sideband_records.hpp"

namespace ptsb::flow {

BpfFunctions::BpfFunctions(const pevent::Features& features) {
  for (const auto& program : features.bpf_programs) programs_.emplace(program.id, &program);
}

void BpfFunctions::add(const pevent::Record& record) {
  const auto id = pevent::sample_id(record);
  if (!id) return;
  if (record.type == pevent::RecordType::ksymbol) {
    const auto symbol = pevent::parse<pevent::Ksymbol>(record);
    if (symbol && !symbol->unregisters())
      waiting_[{id->cpu, symbol->addr}] = {{symbol->addr, id->time, record.offset}, symbol->len};
    return;
  }
  constexpr std::uint16_t program_loaded = 1;
  const auto event = pevent::parse<pevent::BpfEvent>(record);
  const auto program =
      event && event->event_type == program_loaded ? programs_.find(event->id) : programs_.end();
  if (program == programs_.end()) return;
  for (const auto& [address, code] : program->second->functions) {
    const auto symbol = waiting_.extract({id->cpu, address});
    if (symbol && symbol.mapped().size == code.size()) found[symbol.mapped().key] = code;
  }
}

}  // namespace ptsb::flow
