// What reconstruction needs to know about an ELF file.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pevent/types.hpp"

namespace pevent::support {
class MappedFile;
}

namespace ptsb::code {

using pevent::as_text;

// Immutable, so safe to use from several threads. Views point into the bytes that it was read from.
class ElfFile {
 public:
  enum class Type : std::uint8_t { loadable, relocatable, core };

  struct Segment {
    std::uint64_t address = 0, offset = 0;
    std::uint64_t size = 0;  // of the part that the file really holds
    bool executable = false;
    bool writable = false;
  };

  struct Section {
    std::string_view name;
    std::uint32_t type = 0, info = 0;
    std::uint64_t flags = 0, address = 0, alignment = 0, size = 0;
    pevent::Bytes bytes;  // empty if they are not in the file; to be read through load()
  };

  struct Symbol {
    std::string_view name;
    std::uint64_t value = 0, size = 0;
    std::uint16_t section = 0;
    std::uint8_t type = 0, binding = 0;  // STT_*, STB_*
  };

  struct CoreFile {
    std::uint64_t begin = 0, end = 0, offset = 0;
    std::string_view name;
  };

  struct DebugLink {
    std::string name;
    std::uint32_t checksum = 0;  // the CRC-32 of the debug file
  };

  // Nothing unless the bytes start a little-endian ELF file. Give `mapping` if they lie in a mapped
  // file, so that each part is loaded before it is read.
  static std::optional<ElfFile> read(pevent::Bytes bytes,
                                     const pevent::support::MappedFile* mapping = nullptr);

  // Makes a part of the file safe to read even if another program cuts the file short, and returns
  // it.
  pevent::Bytes load(pevent::Bytes part) const;  // NOLINT(modernize-use-nodiscard)

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] std::uint64_t file_size() const { return bytes_.size(); }
  [[nodiscard]] bool is_64_bit() const { return is_64_bit_; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }  // raw; may be empty
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }  // by address
  [[nodiscard]] std::uint64_t entry() const { return entry_; }
  // Of all loadable segments, even those that the file holds no byte of.
  [[nodiscard]] std::uint64_t lowest_address() const { return lowest_address_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }  // by index
  [[nodiscard]] const Section* section(std::string_view name) const;
  [[nodiscard]] std::optional<DebugLink> debug_link() const;

  // The pid of a core file's process. If the file does not say, the ids of its threads, one of
  // which is the pid.
  [[nodiscard]] std::vector<pevent::Pid> core_owners() const;

  struct CoreSignal {
    pevent::Tid thread{};
    int number = 0;
    std::optional<pevent::Address> address;  // that a SIGSEGV or SIGBUS is about
  };
  // The signal for which the kernel wrote a core file.
  [[nodiscard]] std::optional<CoreSignal> core_signal() const;

  // A thread's general registers in a core file, as user_regs_struct has them; or none.
  [[nodiscard]] std::vector<std::uint64_t> core_registers(pevent::Tid thread) const;

  // The files that a core file's process had mapped; none if it does not say.
  [[nodiscard]] std::vector<CoreFile> core_files() const;

  // A separate debug file: it has the headers of code, but not the bytes.
  [[nodiscard]] bool is_debug_only() const { return debug_only_; }
  // The file ends inside an executable segment.
  [[nodiscard]] bool is_cut() const { return cut_; }

  // Addresses are the ones that the file was linked for.
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address) const;

  // Every entry, by index, of the table of this type (SHT_SYMTAB or SHT_DYNSYM). Read at each call.
  [[nodiscard]] std::vector<Symbol> symbols(std::uint32_t table_type) const;

 private:
  class Reader;
  struct CoreNote {
    std::uint32_t type = 0;
    pevent::Bytes bytes;
  };

  pevent::Bytes bytes_;
  const pevent::support::MappedFile* mapping_ = nullptr;
  Type type_ = Type::loadable;
  bool is_64_bit_ = true, debug_only_ = false, cut_ = false;
  std::uint64_t lowest_address_ = UINT64_MAX, entry_ = 0;
  std::string build_id_;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
  std::vector<CoreNote> core_notes_;
};

}  // namespace ptsb::code
