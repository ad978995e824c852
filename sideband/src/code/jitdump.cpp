#include "code/jitdump.hpp"

#include <elf.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "model/mapping.hpp"
#include "support/location.hpp"

namespace ptsb::code {
namespace {

constexpr std::size_t jit_header_size = 40, jit_prefix_size = 16;
constexpr std::size_t jit_load_size = 56, jit_move_size = 64;  // with the prefix
constexpr std::uint64_t jit_load = 0, jit_move = 1, jit_debug_info = 2;
constexpr std::uint64_t jit_flag_tsc = 1;
constexpr std::size_t jit_debug_size = 32, jit_line_size = 16;  // without the lines; the file name
constexpr std::uint64_t v8_header_padding = 0xdeadbeef;

// The caller has checked that it lies in `bytes`.
std::uint64_t jit_field(pevent::Bytes bytes, std::size_t offset, std::size_t size,
                        bool big_endian) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < size; ++i) {
    value = value << 8U | bytes[offset + (big_endian ? i : size - 1 - i)];
  }
  return value;
}

class JitdumpReader {
 public:
  explicit JitdumpReader(pevent::Bytes bytes)
      : bytes_(bytes), big_endian_(pevent::as_text(bytes).starts_with("JiTD")) {}

  Jitdump read() && {
    if (const std::string_view fault = read_all(); !fault.empty()) {
      dump_.fault = "at offset " + std::to_string(start_) + ", " + std::string(fault);
    }
    // Before Linux 5.8, `perf inject` forgot that it puts an ELF header before the code. V8 and
    // LLVM make up for that, and so have no line in the first bytes of any function.
    if (dump_.is_by_v8 ? lowest_line_ >= elf_header_size_ : lowest_line_ == elf_header_size_) {
      dump_.line_excess = elf_header_size_;
    }
    return std::move(dump_);
  }

 private:
  // Each of these returns the fault that stopped it, if any.
  std::string_view read_all() {
    if (bytes_.size() < jit_header_size) return "the file ends inside its header";
    if (!big_endian_ && !pevent::as_text(bytes_).starts_with("DTiJ"))
      return "there is no jitdump header";
    dump_.clock_is_tsc = (field(32, 8) & jit_flag_tsc) != 0;
    dump_.big_endian = big_endian_;
    dump_.is_by_v8 = field(16, 4) == v8_header_padding;
    if (dump_.is_by_v8 && field(12, 4) == EM_386) elf_header_size_ = sizeof(Elf32_Ehdr);
    const std::uint64_t header_size = field(8, 4);
    if (header_size < jit_header_size || header_size > bytes_.size()) {
      return "the header has an impossible size";
    }
    for (start_ = header_size; start_ < bytes_.size(); start_ += size_) {
      const std::uint64_t left = bytes_.size() - start_;
      if (left < jit_prefix_size || field(4, 4) > left) return "the file ends inside a record";
      size_ = field(4, 4);
      if (size_ < jit_prefix_size) return "a record has an impossible size";
      std::string_view fault;
      if (field(0, 4) == jit_load) fault = read_load();
      if (field(0, 4) == jit_move) fault = read_move();
      if (field(0, 4) == jit_debug_info) note_debug_record();
      if (!fault.empty()) return fault;
    }
    return {};
  }

  std::string_view read_load() {
    if (size_ <= jit_load_size || field(40, 8) >= size_ - jit_load_size) {
      return "a load is too short for its code";
    }
    const std::uint64_t code_size = field(40, 8);
    const std::string_view text =
        pevent::as_text(bytes_.subspan(start_ + jit_load_size, size_ - jit_load_size - code_size));
    const std::size_t name_end = text.find('\0');
    if (name_end == std::string_view::npos) return "a function's name does not end";
    // Writers that pad a record do so before the code or after it. No code starts with zeros.
    const bool padded_before = text.find_first_not_of('\0', name_end) == std::string_view::npos;
    Jitdump::Function function{
        start_ + jit_load_size + (padded_before ? text.size() : name_end + 1), code_size,
        text.substr(0, name_end), field(48, 8)};
    if (const auto lines = debug_records_.extract(field(32, 8)))
      function.debug_record = lines.mapped();
    dump_.functions.push_back(function);
    by_index_[field(48, 8)] = function;
    return add_load(field(32, 8), function);
  }

