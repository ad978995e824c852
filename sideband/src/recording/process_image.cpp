#include "sideband/process_image.hpp"

#include <elf.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "code/build_id.hpp"
#include "code/debug_files.hpp"
#include "code/ranges.hpp"
#include "recording/access.hpp"
#include "support/location.hpp"
#include "support/section_names.hpp"

namespace ptsb {
namespace {

struct FileSpan {
  Address begin{}, end{};
  const CodeFile* file = nullptr;
  std::uint64_t offset = 0;
};

// Disjoint spans. Where two overlap, the one that was added first stays.
class FileSpans {
 public:
  void add(FileSpan span) {
    while (span.begin < span.end) {
      const FileSpan* const held = find(span.begin);
      const auto next = by_begin_.upper_bound(span.begin);
      const Address stop = held != nullptr           ? held->end
                           : next == by_begin_.end() ? span.end
                                                     : std::min(next->first, span.end);
      if (held == nullptr) by_begin_[span.begin] = {span.begin, stop, span.file, span.offset};
      span.offset += stop - span.begin;
      span.begin = stop;
    }
  }

  [[nodiscard]] const FileSpan* find(Address address) const {
    auto after = by_begin_.upper_bound(address);
    if (after == by_begin_.begin() || address >= (--after)->second.end) return nullptr;
    return &after->second;
  }

  [[nodiscard]] bool overlaps(Address begin, Address end) const {
    const auto next = by_begin_.upper_bound(begin);
    return find(begin) != nullptr || (next != by_begin_.end() && next->first < end);
  }

 private:
  std::map<Address, FileSpan> by_begin_;
};

std::vector<model::Mapping> code_mappings_newest_first(const flow::Version& version) {
  std::vector<model::Mapping> mappings;
  version.space.for_each([&](const model::Mapping& mapping) {
    if (mapping.origin->executable) mappings.push_back(mapping);
  });
  std::ranges::stable_sort(mappings, std::greater(), [](const model::Mapping& mapping) {
    return std::tuple(mapping.origin->time, mapping.origin->record_offset, mapping.begin);
  });
  return mappings;
}

std::vector<LoadedObject::DebugFile> debug_files_of(const code::CodeFinder& finder,
                                                    const CodeFile& file,
                                                    const code::ElfFile& elf) {
  std::vector<LoadedObject::DebugFile> files;
  const auto add = [&](const code::File* found, std::string name) {
    if (found != nullptr && !found->path_on_disk().empty())
      files.push_back({found->path, code::to_hex(found->build_id()), std::move(name)});
  };
  const code::File* const debug = finder.debug_file(file);
  add(debug, elf.debug_link().value_or(code::ElfFile::DebugLink{}).name);
  add(finder.shared_debug_file(code::dwarf_holder(*finder.found_file(file).source, debug)), "");
  return files;
}

}  // namespace

struct ProcessImage::State {
  Recording recording;
  std::vector<LoadedObject> objects{};
  FileSpans executable{}, constant{}, plt{}, extents{};
  const code::File* core = nullptr;

  void add(const FileSpan& span, bool is_program) {
    const code::File& source = *flow::code_of(recording).found_file(*span.file).source;
    const bool is_linked =
        span.file->kind == CodeFile::Kind::file || span.file->kind == CodeFile::Kind::vdso;
    const auto bias = is_linked && source.elf ? bias_of(*source.elf, span) : std::nullopt;
    if (!bias || !source.elf) {
      executable.add(span);
      constant.add(span);
    } else if (add_object(*span.file, *source.elf, *bias, is_program)) {
      executable.add(span);
      const auto is_writable_code = [](const auto& one) { return one.executable && one.writable; };
      if (std::ranges::none_of(source.elf->segments(), is_writable_code)) constant.add(span);
    }
  }

  static std::optional<std::uint64_t> bias_of(const code::ElfFile& elf, const FileSpan& span) {
    for (const code::ElfFile::Segment& segment : elf.segments()) {
      if (segment.executable && segment.offset < span.offset + (span.end - span.begin) &&
          span.offset < segment.offset + segment.size)
        return raw(span.begin) - span.offset + segment.offset - segment.address;
    }
    return {};
  }

