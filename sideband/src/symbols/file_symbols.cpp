#include "symbols/file_symbols.hpp"

#include <algorithm>
#include <mutex>
#include <tuple>

#include "code/files.hpp"
#include "code/once.hpp"
#include "support/location.hpp"
#include "symbols/debug_sections.hpp"
#include "symbols/demangle.hpp"
#include "symbols/function_table.hpp"
#include "symbols/jit_lines.hpp"
#include "symbols/source_lines.hpp"
#include "symbols/source_map_builder.hpp"

namespace ptsb::symbols {
namespace {

// Link-time optimization adds a number to the symbols of static functions, to keep them apart.
bool is_renamed_by_lto(std::string_view symbol) {
  return symbol.find(".lto_priv.") != std::string_view::npos ||
         symbol.find(".llvm.") != std::string_view::npos;
}

const code::ElfFile* linked_elf(const code::File& file) {
  return file.elf && file.elf->type() == code::ElfFile::Type::loadable ? &*file.elf : nullptr;
}

// The symbols of one file. Files that are not ELF have none, and count by offset.
class FileSymbols {
 public:
  FileSymbols(const code::CodeFinder& finder, const CodeFile& code)
      : finder_(finder),
        code_(code),
        file_(*finder.found_file(code).source),
        elf_(linked_elf(file_)),
        debug_(elf_ != nullptr ? finder.debug_file(code) : nullptr),
        label_(pevent::support::base_name(code.name)) {}

  [[nodiscard]] std::uint64_t linked_address(const CodePoint& point) const {
    // Its offset counts only in the part that the provider gave.
    if (point.file->kind == CodeFile::Kind::provided) return raw(point.address);
    return elf_ != nullptr ? elf_->address_of(point.offset).value_or(point.offset) : point.offset;
  }

  FunctionTable& functions() {
    if (functions_) return *functions_;
    if (elf_ == nullptr) return functions_.emplace(label_, std::vector<FunctionTable::Entry>{});
    ranges_ = unwind_ranges(*elf_, file_.bytes);
    const std::optional<code::ElfFile> mini =
        debug_ == nullptr ? sections_.emplace(finder_, file_).mini_debug_info() : std::nullopt;
    const code::ElfFile* const debug = debug_ != nullptr ? &*debug_->elf : mini ? &*mini : nullptr;
    return functions_.emplace(label_, functions_of(*elf_, file_.bytes, debug, ranges_));
  }

  bool lands_at(const CodePoint& call, Address pad) {
    const std::uint64_t address = linked_address(call);
    const auto next = std::partition_point(
        ranges_.begin(), ranges_.end(), [&](const auto& range) { return range.begin <= address; });
    return next != ranges_.begin() &&
           landing_pad(*elf_, file_.bytes, *(next - 1), address) == address + (pad - call.address);
  }

  // Null if it is no linked ELF file.
  SourceLines* lines() {
    if (elf_ != nullptr && !lines_) lines_.emplace(finder_, code_, debug_);
    return lines_ ? &*lines_ : nullptr;
  }

  // Only for a file that has lines().
  SourceMap source_map() {
    if (!lines()->read_all()) return {};
    SourceMapBuilder builder(code_, *elf_, functions());
    lines()->list(builder);
    return std::move(builder).finish();
  }

 private:
  const code::CodeFinder& finder_;
  const CodeFile& code_;
  const code::File& file_;
  const code::ElfFile* elf_;
  const code::File* debug_;
  std::string label_;
  std::vector<UnwindRange> ranges_;
  std::optional<DebugSections> sections_;  // holds the names of the MiniDebugInfo
  std::optional<FunctionTable> functions_;
  std::optional<SourceLines> lines_;
};

// Picks the source of names by the kind of code: kallsyms, a jitdump, a perf map or an ELF file.
class FinderIndex : public Symbols::Index {
 public:
  explicit FinderIndex(std::shared_ptr<const code::CodeFinder> finder)
      : finder_(std::move(finder)) {
    unknown_.name = "[unknown]";
    unknown_.role = Role::unbounded;
  }

  Position position(const CodePoint& point) override {
    const std::scoped_lock lock(mutex_);
    return find(point);
  }

