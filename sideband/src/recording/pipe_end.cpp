#include "recording/pipe_end.hpp"

#include "pevent/sideband_records.hpp"

namespace ptsb::flow {

void PipeEnd::see(const pevent::Record& record) {
  using pevent::RecordType;
  switch (record.type) {
    case RecordType::finished_round:
      has_rounds_ = true;
      return open_round_.reset();
    case RecordType::aux:
      if (const auto aux = pevent::parse<pevent::Aux>(record);
          aux && (aux->flags & pevent::aux_flag::overwrite) == 0) {
        announced_ += aux->aux_size;
      }
      break;
    case RecordType::auxtrace:
      delivered_ += record.payload.size();
      break;
    case RecordType::itrace_start:
    case RecordType::context_switch:
    case RecordType::switch_cpu_wide:
    case RecordType::exit:
      break;
    default:  // perf may make these up after its last pass
      return;
  }
  if (open_round_) return;
  open_round_ = {pevent::ErrorCode::truncated, std::string(record.file), record.offset,
                 "cut short: perf did not finish the round of records that starts here"};
}

std::optional<pevent::Error> PipeEnd::cut() const {
  return has_rounds_ || delivered_ == 0 || delivered_ < announced_ ? open_round_ : std::nullopt;
}

}  // namespace ptsb::flow
