#include "code/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <gelf.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>

#include "support/mapped_file.hpp"

namespace ptsb::code {
namespace {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

bool is_found(const void* result) { return result != nullptr; }
bool is_found(ssize_t size) { return size > 0; }

// libelf fails in the same way for a damaged file and for a lack of memory. errno tells them apart.
template <class Result, class... Parameters>
Result allocating(Result (*function)(Parameters...),
                  std::type_identity_t<Parameters>... arguments) {
  errno = 0;
  const Result result = function(arguments...);
  if (!is_found(result) && errno == ENOMEM) throw std::bad_alloc();
  return result;
}

ElfHandle open_elf(pevent::Bytes bytes) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  // libelf does not write to an image in the host's byte order.
  char* image = const_cast<char*>(as_text(bytes).data());
  return {allocating(elf_memory, image, bytes.size()), &elf_end};
}

// The part of the range that lies inside `bytes`.
pevent::Bytes clipped(pevent::Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset >= bytes.size()) return {};
  return bytes.subspan(offset, std::min<std::uint64_t>(size, bytes.size() - offset));
}

std::string_view string_at(pevent::Bytes table, std::uint64_t offset) {
  // In a table with no terminator, each name would run to its end.
  constexpr std::uint64_t longest_name = 1U << 16U;
  const std::string_view rest = as_text(clipped(table, offset, longest_name));
  return rest.substr(0, rest.find('\0'));
}

// Loads the tables of segments and sections, which libelf reads straight from memory. A count that
// is too large for the ELF header is in section 0.
template <class Header, class ProgramHeader, class SectionHeader>
void load_tables(const ElfFile& file, pevent::Bytes bytes) {
  const auto read = [&]<class Struct>(Struct value, std::uint64_t offset) {
    std::ranges::copy(file.load(clipped(bytes, offset, sizeof value)),
                      reinterpret_cast<std::uint8_t*>(&value));
    return value;
  };
  const auto header = read(Header{}, 0);
  const auto first = header.e_shoff != 0 ? read(SectionHeader{}, header.e_shoff) : SectionHeader{};
  const std::uint64_t segments =
      header.e_phnum == PN_XNUM ? std::max<std::uint64_t>(first.sh_info, PN_XNUM) : header.e_phnum;
  const std::uint64_t sections = header.e_shnum == 0 ? first.sh_size : header.e_shnum;
  file.load(clipped(bytes, header.e_phoff, segments * sizeof(ProgramHeader)));
  file.load(clipped(bytes, header.e_shoff, sections * sizeof(SectionHeader)));
}

}  // namespace

class ElfFile::Reader {
 public:
  Reader(Elf* elf, ElfFile& file) : elf_(elf), file_(file) {}

  void read_segments() {
    std::size_t count = 0;
    if (elf_getphdrnum(elf_, &count) != 0) return;
    GElf_Phdr header;
    for (std::size_t i = 0;
         i < count && allocating(gelf_getphdr, elf_, static_cast<int>(i), &header); ++i) {
      const pevent::Bytes bytes = clipped(file_.bytes_, header.p_offset, header.p_filesz);
      if (header.p_type == PT_NOTE && !bytes.empty() && load_notes(bytes) &&
          file_.type_ == Type::core) {
        read_core_notes(bytes);
      }
      if (header.p_type != PT_LOAD) continue;
      file_.lowest_address_ = std::min(file_.lowest_address_, header.p_vaddr);
      const bool executable = (header.p_flags & PF_X) != 0;
      if (executable) {
        describes_code_ = true;
        holds_code_ |= header.p_filesz != 0;
        file_.cut_ |= bytes.size() < header.p_filesz;
      }
      const std::uint64_t size = std::min<std::uint64_t>(bytes.size(), ~header.p_vaddr);
      const bool writable = (header.p_flags & PF_W) != 0;
      if (size != 0)
        file_.segments_.push_back({header.p_vaddr, header.p_offset, size, executable, writable});
    }
    std::ranges::stable_sort(file_.segments_, {}, &Segment::address);
  }

  void read_sections() {
    std::size_t names_index = 0;
    GElf_Shdr header;
    pevent::Bytes names;
    if (elf_getshdrstrndx(elf_, &names_index) == 0 &&
        allocating(gelf_getshdr, elf_getscn(elf_, names_index), &header) != nullptr) {
      names = file_.load(clipped(file_.bytes_, header.sh_offset, header.sh_size));
    }
    bool any_code = false;
    bool any_code_bytes = false;
    // Real sections do not overlap. One that would take the total past twice the file's size is
    // treated as empty, which bounds all work on them.
    std::uint64_t unclaimed = 2 * file_.bytes_.size();
    for (std::size_t i = 0; allocating(gelf_getshdr, elf_getscn(elf_, i), &header) != nullptr;
         ++i) {
      const bool in_file = header.sh_type != SHT_NOBITS;
      auto bytes = clipped(file_.bytes_, header.sh_offset, in_file ? header.sh_size : 0);
      if (header.sh_type == SHT_NOTE) load_notes(bytes);
      if (bytes.size() > unclaimed) bytes = {};
      unclaimed -= bytes.size();
      file_.sections_.push_back({string_at(names, header.sh_name), header.sh_type, header.sh_info,
                                 header.sh_flags, header.sh_addr, header.sh_addralign,
                                 header.sh_size, bytes});
      if ((header.sh_flags & SHF_EXECINSTR) != 0 && header.sh_size != 0) {
        any_code = true;
        any_code_bytes |= in_file;
      }
    }
    // eu-strip leaves the program headers of a debug file as they were, so sections decide.
    file_.debug_only_ = any_code ? !any_code_bytes : describes_code_ && !holds_code_;
  }