  // It is for the next load at its address. The flow does not need it, so it is checked later.
  void note_debug_record() {
    if (size_ <= jit_debug_size + jit_line_size || field(24, 8) == 0) return;
    debug_records_[field(16, 8)] = bytes_.subspan(start_, size_);
    const std::uint64_t code = field(16, 8), first_line = field(jit_debug_size, 8);
    lowest_line_ = std::min(lowest_line_, std::max(first_line, code) - code);
  }

  std::string_view read_move() {
    if (size_ < jit_move_size) return "a move is too short";
    // Find the function by its old address first, as some writers give every function the same
    // index.
    const auto at_address = by_address_.find(field(32, 8));
    const auto with_index = by_index_.find(field(56, 8));
    Jitdump::Function function;
    if (at_address != by_address_.end()) {
      function = at_address->second;
      by_address_.erase(at_address);
    } else if (with_index != by_index_.end()) {
      function = with_index->second;
    }
    function.size = std::min(function.size, field(48, 8));
    return add_load(field(40, 8), function);
  }

  std::string_view add_load(std::uint64_t address, const Jitdump::Function& function) {
    if (function.size > ~address) return "code runs past the end of the address space";
    if (function.size == 0) return {};
    by_address_[address] = function;
    dump_.loads.push_back({pevent::Address{address}, function.offset, function.size, field(8, 8)});
    return {};
  }

  // Of the current record, whose size the caller has checked.
  [[nodiscard]] std::uint64_t field(std::size_t offset, std::size_t size) const {
    return jit_field(bytes_, start_ + offset, size, big_endian_);
  }

  pevent::Bytes bytes_;
  bool big_endian_;
  std::uint64_t start_ = 0, size_ = 0;
  std::map<std::uint64_t, Jitdump::Function> by_index_, by_address_;
  std::map<std::uint64_t, pevent::Bytes> debug_records_;  // by address
  std::uint64_t lowest_line_ = UINT64_MAX, elf_header_size_ = sizeof(Elf64_Ehdr);
  Jitdump dump_;
};

// Reads the lines of one debug record.
class JitLineReader {
 public:
  using Lines = std::vector<Jitdump::Line>;

  JitLineReader(const Jitdump& dump, const Jitdump::Function& function)
      : dump_(dump), function_(function), record_(function.debug_record), count_(field(24, 8)) {}

  [[nodiscard]] std::optional<Lines> read() const {
    if (count_ > record_.size() / jit_line_size) return {};
    auto lines = read_named();
    return lines || !dump_.is_by_v8 ? lines : read_garbled();
  }

 private:
  [[nodiscard]] std::optional<Lines> read_named() const {
    Lines lines;
    const std::string_view text = pevent::as_text(record_);
    std::size_t at = jit_debug_size;
    while (lines.size() < count_) {
      const std::size_t name = at + jit_line_size, end = text.find('\0', name);
      if (end == std::string_view::npos) return {};
      std::string_view file = text.substr(name, end - name);
      if (file == "\xff" && !lines.empty()) file = lines.back().file;  // means "the same"
      lines.push_back(line_at(at, file));
      if (dump_.is_by_v8 && !is_plausible(lines.back())) return {};
      at = end + 1;
    }
    if (dump_.is_by_v8 && text.find_first_not_of('\0', at) != std::string_view::npos) return {};
    return lines;
  }

