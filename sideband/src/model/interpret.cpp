#include "model/interpret.hpp"

#include <algorithm>
#include <type_traits>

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
  [[nodiscard]] pevent::Result<void> set(Change& change) const {
    Body body{};
    if (auto parsed = pevent::parse(record_, body); !parsed) return parsed.error();
    if constexpr (requires { body.out(); }) {
      set_switch(body, change.emplace<Switched>());
    } else {
      change = of(body);
    }
    return {};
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

  template <class Switch>
  void set_switch(const Switch& body, Switched& switched) const {
    switched.out = body.out();
    if (id_.has(pevent::sample_bit::tid)) {
      (body.out() ? switched.previous : switched.next).emplace(Task{id_.pid, id_.tid});
    }
    if constexpr (std::is_same_v<Switch, pevent::SwitchCpuWide>) {
      (body.out() ? switched.next : switched.previous)
          .emplace(Task{body.next_prev_pid, body.next_prev_tid});
    }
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
  static TraceWritten of(const pevent::Aux& aux) {
    return {aux.aux_offset, aux.aux_size, aux.truncated(),
            (aux.flags & pevent::aux_flag::partial) != 0,
            (aux.flags & pevent::aux_flag::overwrite) != 0};
  }
  static TraceStarted of(const pevent::ItraceStart& start) { return {{start.pid, start.tid}}; }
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

pevent::Result<void> interpret(const pevent::Record& record, const pevent::SampleId& id,
                               Change& change) {
  using enum pevent::RecordType;
  const Interpreter interpreter(record, id);
  switch (record.type) {
    case mmap:
      return interpreter.set<pevent::Mmap>(change);
    case mmap2:
      return interpreter.set<pevent::Mmap2>(change);
    case lost:
      return interpreter.set<pevent::Lost>(change);
    case comm:
      return interpreter.set<pevent::Comm>(change);
    case exit:
      return interpreter.set<pevent::Exit>(change);
    case fork:
      return interpreter.set<pevent::Fork>(change);
    case aux:
      return interpreter.set<pevent::Aux>(change);
    case itrace_start:
      return interpreter.set<pevent::ItraceStart>(change);
    case context_switch:
      return interpreter.set<pevent::Switch>(change);
    case switch_cpu_wide:
      return interpreter.set<pevent::SwitchCpuWide>(change);
    case ksymbol:
      return interpreter.set<pevent::Ksymbol>(change);
    case text_poke:
      return interpreter.set<pevent::TextPoke>(change);
    default:
      change = {};
      return {};
  }
}

}  // namespace ptsb::model