  // After the other two, which load the notes that libdwelf reads.
  void read_build_id() {
    const void* id = nullptr;
    const ssize_t size = are_notes_sane() ? allocating(dwelf_elf_gnu_build_id, elf_, &id) : 0;
    if (size > 0)
      file_.build_id_.assign(static_cast<const char*>(id), static_cast<std::size_t>(size));
  }

 private:
  // Headers can name the same bytes many times, which would make the work on them quadratic.
  bool load_notes(pevent::Bytes notes) {
    note_bytes_ += notes.size();
    if (!are_notes_sane()) return false;
    file_.load(notes);
    return true;
  }
  // A segment and a section may each name a note once.
  [[nodiscard]] bool are_notes_sane() const { return note_bytes_ <= 2 * file_.bytes_.size(); }

  void read_core_notes(pevent::Bytes notes) {
    Elf_Data* data = allocating(elf_getdata_rawchunk, elf_, notes.data() - file_.bytes_.data(),
                                notes.size(), ELF_T_NHDR);
    GElf_Nhdr header;
    std::size_t owner = 0, content = 0;
    for (std::size_t at = 0; (at = gelf_getnote(data, at, &header, &owner, &content)) != 0;) {
      if (string_at(clipped(notes, owner, header.n_namesz), 0) != "CORE") continue;
      file_.core_notes_.push_back({header.n_type, clipped(notes, content, header.n_descsz)});
    }
  }

  Elf* elf_;
  ElfFile& file_;
  std::uint64_t note_bytes_ = 0;
  bool describes_code_ = false, holds_code_ = false;
};

std::optional<ElfFile> ElfFile::read(pevent::Bytes bytes,
                                     const pevent::support::MappedFile* mapping) {
  ElfFile file;
  file.bytes_ = bytes;
  file.mapping_ = mapping;
  file.load(clipped(bytes, 0, sizeof(Elf64_Ehdr)));
  if (bytes.size() < sizeof(Elf32_Ehdr) || bytes[EI_DATA] != ELFDATA2LSB ||
      !as_text(bytes).starts_with(ELFMAG)) {
    return {};
  }
  if (bytes[EI_CLASS] == ELFCLASS64) {
    load_tables<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr>(file, bytes);
  } else {
    load_tables<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr>(file, bytes);
  }
  const ElfHandle elf = open_elf(bytes);
  GElf_Ehdr header;
  if (gelf_getehdr(elf.get(), &header) == nullptr) return {};
  file.is_64_bit_ = header.e_ident[EI_CLASS] == ELFCLASS64;
  file.entry_ = header.e_entry;
  if (header.e_type == ET_REL) file.type_ = Type::relocatable;
  if (header.e_type == ET_CORE) file.type_ = Type::core;
  Reader reader(elf.get(), file);
  reader.read_segments();
  reader.read_sections();
  reader.read_build_id();
  return file;
}

pevent::Bytes ElfFile::load(pevent::Bytes part) const {
  return mapping_ != nullptr ? mapping_->load(part) : part;
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
  const Section* link = section(".gnu_debuglink");
  if (link == nullptr || link->bytes.size() != link->size) return {};
  load(link->bytes);
  const ElfHandle elf = open_elf(bytes_);
  GElf_Word checksum = 0;
  const char* name = allocating(dwelf_elf_gnu_debuglink, elf.get(), &checksum);
  if (name == nullptr) return {};
  return DebugLink{name, checksum};
}

std::vector<pevent::Pid> ElfFile::core_owners() const {
  std::vector<pevent::Pid> pids;
  const auto collect = [&](std::uint32_t type, std::size_t pid_offset) {
    for (const CoreNote& note : core_notes_) {
      const pevent::Bytes pid = clipped(note.bytes, pid_offset, sizeof(pevent::Pid));
      if (note.type != type || pid.size() < sizeof(pevent::Pid)) continue;
      std::memcpy(&pids.emplace_back(), pid.data(), pid.size());
    }
  };
  collect(NT_PRPSINFO, is_64_bit_ ? 24 : 12);
  if (pids.empty()) collect(NT_PRSTATUS, is_64_bit_ ? 32 : 24);
  return pids;
}