  // Node.js 20 writes freed memory, null bytes and all, in place of a script's name. It has the
  // right length, and the function's name ends in " SCRIPT:LINE:COLUMN".
  [[nodiscard]] std::optional<Lines> read_garbled() const {
    std::string_view script = function_.name;
    for (int number = 0; number < 2; ++number) script = script.substr(0, script.rfind(':'));
    for (std::size_t space = 0; (space = script.find(' ')) != std::string_view::npos;) {
      script.remove_prefix(space + 1);
      const std::size_t step = jit_line_size + script.size() + 1;
      const std::size_t end = jit_debug_size + count_ * step;
      if (end > record_.size() || record_.size() - end >= sizeof(std::uint64_t)) continue;
      Lines lines;
      for (std::size_t at = jit_debug_size; at < end; at += step) {
        lines.push_back(line_at(at, script));
      }
      if (std::ranges::all_of(lines, [&](const auto& line) { return is_plausible(line); })) {
        return lines;
      }
    }
    return {};
  }

  [[nodiscard]] bool is_plausible(const Jitdump::Line& line) const {
    const auto is_ascii = [](char letter) { return letter >= ' ' && letter <= '~'; };
    // The offsets of V8's baseline code count bytecode, which can be the longer of the two.
    constexpr std::uint64_t farthest = 1U << 24U;
    return line.offset <= function_.size + farthest && line.line != 0 && !line.file.empty() &&
           (std::ranges::all_of(line.file, is_ascii) ||
            function_.name.find(line.file) != std::string_view::npos);
  }

  // Erlang starts a function's first line before its code.
  [[nodiscard]] Jitdump::Line line_at(std::size_t at, std::string_view file) const {
    const std::uint64_t start = field(16, 8) + dump_.line_excess;
    return {std::max(field(at, 8), start) - start, static_cast<std::uint32_t>(field(at + 8, 4)),
            static_cast<std::uint32_t>(field(at + 12, 4)), file};
  }

  [[nodiscard]] std::uint64_t field(std::size_t offset, std::size_t size) const {
    return jit_field(record_, offset, size, dump_.big_endian);
  }

  const Jitdump& dump_;
  const Jitdump::Function& function_;
  pevent::Bytes record_;
  std::uint64_t count_;
};

}  // namespace

Jitdump Jitdump::read(pevent::Bytes bytes) { return JitdumpReader(bytes).read(); }

const Jitdump::Function* Jitdump::function_at(std::uint64_t offset) const {
  const auto after = std::ranges::upper_bound(functions, offset, {}, &Function::offset);
  if (after == functions.begin()) return nullptr;
  const Function& function = *std::prev(after);
  return offset - function.offset < function.size ? &function : nullptr;
}

std::optional<std::vector<Jitdump::Line>> Jitdump::lines_of(const Function& function) const {
  if (function.debug_record.empty()) return std::vector<Line>();
  auto lines = JitLineReader(*this, function).read();
  if (lines) std::ranges::stable_sort(*lines, {}, &Line::offset);
  return lines;
}

std::optional<InjectedLoad> injected_load(std::string_view path) {
  constexpr std::string_view prefix = "jitted-";
  const std::string_view name = pevent::support::base_name(path);
  const std::size_t dash = name.find('-', prefix.size());
  if (!name.starts_with(prefix) || dash == std::string_view::npos) return {};
  InjectedLoad load{std::string(path.substr(0, path.size() - name.size())) + "jit-" +
                    std::string(name.substr(prefix.size(), dash - prefix.size())) + ".dump"};
  const auto [end, error] = std::from_chars(name.data() + dash + 1, name.end(), load.index);
  if (error != std::errc() || std::string_view(end, name.end()) != ".so") return {};
  return load;
}

bool is_jitdump_name(std::string_view path) {
  constexpr std::string_view prefix = "jit-";
  std::string_view name = pevent::support::base_name(model::without_deleted_mark(path));
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  const std::size_t digits = name.find_first_not_of("0123456789");
  if (digits == 0 || digits == std::string_view::npos) return false;
  return name.substr(digits) == ".dump";
}

}  // namespace ptsb::code
