// The part of Cores that loses trace and records, and pauses the recording.
#include "synth/cores.hpp"

namespace ptsb::synth {
namespace {

bool is_pause(Loss loss) { return loss == Loss::paused || loss == Loss::trace_paused; }

bool is_truncation(std::optional<Loss> loss) {
  return loss == Loss::truncated || loss == Loss::truncated_in_packet;
}

}  // namespace

void Cores::lose(Task& task, Loss loss) {
  switch_in(task);
  if (paused_) throw Impossible("the recording is paused");
  if (is_pause(loss)) return pause(loss);
  Buffer& target = buffer(task);
  if (target.loss) throw Impossible("the buffer has not recovered from its last loss");
  if (!target.tracer.started() && loss != Loss::records) throw Impossible("nothing is traced");
  const Address ip = task.frame().ip.value_or(task.user().ip.value_or(Address{}));
  if (loss == Loss::partial) {
    target.tracer.stop(ip);
    target.aux_flags |= pevent::aux_flag::partial;
  }
  if (loss == Loss::truncated_in_packet) target.tracer.write_cut_packet(ip);
  if (loss != Loss::records) target.tracer.lose();
  if (loss == Loss::partial) target.tracer.start(false);
  if (is_truncation(loss)) {
    target.aux_flags |= pevent::aux_flag::truncated;
    recorder_.announce_trace(target, task.ids());
  }
  target.loss = loss;
  ++losing_buffers_;
}

void Cores::recover(Task& task) {
  switch_in(task);
  if (paused_) return end_pause();
  Buffer& target = buffer(task);
  const std::optional<Loss> loss = std::exchange(target.loss, {});
  if (!loss) throw Impossible("the buffer is losing nothing");
  --losing_buffers_;
  const Address ip = task.frame().ip.value_or(Address{});
  if (loss == Loss::records) {
    const auto source = Recorder::Source::tracking;
    record(task, pevent::Lost{recorder_.session().id(source, target.index),
                              std::exchange(target.lost_records, 0)});
  } else if (loss == Loss::overflow) {
    target.tracer.end_overflow(code_address(task, ip));
  } else {
    target.tracer.stop(ip);
    target.tracer.end_loss();
    // perf enables the event again only after it has read the buffer.
    if (is_truncation(loss)) recorder_.read_buffers();
    clock_.pass_unless_held(options_.kernel_delay);
    if (is_truncation(loss)) return start_tracing(task);
    target.tracer.start(false);
  }
}

bool Cores::is_disabled(const Buffer& buffer) const {
  return paused_ || is_truncation(buffer.loss);
}

void Cores::pause(Loss loss) {
  if (losing_buffers_ != 0) throw Impossible("a buffer has not recovered from its last loss");
  with_tracers_stopped([&] { paused_ = true; });
  recorder_.set_sideband_enabled(loss != Loss::paused);
}

void Cores::end_pause() {
  recorder_.set_sideband_enabled(true);
  with_tracers_stopped([&] { paused_ = false; });
}

}  // namespace ptsb::synth