  // perf records no munmap. False for what is left of an object that a later one has replaced.
  bool add_object(const CodeFile& file, const code::ElfFile& elf, std::uint64_t bias,
                  bool is_program) {
    const Address begin{bias + elf.segments().front().address};
    const Address end{bias + elf.segments().back().address + elf.segments().back().size};
    auto object = std::ranges::find_if(
        objects, [&](const LoadedObject& one) { return one.file == &file && one.bias == bias; });
    if (object == objects.end()) {
      if (extents.overlaps(begin, end)) return false;
      extents.add({begin, end});
      add_parts(file, elf, bias);
      const code::ElfFile::Section* const dynamic = elf.section(".dynamic");
      object = objects.insert(
          object, {.file = &file,
                   .bias = bias,
                   .entry = Address{bias + elf.entry()},
                   .dynamic_section = Address{dynamic != nullptr ? bias + dynamic->address : 0},
                   .debug_files = debug_files_of(flow::code_of(recording), file, elf)});
      const std::string_view name = pevent::support::base_name(file.name);
      if (name.starts_with("ld-") || name.starts_with("ld.so"))
        object->role = LoadedObject::Role::dynamic_linker;
    }
    if (is_program) object->role = LoadedObject::Role::program;
    return true;
  }

  void add_parts(const CodeFile& file, const code::ElfFile& elf, std::uint64_t bias) {
    const auto span_at = [&](std::uint64_t address, std::uint64_t size, std::uint64_t offset) {
      return FileSpan{Address{bias + address}, Address{bias + address + size}, &file, offset};
    };
    for (const code::ElfFile::Segment& segment : elf.segments()) {
      if (!segment.writable) constant.add(span_at(segment.address, segment.size, segment.offset));
    }
    for (const code::ElfFile::Section& section : elf.sections()) {
      const auto offset = elf.offset_of(section.address);
      if ((section.flags & SHF_EXECINSTR) == 0 || !offset) continue;
      const FileSpan span = span_at(section.address, section.bytes.size(), *offset);
      constant.add(span);
      if (pevent::support::is_plt(section.name)) plt.add(span);
    }
  }
};

ProcessImage::ProcessImage(const Recording& recording, Pid pid, Mode mode,
                           std::optional<Time> time) {
  const auto state = std::make_shared<State>(State{recording});
  state_ = state;
  const flow::Timeline& timeline = flow::timeline_of(recording);
  const code::CodeFinder& finder = flow::code_of(recording);
  const flow::Tick tick = time && timeline.timed ? flow::Tick{raw(*time)} : flow::last_tick;
  const flow::Program* const program = timeline.program_at(pid, tick);
  if (program == nullptr) return;
  if (!time) state->core = finder.core_file(pid);

  for (const flow::History* history : {&program->jit, &program->mapped}) {
    const std::vector<model::Mapping> mappings = code_mappings_newest_first(history->at(tick));
    // The kernel maps the program first.
    const auto first = std::find_if(mappings.rbegin(), mappings.rend(), [](const auto& mapping) {
      return mapping.origin->backing == model::Backing::file ||
             mapping.origin->backing == model::Backing::deleted_file;
    });
    for (const model::Mapping& mapping : mappings) {
      const model::Mapping* const last = history->last().space.find(mapping.begin);
      const bool lasts = program->is_last && last != nullptr && last->origin == mapping.origin;
      for (Address at = mapping.begin; at < mapping.end;) {
        const code::CodeRange range =
            code::clip(finder.locate(*mapping.origin, at, mode, pid, lasts), at, mapping.end);
        if (range.file != nullptr) {
          state->add({range.begin, range.end, range.file, range.offset},
                     first != mappings.rend() && &*first == &mapping);
        }
        at = std::max(range.end, at + 1);
      }
    }
  }
  std::ranges::reverse(state->objects);
}

std::span<const LoadedObject> ProcessImage::objects() const { return state_->objects; }

bool ProcessImage::has_code(Address address, const CodeFile& file, std::uint64_t offset) const {
  const FileSpan* const span = state_->executable.find(address);
  return span != nullptr && span->file == &file && span->offset + (address - span->begin) == offset;
}

bool ProcessImage::is_code(Address address) const {
  return state_->executable.find(address) != nullptr;
}

bool ProcessImage::is_in_plt(Address address) const { return state_->plt.find(address) != nullptr; }

Bytes ProcessImage::read_constant(Address address, std::uint64_t size) const {
  const FileSpan* const span = state_->constant.find(address);
  if (span == nullptr) return {};
  return span->file->read(span->offset + (address - span->begin),
                          std::min(size, span->end - address));
}

bool ProcessImage::has_core() const { return state_->core != nullptr; }

Bytes ProcessImage::read_core(Address address, std::uint64_t size) const {
  const code::File* const core = state_->core;
  if (core == nullptr || !core->elf) return {};
  const code::ImagePart part = code::image_part(*core->elf, address);
  if (!part.held) return {};
  return core->elf->load(core->bytes.subspan(part.range.offset + (address - part.range.begin),
                                             std::min(size, part.range.end - address)));
}

std::vector<std::uint64_t> ProcessImage::core_registers(Tid thread) const {
  const code::File* const core = state_->core;
  if (core == nullptr || !core->elf) return {};
  return core->elf->core_registers(thread);
}

}  // namespace ptsb
