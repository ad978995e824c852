// ptsb._core: the private half of the package. ptsb/_core.pyi has its types.
#include <ptsb-version.h>
#include <unistd.h>

#include <pevent/print.hpp>
#include <pevent/reader.hpp>
#include <pevent/tracefs.hpp>
#include <sideband/function_names.hpp>

#include "decoder.hpp"
#include "gil.hpp"
#include "values.hpp"

namespace ptsb::python {
namespace {

struct Handle {
  std::shared_ptr<const Opened> opened;
};

std::vector<std::string> strings_of(const py::handle& list) {
  std::vector<std::string> strings;
  for (const py::handle text : list) strings.push_back(text.cast<std::string>());
  return strings;
}

template <class Id>
std::vector<Id> ids_of(const py::handle& list) {
  std::vector<Id> ids;
  for (const py::handle id : list) ids.push_back(static_cast<Id>(id.cast<std::int64_t>()));
  return ids;
}

std::optional<Time> time_of(const py::handle& time) {
  return time.is_none() ? std::nullopt : std::optional(Time{time.cast<std::uint64_t>()});
}

FlowOptions options_of(const py::handle& selection) {
  return {.pids = ids_of<Pid>(selection.attr("pids")),
          .tids = ids_of<Tid>(selection.attr("tids")),
          .cpus = ids_of<Cpu>(selection.attr("cpus")),
          .comms = strings_of(selection.attr("comms")),
          .from = time_of(selection.attr("begin")),
          .to = time_of(selection.attr("end")),
          .jobs = selection.attr("jobs").cast<unsigned>()};
}

Handle open_recording(const std::string& path, const py::list& sysroots,
                      const std::string& build_id_dir, const std::string& kcore,
                      const std::string& vmlinux, const std::string& core, bool ignore_build_ids) {
  std::vector<std::string> roots = strings_of(sysroots);
  if (roots.empty()) roots.emplace_back();
  const CodeSearch search{.sysroot = roots.front(),
                          .build_id_dir = build_id_dir,
                          .kcore = kcore,
                          .vmlinux = vmlinux,
                          .core = core,
                          .ignore_build_ids = ignore_build_ids,
                          .more_sysroots = {roots.begin() + 1, roots.end()}};
  const auto handle = std::make_shared<Handle>();
  in_background([=] {
    handle->opened = std::make_shared<Opened>(Opened{Recording::open(path, search).value()});
  });
  return *handle;
}

// What `ask` gives, found without the GIL.
template <class Ask>
auto answer(const Ask& ask) {
  decltype(ask()) result;
  without_gil([&](const CheckSignals&) { result = ask(); });
  return result;
}

// Runs profile() or trace_ends(), and gives the completeness of its flow.
template <class Options>
py::object analyze(const Handle& handle, Options& options, const std::function<void()>& run) {
  Completeness completeness(handle.opened->recording);
  options.finished = [&](const Flow& flow) { completeness = flow.completeness(); };
  without_gil([&](const CheckSignals& check) {
    options.observe = [&](const Item&, const Flow&) { check(); };
    run();
  });
  return Values(handle.opened).of(completeness);
}

std::function<bool(const Function&)> matcher_of(const py::list& patterns) {
  if (patterns.empty()) return {};
  std::vector<FunctionPattern> all;
  for (const std::string& pattern : strings_of(patterns)) all.emplace_back(pattern);
  return [all](const Function& function) {
    return std::ranges::any_of(all, [&](const auto& one) { return one.matches(function.name); });
  };
}

py::object make_profile(const Handle& handle, const py::object& selection, std::uint8_t by,
                        bool full_names, bool inlined, const py::list& focus, std::size_t slowest) {
  ProfileOptions options{.flow = options_of(selection),
                         .by = ProfileOptions::By{by},
                         .full_names = full_names,
                         .inlined = inlined,
                         .focus = matcher_of(focus),
                         .slowest = slowest};
  Profile made;
  const py::object completeness = analyze(handle, options, [&] {
    made = profile(handle.opened->recording, handle.opened->symbols, options);
  });
  return Values(handle.opened).of(made, completeness);
}

py::tuple find_ends(const Handle& handle, const py::object& selection, std::size_t steps,
                    bool whole_trace, const py::list& at) {
  EndOptions options{.flow = options_of(selection),
                     .steps = steps,
                     .whole_trace = whole_trace,
                     .at = matcher_of(at)};
  std::vector<ThreadEnd> ends;
  const py::object completeness = analyze(handle, options, [&] {
    ends = trace_ends(handle.opened->recording, handle.opened->symbols, options);
  });
  const Values values(handle.opened);
  py::list list;
  for (const ThreadEnd& end : ends) list.append(values.of(end, completeness));
  return py::make_tuple(list, completeness);
}

py::tuple count_edges(const Handle& handle, const py::object& selection) {
  const FlowOptions options = options_of(selection);
  Completeness completeness(handle.opened->recording);
  std::vector<EdgeCount> edges;
  without_gil([&](const CheckSignals& check) {
    Flow flow(handle.opened->recording, options);
    edges = flow.fold<EdgeCounts>([] { return EdgeCounts(); }, check).edges();
    completeness = flow.completeness();
  });
  const Values values(handle.opened);
  return py::make_tuple(values.all(edges), values.of(completeness));
}

// One flow, shared by its chunks. Python's Stream lets one thread at a time read; the GIL guards
// the numbering.
struct Pass {
  std::shared_ptr<const Opened> opened;
  std::unique_ptr<Decoder> decoder;
  Numbering numbering;
  pid_t process = getpid();

