#include "code/jitdump.hpp"

#include <algorithm>
#include <map>

#include "model/mapping.hpp"
#include "support/location.hpp"

namespace ptsb::code {
namespace {

constexpr std::size_t jit_header_size = 40, jit_prefix_size = 16;
constexpr std::size_t jit_load_size = 56, jit_move_size = 64;  // with the prefix
constexpr std::uint64_t jit_load = 0, jit_move = 1;
constexpr std::uint64_t jit_flag_tsc = 1;

class JitdumpReader {
 public:
  explicit JitdumpReader(pevent::Bytes bytes)
      : bytes_(bytes), big_endian_(pevent::as_text(bytes).starts_with("JiTD")) {}

  Jitdump read() && {
    if (const std::string_view fault = read_all(); !fault.empty()) {
      dump_.fault = "at offset " + std::to_string(start_) + ", " + std::string(fault);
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
    const Jitdump::Function function{
        start_ + jit_load_size + (padded_before ? text.size() : name_end + 1), code_size,
        text.substr(0, name_end)};
    dump_.functions.push_back(function);
    by_index_[field(48, 8)] = function;
    return add_load(field(32, 8), function);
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
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < size; ++i) {
      value = value << 8U | bytes_[start_ + offset + (big_endian_ ? i : size - 1 - i)];
    }
    return value;
  }

  pevent::Bytes bytes_;
  bool big_endian_;
  std::uint64_t start_ = 0, size_ = 0;
  std::map<std::uint64_t, Jitdump::Function> by_index_, by_address_;
  Jitdump dump_;
};

}  // namespace

Jitdump Jitdump::read(pevent::Bytes bytes) { return JitdumpReader(bytes).read(); }

const Jitdump::Function* Jitdump::function_at(std::uint64_t offset) const {
  const auto after = std::ranges::upper_bound(functions, offset, {}, &Function::offset);
  if (after == functions.begin()) return nullptr;
  const Function& function = *std::prev(after);
  return offset - function.offset < function.size ? &function : nullptr;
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
