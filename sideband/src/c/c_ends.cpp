// The C functions that say what each thread was doing when its trace ended.
#include "c/c_values.hpp"
#include "sideband/trace_end.hpp"

struct ptsb_ends {
  ptsb::Recording recording;
  ptsb::Symbols symbols;
  std::vector<ptsb::ThreadEnd> all;
  std::vector<std::string> comms;
};

namespace ptsb::c {
namespace {

ptsb_end c_end(const ThreadEnd& end, const std::string& comm) {
  return {.pid = raw(end.place.thread.pid),
          .tid = raw(end.place.thread.tid),
          .cpu = raw(end.place.cpu),
          .flags = flag_if(end.next.has_value(), ptsb_end_has_next) |
                   flag_if(end.next_unmapped, ptsb_end_next_unmapped) |
                   flag_if(end.stopped_before.has_value(), ptsb_end_interrupted) |
                   flag_if(end.reaches_entry, ptsb_end_reaches_entry) |
                   flag_if(end.skipped_start, ptsb_end_skipped_start) |
                   flag_if(end.exited.has_value(), ptsb_end_exited) |
                   flag_if(end.ending == Ending::far_call && !end.stopped_before,
                           ptsb_end_in_system_call) |
                   flag_if(end.fault.has_value(), ptsb_end_in_handler),
          .comm = comm.c_str(),
          .time = raw(end.place.time),
          .next = raw(end.next.value_or(Address{})),
          .handled_at = end.fault ? raw(end.fault->next) : 0,
          .doubt = c_doubt(end.doubt),
          .gap = end.gap ? c_name(end.gap->cause) : nullptr,
          .system_call = end.system_call ? static_cast<std::int32_t>(*end.system_call) : -1,
          .signal = end.signal,
          .fault_address = raw(end.fault_address.value_or(Address{}))};
}

ptsb_step c_step(const Step& step) {
  return {.time = raw(step.time),
          .at = to_c(step.at),
          .code = step.bytes.data(),
          .code_size = step.bytes.size(),
          .callee = step.callee != nullptr ? step.callee->name.c_str() : nullptr,
          .doubt = c_doubt(step.doubt),
          .gap = step.gap ? c_name(step.gap->cause) : nullptr};
}

}  // namespace
}  // namespace ptsb::c

int ptsb_ends_alloc(ptsb_ends** ends, const ptsb_recording* recording,
                    const ptsb_ends_options* options, ptsb_completeness* completeness) {
  using namespace ptsb::c;
  if (ends == nullptr || recording == nullptr ||
      (completeness != nullptr && !is_fillable(completeness)))
    return bad_argument();
  return worded([&] {
    const ptsb_ends_options given = ptsb::plugin::read_gated(options);
    ptsb::EndOptions ours{.flow = options_of(given.flow), .whole_trace = given.whole_trace != 0};
    if (given.steps != 0) ours.steps = given.steps;
    ours.finished = reports_to(completeness);
    auto made = std::make_unique<ptsb_ends>(ptsb_ends{recording->recording, recording->symbols});
    made->all = ptsb::trace_ends(made->recording, made->symbols, ours);
    for (const ptsb::ThreadEnd& end : made->all) made->comms.emplace_back(end.place.thread.comm);
    *ends = made.release();
    return 0;
  });
}

int ptsb_ends_thread(const ptsb_ends* ends, size_t thread, ptsb_end* end) {
  if (ends == nullptr || !ptsb::c::is_fillable(end)) return ptsb::c::bad_argument();
  if (thread >= ends->all.size()) return -pte_eos;
  return ptsb::plugin::write_gated(end, ptsb::c::c_end(ends->all[thread], ends->comms[thread]));
}

int ptsb_ends_frame(const ptsb_ends* ends, size_t thread, size_t level, ptsb_frame* frame) {
  if (ends == nullptr || !ptsb::c::is_fillable(frame)) return ptsb::c::bad_argument();
  if (thread >= ends->all.size() || level >= ends->all[thread].stack.size()) return -pte_eos;
  const std::vector<ptsb::Frame>& stack = ends->all[thread].stack;
  return ptsb::plugin::write_gated(frame, ptsb::c::to_c(stack[stack.size() - 1 - level]));
}

int ptsb_ends_step(const ptsb_ends* ends, size_t thread, uint32_t list, size_t index,
                   ptsb_step* step) {
  if (ends == nullptr || !ptsb::c::is_fillable(step) ||
      (list != ptsb_last_instructions && list != ptsb_last_calls))
    return ptsb::c::bad_argument();
  if (thread >= ends->all.size()) return -pte_eos;
  const ptsb::ThreadEnd& end = ends->all[thread];
  const std::vector<ptsb::Step>& steps = list == ptsb_last_calls ? end.calls : end.instructions;
  return index < steps.size() ? ptsb::plugin::write_gated(step, ptsb::c::c_step(steps[index]))
                              : -pte_eos;
}

void ptsb_ends_free(ptsb_ends* ends) { delete ends; }