// The thread that took the signal comes first.
std::optional<ElfFile::CoreSignal> ElfFile::core_signal() const {
  const auto field = [&](std::uint32_t type, std::size_t offset, std::size_t size) {
    const auto note = std::ranges::find(core_notes_, type, &CoreNote::type);
    std::uint64_t value = 0;
    if (note != core_notes_.end())
      std::ranges::copy(clipped(note->bytes, offset, size),
                        reinterpret_cast<std::uint8_t*>(&value));
    return value;
  };
  CoreSignal signal{
      pevent::Tid{static_cast<std::uint32_t>(field(NT_PRSTATUS, is_64_bit_ ? 32 : 24, 4))},
      static_cast<int>(field(NT_PRSTATUS, 12, 2))};
  // A debugger stops the process to write its core.
  if (signal.number == 0 || signal.number == SIGSTOP) return {};
  // A code of 0 or less says that a process sent it, and SI_KERNEL that there is no address.
  const auto code = static_cast<std::int32_t>(field(NT_SIGINFO, 8, 4));
  if ((signal.number == SIGSEGV || signal.number == SIGBUS) && code > 0 && code != SI_KERNEL) {
    signal.address =
        pevent::Address{is_64_bit_ ? field(NT_SIGINFO, 16, 8) : field(NT_SIGINFO, 12, 4)};
  }
  return signal;
}

std::vector<std::uint64_t> ElfFile::core_registers(pevent::Tid thread) const {
  const std::size_t tid_at = is_64_bit_ ? 32 : 24, registers_at = is_64_bit_ ? 112 : 72;
  const std::size_t count = is_64_bit_ ? 27 : 17, size = is_64_bit_ ? 8 : 4;
  for (const CoreNote& note : core_notes_) {
    if (note.type != NT_PRSTATUS || note.bytes.size() < registers_at + count * size ||
        std::memcmp(&note.bytes[tid_at], &thread, sizeof thread) != 0)
      continue;
    std::vector<std::uint64_t> registers(count);
    for (std::size_t i = 0; i < count; ++i)
      std::memcpy(&registers[i], &note.bytes[registers_at + i * size], size);
    return registers;
  }
  return {};
}

// NT_FILE has a count, the page size, three words for each mapping, and then their names.
std::vector<ElfFile::CoreFile> ElfFile::core_files() const {
  const auto note = std::ranges::find(core_notes_, std::uint32_t{NT_FILE}, &CoreNote::type);
  const std::size_t word_size = is_64_bit_ ? 8 : 4;
  if (note == core_notes_.end() || note->bytes.size() < 2 * word_size) return {};
  const auto word = [&](std::size_t index) {
    std::uint64_t value = 0;
    std::memcpy(&value, note->bytes.data() + index * word_size, word_size);
    return value;
  };
  const std::uint64_t count = word(0);
  if (count > (note->bytes.size() / word_size - 2) / 3) return {};
  std::vector<CoreFile> files;
  std::size_t name_at = (2 + 3 * count) * word_size;
  for (std::size_t at = 2; files.size() < count; at += 3) {
    files.push_back(
        {word(at), word(at + 1), word(at + 2) * word(1), string_at(note->bytes, name_at)});
    name_at += files.back().name.size() + 1;
  }
  return files;
}

std::optional<std::uint64_t> ElfFile::address_of(std::uint64_t offset) const {
  std::optional<std::uint64_t> address;
  for (const Segment& segment : segments_) {
    if (offset - segment.offset >= segment.size) continue;
    address = segment.address + (offset - segment.offset);
    if (segment.executable) break;
  }
  return address;
}

std::optional<std::uint64_t> ElfFile::offset_of(std::uint64_t address) const {
  for (const Segment& segment : segments_) {
    const std::uint64_t into = address - segment.address;
    if (into < segment.size) return segment.offset + into;
  }
  return {};
}

std::vector<ElfFile::Symbol> ElfFile::symbols(std::uint32_t table_type) const {
  std::vector<Symbol> symbols;
  const auto table = std::ranges::find(sections_, table_type, &Section::type);
  if (table == sections_.end()) return symbols;
  const ElfHandle elf = open_elf(bytes_);
  Elf_Scn* section = elf_getscn(elf.get(), static_cast<std::size_t>(table - sections_.begin()));
  GElf_Shdr header;
  if (allocating(gelf_getshdr, section, &header) == nullptr || header.sh_link >= sections_.size())
    return {};
  load(clipped(bytes_, header.sh_offset, header.sh_size));
  const pevent::Bytes names = load(sections_[header.sh_link].bytes);
  Elf_Data* data = allocating(elf_getdata, section, nullptr);
  GElf_Sym entry;
  for (int i = 0; gelf_getsym(data, i, &entry) != nullptr; ++i) {
    symbols.push_back({string_at(names, entry.st_name), entry.st_value, entry.st_size,
                       entry.st_shndx, static_cast<std::uint8_t>(GELF_ST_TYPE(entry.st_info)),
                       static_cast<std::uint8_t>(GELF_ST_BIND(entry.st_info))});
  }
  return symbols;
}

}  // namespace ptsb::code