  const Function* called_at(const CodePoint& point) override {
    if (point.file == nullptr) return &unknown_;
    const std::scoped_lock lock(mutex_);
    FileSymbols& file = symbols_in(*point.file);
    return file.functions().called_at(file.linked_address(point));
  }

  bool lands_at(const CodePoint& call, Address pad) override {
    const std::scoped_lock lock(mutex_);
    return call.file != nullptr && symbols_in(*call.file).lands_at(call, pad);
  }

  std::vector<SourceLine> source(const CodePoint& point) override {
    if (point.file == nullptr) return {};
    const std::scoped_lock lock(mutex_);
    const LineSource& from = line_source(*point.file);
    std::vector<SourceLine> lines;
    if (from.jitdump != nullptr) lines = from.jitdump->find(point.offset + from.shift);
    if (from.dwarf != nullptr) lines = from.dwarf->find(from.file->linked_address(point));
    if (lines.empty()) return lines;
    // Prefer the symbol's name to DWARF's, so that a function has the same name in every output.
    const Routine& routine = *find(point).routine->whole;
    std::string& function = lines.back().function;
    if (function.empty() || (routine.named && !is_renamed_by_lto(routine.name))) {
      function = routine.name;
    }
    return lines;
  }

  const InlinedCall* inlined_at(const CodePoint& point) override {
    const std::vector<SourceLine> lines = source(point);
    const std::scoped_lock lock(mutex_);
    const InlinedCall* call = nullptr;
    for (std::size_t level = lines.size(); level-- > 1;) {
      const std::string& name = lines[level - 1].function;
      const Function& function =
          inlined_functions_
              .try_emplace(name, Function{name.empty() ? unknown_.name : name, !name.empty()})
              .first->second;
      call = &inlined_calls_
                  .try_emplace({call, &function, lines[level].line}, InlinedCall{&function, call})
                  .first->second;
    }
    return call;
  }

  bool read_debug_info(const CodeFile& file) override {
    const std::scoped_lock lock(mutex_);
    symbols_in(file).functions();
    const LineSource& from = line_source(file);
    return from.jitdump != nullptr ? from.jitdump->read_all()
                                   : from.dwarf != nullptr && from.dwarf->read_all();
  }

  std::optional<Address> elf_address(const CodePoint& point) override {
    if (point.file == nullptr || point.file->kind == CodeFile::Kind::provided) return {};
    const code::ElfFile* const elf = linked_elf(*finder_->found_file(*point.file).source);
    const auto address = elf != nullptr ? elf->address_of(point.offset) : std::nullopt;
    return address ? std::optional(Address{*address}) : std::nullopt;
  }

  SourceMap source_map(const CodeFile& file) override {
    if (file.kind == CodeFile::Kind::provided) return {};
    const std::scoped_lock lock(mutex_);
    const LineSource& from = line_source(file);
    return from.dwarf != nullptr ? from.file->source_map() : SourceMap{};
  }

  std::vector<Address> function_starts(const CodeFile& file) override {
    const std::scoped_lock lock(mutex_);
    std::vector<Address> starts;
    for (const FunctionTable::Entry& entry : symbols_in(file).functions().entries()) {
      starts.push_back(Address{entry.begin});
    }
    return starts;
  }

 private:
  // Where a file's lines are. At most one of `dwarf` and `jitdump` is set.
  struct LineSource {
    FileSymbols* file = nullptr;
    SourceLines* dwarf = nullptr;
    JitLines* jitdump = nullptr;
    std::uint64_t shift = 0;  // from an offset in the file to one in the jitdump
  };

  const LineSource& line_source(const CodeFile& file) {
    return code::once(line_sources_, &file, [&]() -> LineSource {
      if (file.kind == CodeFile::Kind::jit) {
        return {.jitdump = &jit_lines(*finder_->found_file(file).source)};
      }
      if (const auto injected = injected_lines(file)) return *injected;
      return {.file = &symbols_in(file), .dwarf = symbols_in(file).lines()};
    });
  }

