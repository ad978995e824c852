#include "model/interpret.hpp"

#include <algorithm>

#include "pevent/sideband_records.hpp"

namespace ptsb::model {
namespace {

namespace misc_bit = pevent::misc_bit;

Address saturated_end(Address begin, std::uint64_t size) {
  return begin + std::min(size, Address{~0ULL} - begin);
}

class Interpreter {
 public:
  Interpreter(const pevent::Record& record, const pevent::SampleId& id)
      : record_(record), id_(id) {}

  template <class Body>
  [[nodiscard]] pevent::Result<Change> of() const {
    Body body{};
    if (auto parsed = pevent::parse(record_, body); !parsed) return parsed.error();
    return of(body);
  }

 private:
  [[nodiscard]] std::shared_ptr<Origin> origin(Address begin, std::uint64_t size,
                                               std::string_view name) const {
    return std::make_shared<Origin>(Origin{.begin = begin,
                                           .end = saturated_end(begin, size),
                                           .name = std::string(name),
                                           .time = id_.time,
                                           .record_offset = record_.offset});
  }

  template <class Mmap>
  [[nodiscard]] Change mapping(const Mmap& mmap, pevent::Bytes build_id, Inode inode) const {
    const auto made = origin(mmap.addr, mmap.len, mmap.filename);
    made->offset = mmap.pgoff;
    made->executable = (mmap.misc & misc_bit::mmap_data) == 0;
    made->build_id.assign(build_id.begin(), build_id.end());
    made->inode = inode;
    if ((mmap.misc & misc_bit::cpumode_mask) == misc_bit::kernel) {
      made->backing = kernel_backing_of(made->name);
      return KernelMapped{made};
    }
    made->backing = backing_of(made->name);
    made->pid = mmap.pid;
    return Mapped{{mmap.pid, mmap.tid}, made};
  }

  [[nodiscard]] std::optional<Task> sampled() const {
    if (!id_.has(pevent::sample_bit::tid)) return {};
    return Task{id_.pid, id_.tid};
  }

  [[nodiscard]] Change of(const pevent::Mmap& mmap) const { return mapping(mmap, {}, {}); }
  [[nodiscard]] Change of(const pevent::Mmap2& mmap) const {
    return mapping(mmap, mmap.build_id, {mmap.maj, mmap.min, mmap.ino, mmap.ino_generation});
  }
  static Change of(const pevent::Lost& lost) { return RecordsLost{lost.lost}; }
  static Change of(const pevent::Comm& comm) {
    return Named{{comm.pid, comm.tid}, comm.comm, comm.exec()};
  }
  static Change of(const pevent::Exit& exit) {
    return Exited{{exit.pid, exit.tid}, exit.time, exit.ppid};
  }
  static Change of(const pevent::Fork& fork) {
    return Forked{{fork.pid, fork.tid},
                  {fork.ppid, fork.ptid},
                  (fork.misc & misc_bit::fork_exec) == 0,
                  fork.time};
  }
  static Change of(const pevent::Aux& aux) {
    return TraceWritten{aux.aux_offset, aux.aux_size, aux.truncated(),
                        (aux.flags & pevent::aux_flag::partial) != 0,
                        (aux.flags & pevent::aux_flag::overwrite) != 0};
  }
  static Change of(const pevent::ItraceStart& start) {
    return TraceStarted{{start.pid, start.tid}};
  }
  [[nodiscard]] Change of(const pevent::Switch& change) const {
    return change.out() ? Switched{true, sampled(), {}} : Switched{false, {}, sampled()};
  }
  [[nodiscard]] Change of(const pevent::SwitchCpuWide& change) const {
    const Task other{change.next_prev_pid, change.next_prev_tid};
    return change.out() ? Switched{true, sampled(), other} : Switched{false, other, sampled()};
  }
  [[nodiscard]] Change of(const pevent::Ksymbol& symbol) const {
    const auto made = origin(symbol.addr, symbol.len, symbol.name);
    if (symbol.unregisters()) return KernelUnmapped{made->begin, made->end};
    made->backing = Backing::kernel_symbol;
    return KernelMapped{made};
  }
  static Change of(const pevent::TextPoke& poke) {
    return KernelPatched{poke.addr, poke.old_bytes, poke.new_bytes};
  }

  const pevent::Record& record_;
  const pevent::SampleId& id_;
};

}  // namespace

pevent::Result<Change> interpret(const pevent::Record& record, const pevent::SampleId& id) {
  using enum pevent::RecordType;
  const Interpreter interpreter(record, id);
  switch (record.type) {
    case mmap:
      return interpreter.of<pevent::Mmap>();
    case mmap2:
      return interpreter.of<pevent::Mmap2>();
    case lost:
      return interpreter.of<pevent::Lost>();
    case comm:
      return interpreter.of<pevent::Comm>();
    case exit:
      return interpreter.of<pevent::Exit>();
    case fork:
      return interpreter.of<pevent::Fork>();
    case aux:
      return interpreter.of<pevent::Aux>();
    case itrace_start:
      return interpreter.of<pevent::ItraceStart>();
    case context_switch:
      return interpreter.of<pevent::Switch>();
    case switch_cpu_wide:
      return interpreter.of<pevent::SwitchCpuWide>();
    case ksymbol:
      return interpreter.of<pevent::Ksymbol>();
    case text_poke:
      return interpreter.of<pevent::TextPoke>();
    default:
      return Change{};
  }
}

}  // namespace ptsb::model
