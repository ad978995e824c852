#include "synth/stepper/real_jitdump.hpp"

#include <algorithm>
#include <cstring>
#include <map>

namespace ptsb::synth {
namespace {

struct JitHeader {
  std::uint32_t magic, version, size, machine, padding, pid;
  std::uint64_t timestamp, flags;
};
struct JitPrefix {
  std::uint32_t type, size;
  std::uint64_t timestamp;
};
struct JitLoadRecord {
  JitPrefix prefix;
  std::uint32_t pid, tid;
  std::uint64_t vma, address, size, index;
};
struct JitMoveRecord {
  JitPrefix prefix;
  std::uint32_t pid, tid;
  std::uint64_t vma, old_address, address, size, index;
};
constexpr std::uint32_t jitdump_magic = 0x4a695444, jit_load_type = 0, jit_move_type = 1;
constexpr std::uint64_t jitdump_uses_tsc = 1;

// Lets `change` edit the struct that `bytes` start with, if they hold one.
template <class Struct>
void edit(std::span<std::uint8_t> bytes, const auto& change) {
  Struct value{};
  if (bytes.size() < sizeof value) return;
  std::memcpy(&value, bytes.data(), sizeof value);
  change(value);
  std::memcpy(bytes.data(), &value, sizeof value);
}

class JitdumpTranslator {
 public:
  explicit JitdumpTranslator(const JitdumpTranslation& translation) : to_(translation) {}

  std::vector<LoggedCode> run(std::span<std::uint8_t> dump) && {
    std::size_t offset = dump.size();
    edit<JitHeader>(dump, [&](JitHeader& header) {
      if (header.magic != jitdump_magic || header.size < sizeof header) return;
      offset = header.size;
      header.pid = to_.id(header.pid);
      header.flags |= jitdump_uses_tsc;
      header.timestamp = raw(to_.clock.to_tsc(to_.time(0, 0)));
    });
    while (offset < dump.size()) {
      JitPrefix found{};
      edit<JitPrefix>(dump.subspan(offset), [&](const JitPrefix& prefix) { found = prefix; });
      if (found.size < sizeof found || found.size > dump.size() - offset) break;
      const std::span record = dump.subspan(offset, found.size);
      offset += found.size;
      time_ = std::max(time_, to_.time(found.timestamp, offset));
      edit<JitPrefix>(record,
                      [&](JitPrefix& prefix) { prefix.timestamp = raw(to_.clock.to_tsc(time_)); });
      if (found.type == jit_load_type) take_load(record);
      if (found.type == jit_move_type) take_move(record);
    }
    return std::move(logged_);
  }

 private:
  void take_load(std::span<std::uint8_t> record) {
    edit<JitLoadRecord>(record, [&](JitLoadRecord& load) {
      translate_ids(load);
      const pevent::Bytes rest = record.subspan(sizeof load);
      const std::size_t name_size = pevent::as_text(rest).find('\0');
      if (name_size == std::string_view::npos || load.size >= rest.size() - name_size) return;
      // Padding may stand before the code or after it.
      const pevent::Bytes padding = rest.first(rest.size() - load.size).subspan(name_size);
      const bool padded_before = std::ranges::all_of(padding, [](auto byte) { return byte == 0; });
      add(load.address,
          padded_before ? rest.last(load.size) : rest.subspan(name_size + 1, load.size));
    });
  }

  void take_move(std::span<std::uint8_t> record) {
    edit<JitMoveRecord>(record, [&](JitMoveRecord& move) {
      translate_ids(move);
      const auto old = code_at_.find(move.old_address);
      if (old == code_at_.end()) return;
      add(move.address, old->second.first(std::min<std::uint64_t>(move.size, old->second.size())));
    });
  }

  void translate_ids(auto& record) const {
    record.pid = to_.id(record.pid);
    record.tid = to_.id(record.tid);
  }

  void add(std::uint64_t address, pevent::Bytes code) {
    if (code.size() > ~address) return;
    code_at_[address] = code;
    logged_.push_back({time_, Address{address}, {code.begin(), code.end()}});
  }

  const JitdumpTranslation& to_;
  Time time_{};
  std::map<std::uint64_t, pevent::Bytes> code_at_;
  std::vector<LoggedCode> logged_;
};

}  // namespace

bool names_jitdump(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::size_t end = name.find_first_not_of("0123456789", 4);
  return name.starts_with("jit-") && end > 4 && end != name.npos && name.substr(end) == ".dump";
}

std::vector<LoggedCode> translate_jitdump(Code& dump, const JitdumpTranslation& translation) {
  return JitdumpTranslator(translation).run(dump);
}

}  // namespace ptsb::synth