  // For a file that `perf inject --jit` made of one load. The jitdump is better than the DWARF that
  // perf made of it, which lacks the last line and keeps the faults of V8's records.
  std::optional<LineSource> injected_lines(const CodeFile& file) {
    const auto load = code::injected_load(file.name);
    if (!load) return {};
    const code::File& image = *finder_->found_file(file).source;
    const code::ElfFile::Section* const text = image.elf ? image.elf->section(".text") : nullptr;
    if (text == nullptr || text->bytes.empty()) return {};
    if (const code::File* const dump = finder_->injected_jitdump(file)) {
      JitLines& lines = jit_lines(*dump);
      if (const auto offset = lines.offset_of(load->index, image.elf->load(text->bytes))) {
        const auto start = static_cast<std::uint64_t>(text->bytes.data() - image.bytes.data());
        return LineSource{.jitdump = &lines, .shift = *offset - start};
      }
    }
    if (!is_named_by_v8(symbols_in(file).functions().find(text->address).routine->name)) return {};
    finder_->warn("JavaScript has no source lines, since " + load->jitdump +
                  " is not found or is of another run; those that `perf inject` wrote are wrong");
    return LineSource{};
  }

  JitLines& jit_lines(const code::File& dump) {
    return jitdumps_.try_emplace(&dump, *finder_, dump).first->second;
  }

  Position find(const CodePoint& point) {
    const CodeFile::Kind kind = point.file != nullptr ? point.file->kind : CodeFile::Kind::core;
    std::optional<code::Function> function;
    if (kind == CodeFile::Kind::kernel)
      function = finder_->kernel_function(*point.file, point.address);
    if (kind == CodeFile::Kind::jit) function = finder_->jit_function(*point.file, point.offset);
    if (function)
      return {&routine_named(function->name), function->offset,
              static_cast<std::uint32_t>(function->size)};

    if (kind == CodeFile::Kind::core || kind == CodeFile::Kind::provided) {
      const Position mapped = perf_map(point.process).find(raw(point.address));
      if (mapped.routine->named) return mapped;
    }
    if (point.file == nullptr) return {&unknown_, 0};
    FileSymbols& file = symbols_in(*point.file);
    return file.functions().find(file.linked_address(point));
  }

  // For kernel and JIT functions, which come with a name but no size.
  const Routine& routine_named(std::string_view name) {
    const auto [at, is_new] = by_name_.try_emplace(name);
    Routine& routine = at->second;
    if (!is_new) return routine;
    routine.name = demangle(name);
    routine.named = true;
    routine.role = role_of(name);
    if (const auto whole = split_from(name); !whole.empty() && split_from(whole).empty()) {
      routine.whole = &routine_named(whole);
    }
    return routine;
  }

  FunctionTable& perf_map(Pid pid) {
    if (const auto known = perf_maps_.find(pid); known != perf_maps_.end()) return known->second;
    const code::File* const file = pid != no_pid ? finder_->perf_map(pid) : nullptr;
    const std::string_view text = file != nullptr ? code::as_text(file->load_all()) : "";
    std::vector<FunctionTable::Entry> functions = functions_of_perf_map(text);
    if (file != nullptr &&
        std::ranges::all_of(functions, [](const auto& entry) { return entry.begin == 0; })) {
      finder_->warn(file->path + " gives no symbols: it " +
                    (text.empty()        ? "is empty"
                     : functions.empty() ? "has no line of the form START SIZE NAME"
                                         : "has only zeros for addresses"));
    }
    return perf_maps_.try_emplace(pid, "jit", std::move(functions)).first->second;
  }

  FileSymbols& symbols_in(const CodeFile& file) {
    return files_.try_emplace(&file, *finder_, file).first->second;
  }

  std::shared_ptr<const code::CodeFinder> finder_;
  std::mutex mutex_;
  std::map<const CodeFile*, FileSymbols> files_;
  std::map<const code::File*, JitLines> jitdumps_;
  std::map<const CodeFile*, LineSource> line_sources_;
  std::map<Pid, FunctionTable> perf_maps_;
  std::map<std::string_view, Routine> by_name_;
  std::map<std::string, Function> inlined_functions_;
  // By the caller, the function, and the line of the call.
  std::map<std::tuple<const InlinedCall*, const Function*, std::uint32_t>, InlinedCall>
      inlined_calls_;
  Routine unknown_;
};

}  // namespace

Symbols symbols_of(std::shared_ptr<const code::CodeFinder> finder) {
  return Symbols::Index::as_symbols(std::make_shared<FinderIndex>(std::move(finder)));
}

}  // namespace ptsb::symbols
