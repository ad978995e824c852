#include "values.hpp"

#include <sideband/function_names.hpp>

namespace ptsb::python {
namespace {

py::object owned(PyObject* made) {
  if (made == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

py::object bytes_object(Bytes bytes) {
  return py::bytes(pevent::as_text(bytes).data(), bytes.size());
}

py::object path_object(const std::string& path) {
  return owned(PyUnicode_DecodeFSDefaultAndSize(path.data(), std::ssize(path)));
}

}  // namespace

py::object Values::make(const char* type, std::initializer_list<Field> fields) const {
  py::tuple arguments(fields.size());
  std::size_t index = 0;
  for (const py::object& field : fields) arguments[index++] = field;
  return owned(PyObject_CallObject(py::getattr(classes_, type).ptr(), arguments.ptr()));
}

py::object Values::of(std::string_view text) const {
  return owned(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

py::object Values::of(Doubt doubt) const { return make("Doubt", {raw(doubt)}); }
py::object Values::of(Ending ending) const { return make("Ending", {raw(ending)}); }
py::object Values::of(Frame::Kind kind) const { return make("FrameKind", {raw(kind)}); }

py::object Values::of(const pevent::Error& error) const {
  return make("Error", {of(error.message()), path_object(error.file), of(error.offset)});
}

py::object Values::of(const Thread& thread) const {
  return make("Thread", {thread.pid, thread.tid, of(thread.comm), thread.serial});
}

py::object Values::of(const MappedRange& range) const {
  return make("Mapping",
              {range.pid, range.begin, range.end, range.offset, of(range.name), range.time});
}

py::object Values::of(const CodeFile* file) const {
  if (file == nullptr) return py::none();
  return make("CodeFile", {of(file->name), path_object(file->path), py::cast(Code{opened_, file})});
}

py::object Values::of(const CodePoint& point) const {
  if (point.file == nullptr && point.address == Address{}) return py::none();
  return make("Location", {point.address, of(point.file), point.offset, point.process,
                           py::cast(Code{opened_, point.file})});
}

py::object Values::of(const Function* function) const {
  if (function == nullptr) return py::none();
  return make("Function", {of(function->name), of(short_name(function->name)), function->named});
}

py::object Values::of(const Symbol& symbol) const {
  return make("Symbol", {of(symbol.function), symbol.offset});
}

py::object Values::of(const SourceLine& line) const {
  return make("SourceLine", {of(line.function), of(line.file), line.line});
}

py::object Values::of(const Block* block) const {
  return make("Block", {of(block->file), block->offset, bytes_object({block->bytes, block->size}),
                        bytes_object({block->lengths, block->count}), of(block->ending),
                        16 << raw(block->mode)});
}

py::object Values::of(const Event& event) const {
  const Place& place = event.place;
  const CodePoint at = event.file != nullptr && event.from
                           ? CodePoint{*event.from, event.file, event.file_offset, place.thread.pid}
                           : CodePoint{};
  return make("Event", {of(place.thread), place.cpu, place.time, of(name(event.kind)),
                        of(event.from), of(event.to), event.value, of(event.text), of(at)});
}

py::object Values::of(const Gap& gap) const {
  return make("Gap", {of(gap.place.thread), gap.place.cpu, gap.place.time, of(name(gap.cause)),
                      of(gap.address), of(gap.file), of(gap.detail), is_loss(gap.cause),
                      of(meaning(gap.cause)), of(remedy(gap.cause))});
}

py::object Values::of(const Completeness& completeness) const {
  py::list gaps, doubts;
  for (const auto& [key, alike] : completeness.gaps)
    gaps.append(make("GapCount", {of(alike.first), alike.count}));
  for (const auto& [doubt, instructions] : completeness.doubts)
    doubts.append(make("DoubtCount", {of(doubt), instructions, of(meaning(doubt))}));
  return make("Completeness", {completeness.is_complete(), completeness.instructions, gaps, doubts,
                               all(completeness.damage)});
}

py::object Values::of(const Frame& frame) const {
  return make("Frame", {of(frame.function), of(frame.kind), of(frame.at), frame.entered.time,
                        frame.uncertain, frame.before_gap});
}

py::object Values::of(const Step& step) const {
  if (step.gap) return of(*step.gap);
  return make("Step", {step.time, step.cpu, of(step.doubt), of(step.at), bytes_object(step.bytes),
                       of(step.callee), step.depth});
}

py::object Values::of(const HandledFault& fault) const {
  return make("HandledFault", {fault.time, of(fault.handler), fault.frames, fault.next,
                               fault.next_unmapped, of(fault.stopped_before)});
}

py::object Values::of(const ThreadEnd& end, const py::object& completeness) const {
  return make("ThreadEnd", {of(end.place.thread),
                            end.place.cpu,
                            end.place.time,
                            all(end.stack),
                            all(end.calls),
                            all(end.instructions),
                            of(end.ending),
                            of(end.doubt),
                            of(end.next),
                            end.next_unmapped,
                            of(end.stopped_before),
                            of(end.gap),
                            end.reaches_entry,
                            end.skipped_start,
                            all(end.cycle),
                            of(end.fault),
                            of(end.system_call),
                            of(end.left_cpu),
                            of(end.exited),
                            end.reaches_exit,
                            end.signal,
                            of(end.fault_address),
                            completeness});
}

py::object Values::of(const Cost& cost) const {
  return make("Cost", {cost.instructions, cost.uncertain, cost.time, cost.cycles, cost.kernel_time,
                       cost.off_cpu_time});
}

py::object Values::of(const ProfileRow& row) const {
  return make("ProfileRow",
              {of(row.function), of(row.binary), of(row.file), row.line, of(row.thread), row.calls,
               row.unsure_calls, of(row.self), of(row.total), of(row.durations.percentile(50)),
               of(row.durations.percentile(99)), of(row.durations.percentile(100))});
}

py::object Values::of(const ProfiledCall& call) const {
  return make("ProfiledCall", {of(call.thread), call.begin, call.end, call.has_ended, of(call.cost),
                               all(call.functions)});
}

py::object Values::of(const FunctionProfile& function) const {
  return make("FunctionProfile", {of(function.row), all(function.callers), all(function.callees),
                                  all(function.slowest), of(function.median)});
}

py::object Values::of(const Profile& profile, const py::object& completeness) const {
  return make("Profile",
              {all(profile.rows), all(profile.functions), of(profile.all), profile.time_in_gaps,
               profile.clock.resolution, profile.clock.tells_off_cpu, completeness});
}

py::object Values::of(const EdgeCount& edge) const {
  return make("Edge", {of(edge.from.file), edge.from.offset, of(edge.to.file), edge.to.offset,
                       of(edge.ending), edge.count.certain, edge.count.uncertain});
}

}  // namespace ptsb::python