  // A forked child lacks the decoder's threads, and would wait for them forever.
  ~Pass() {
    if (process != getpid()) [[maybe_unused]]
      const Decoder* abandoned = decoder.release();
  }
};

struct Rows {
  std::shared_ptr<Pass> pass;
  Chunk chunk;
};

std::shared_ptr<Pass> start_pass(const Handle& handle, const py::object& selection, bool runs,
                                 bool events, bool calls, bool inlined) {
  const FlowOptions options = options_of(selection);
  auto pass = std::make_shared<Pass>();
  pass->opened = handle.opened;
  without_gil([&](const CheckSignals&) {
    pass->decoder = std::make_unique<Decoder>(handle.opened->recording, handle.opened->symbols,
                                              options, Wanted{runs, events, calls, inlined});
  });
  return pass;
}

py::object read_rows(const std::shared_ptr<Pass>& pass, std::size_t limit) {
  if (pass->process != getpid())
    throw pevent::Exception({.cause = "a stream cannot be read after fork; start a new one"});
  Rows rows{pass};
  without_gil([&](const CheckSignals& check) { rows.chunk = pass->decoder->read(limit, check); });
  if (rows.chunk.rows() == 0 && rows.chunk.marks.empty()) return py::none();
  return py::cast(std::move(rows));
}

py::object entry_of(const Pass& pass, const std::string& table, std::size_t number) {
  // The entry is copied, since the table may grow while Python runs.
  const auto value = [&](auto entry) { return Values(pass.opened).of(entry); };
  if (table == "threads") return value(pass.numbering.threads.at(number));
  if (table == "blocks") return value(pass.numbering.blocks.at(number));
  if (table == "functions") return value(pass.numbering.functions.at(number));
  return value(pass.numbering.sites.at(number));
}

// The memory is a bytes object's, so Python alone decides how long it lives.
py::object column_of(const Rows& rows, bool of_calls, const std::string& name) {
  py::bytes memory;
  char cell = 0;
  const Chunk::Allocate allocate = [&](char format, std::size_t size) -> void* {
    cell = format;
    memory = py::bytes(nullptr, size);
    return PyBytes_AsString(memory.ptr());
  };
  if (of_calls) {
    rows.chunk.call_column(name, rows.pass->numbering, allocate);
  } else {
    rows.chunk.run_column(name, rows.pass->numbering, allocate);
  }
  return py::memoryview(memory).attr("cast")(cell);
}

py::list marks_of(const Rows& rows) {
  py::list marks;
  const Values values(rows.pass->opened);
  for (const Mark& mark : rows.chunk.marks) {
    const auto* gap = std::get_if<Gap>(&mark.item);
    const py::object item = gap ? values.of(*gap) : values.of(std::get<Event>(mark.item));
    marks.append(py::make_tuple(mark.row, item));
  }
  return marks;
}

struct Records {
  std::shared_ptr<const pevent::Reader> reader;
  pevent::tracefs::TracingData tracing;
  std::optional<pevent::RecordStream> stream;
  std::vector<pevent::Error> damage;
};

std::shared_ptr<Records> start_records(const py::object& source, bool by_time) {
  auto records = std::make_shared<Records>();
  std::string path;
  if (py::isinstance<Handle>(source)) {
    const auto opened = source.cast<Handle>().opened;
    records->reader = {opened, opened->recording.file()};
    if (!records->reader) throw pevent::Exception({.cause = "the recording has no perf records"});
  } else {
    path = source.cast<std::string>();
  }
  in_background([records, path, by_time] {
    if (!records->reader)
      records->reader = std::make_shared<pevent::Reader>(pevent::Reader::open(path).value());
    const pevent::Reader& reader = *records->reader;
    auto tracing = pevent::tracefs::parse_tracing_data(reader.features().tracing_data);
    records->tracing =
        tracing ? std::move(*tracing) : pevent::tracefs::TracingData{.damage = {tracing.error()}};
    records->damage = reader.damage();
    for (const pevent::Error& error : records->tracing.damage)
      records->damage.push_back({error.code, reader.name(), {}, error.cause});
    const auto order = by_time ? pevent::Order::time : pevent::Order::file;
    records->stream = reader.records(order, pevent::Views::fleeting_without_trace).value();
  });
  return records;
}

// Some lines of JSON; none at the end.
py::bytes read_records(Records& records, const py::list& types) {
  constexpr std::size_t enough_text = 64 << 10, most_errors = 20;
  const std::vector<std::string> names = strings_of(types);
  std::string text;
  without_gil([&](const CheckSignals& check) {
    pevent::Printer printer(text, pevent::Printer::Style::json_with_numbers, &records.tracing);
    while (records.stream && text.size() < enough_text) {
      check();
      const pevent::Record* record = records.stream->next();
      if (record == nullptr) return records.stream.reset();
      if (!names.empty() && std::ranges::count(names, name(record->type)) == 0) continue;
      const auto printed = printer.print(*record);
      if (!printed && records.damage.size() < most_errors)
        records.damage.push_back(printed.error());
    }
  });
  return text;
}

py::list record_types() {
  py::list names;
  for (std::uint32_t type = 0; type <= UINT16_MAX; ++type) {
    const std::string_view known = name(pevent::RecordType{type});
    if (type == 0 || known != name(pevent::RecordType{})) names.append(std::string(known));
  }
  return names;
}

CodePoint point_in(const Code& code, std::uint64_t address, std::uint64_t offset,
                   std::int32_t pid) {
  return {Address{address}, code.file, offset, static_cast<Pid>(pid)};
}

void define_code(const py::module_& module) {
  using Number = std::uint64_t;
  py::class_<Code>(module, "Code")
      .def("__deepcopy__", [](const Code& code, const py::object&) { return code; })
      .def("__reduce__",
           [](const Code&) { throw py::type_error("what names code cannot leave its process"); })
      .def("symbol",
           [](const Code& code, Number address, Number offset, std::int32_t pid) {
             const CodePoint point = point_in(code, address, offset, pid);
             return Values().of(answer([&] { return code.opened->symbols.symbol(point); }));
           })
      .def("source",
           [](const Code& code, Number address, Number offset, std::int32_t pid) -> py::object {
             const CodePoint point = point_in(code, address, offset, pid);
             return Values().all(answer([&] { return code.opened->symbols.source(point); }));
           })
      .def("elf_address", [](const Code& code, Number address, Number offset, std::int32_t pid) {
        const CodePoint point = point_in(code, address, offset, pid);
        return Values().of(answer([&] { return code.opened->symbols.elf_address(point); }));
      });
}

void define_recording(const py::module_& module) {
  py::class_<Handle>(module, "Handle")
      .def("threads",
           [](const Handle& handle) { return Values().all(handle.opened->recording.threads()); })
      .def("damage",
           [](const Handle& handle) { return Values().all(handle.opened->recording.damage()); })
      .def("warnings",
           [](const Handle& handle) {
             return Values().all(answer([&] { return handle.opened->recording.warnings(); }));
           })
      .def("mappings",
           [](const Handle& handle, std::int32_t pid, const py::object& when) {
             const Recording& recording = handle.opened->recording;
             const std::optional<Time> time = time_of(when);
             const SidebandQuality quality = sideband_quality(recording);
             if (time && !quality.has_times)
               throw pevent::Exception({.cause = "the records have no times, so give no time"});
             const auto ranges = recording.mappings(static_cast<Pid>(pid), time);
             return py::make_tuple(Values().all(ranges), quality.lost_records);
           })
      .def("start", start_pass)
      .def("profile", make_profile)
      .def("ends", find_ends)
      .def("edges", count_edges);
}

void define_streams(const py::module_& module) {
  py::class_<Pass, std::shared_ptr<Pass>>(module, "Pass")
      .def("read", read_rows)
      .def("entry", entry_of)
      .def("completeness", [](const Pass& pass) {
        return Values(pass.opened).of(pass.decoder->flow().completeness());
      });
  py::class_<Rows>(module, "Rows")
      .def("count", [](const Rows& rows) { return rows.chunk.rows(); })
      .def("uncertain", [](const Rows& rows) { return rows.chunk.uncertain_rows(); })
      .def("column", column_of)
      .def("marks", marks_of);
  py::class_<Records, std::shared_ptr<Records>>(module, "Records")
      .def("read", read_records)
      .def("damage", [](const Records& records) { return Values().all(records.damage); });
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 sets the signature.
void raise_as_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const pevent::Exception& exception) {
    const py::object error = Values().of(exception.error());
    PyErr_SetObject(py::type::handle_of(error).ptr(), error.ptr());
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.doc() = "The private, compiled half of ptsb.";
  module.attr("VERSION") =
      py::make_tuple(PTSB_VERSION_MAJOR, PTSB_VERSION_MINOR, PTSB_VERSION_PATCH);
  py::register_local_exception_translator(raise_as_error);
  define_code(module);
  define_streams(module);
  define_recording(module);
  module.def("open", open_recording);
  module.def("records", start_records);
  module.def("record_types", record_types);
}

}  // namespace ptsb::python
